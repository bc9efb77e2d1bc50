"""One utterance, as each tool exports it. The shapes follow the tools' documentation."""

import json

import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pytest

from clnlu_bench import ClnluError, Utterance, inspect, read_utterances

TEXT = "🚢 to Port Elm"
SAIL = Utterance(TEXT, "sail", ("🚢", "to", "Port", "Elm"), ("O", "O", "B-city", "I-city"))
CHUNKS = [
    {"text": "🚢", "meta": "@sys.ignore"},
    {"text": " to "},
    {"text": "Port Elm", "meta": "@sys.geo-city", "alias": "city"},
]
SPAN = {"start": 5, "end": 13, "text": "Port Elm", "labels": ["city"]}


def annotation(intent="sail", **more):
    results = [{"from_name": "goal", "value": {"choices": [intent]}}, {"from_name": "ner", "value": SPAN}]
    return {"result": [*results, {"type": "relation"}], **more}


def task(*annotations):
    return {
        "id": 1,
        "data": {"text": TEXT, "label": "guess"},
        "annotations": list(annotations),
        "predictions": [annotation("x")],
    }


DOCUMENTS = {
    "dialogflow v1": {"contexts": ["a"], "userSays": [{"data": CHUNKS}], "responses": [{}], "name": "sail"},
    "dialogflow v2": {
        "intents": [
            {"displayName": "fallback"},
            {"name": "projects/p/1", "displayName": "sail", "trainingPhrases": [{"parts": CHUNKS}]},
        ]
    },
    "luis": {
        "intents": [{"name": "sail"}],
        "closedLists": [{"name": "a"}],
        "utterances": [{"text": TEXT, "intent": "sail", "entities": [{"entity": "city", "startPos": 6, "endPos": 13}]}],
    },
    "luis, nested": [
        {
            "text": TEXT,
            "intentName": "sail",
            "entityLabels": [
                {
                    "entityName": "trip",
                    "startCharIndex": 3,
                    "endCharIndex": 13,
                    "children": [{"entityName": "city", "startCharIndex": 6, "endCharIndex": 13, "children": []}],
                }
            ],
        }
    ],
    "clu": {
        "assets": {
            "intents": [{"category": "sail"}],
            "utterances": [
                {"text": TEXT, "intent": "sail", "entities": [{"category": "city", "offset": 6, "length": 8}]}
            ],
        }
    },
    "doccano": {"text": TEXT, "cats": ["sail"], "entities": [[5, 13, "city"]]},
    "doccano, older": [{"id": 1, "data": TEXT, "cats": ["sail"], "label": [[5, 13, "city"]]}],
    "spacy": [[TEXT, {"cats": {"sail": 1.0, "fly": 0.0}, "entities": [[5, 13, "city"]]}]],
    "label studio": [task(annotation(), annotation("fly", was_cancelled=True))],
    "label studio, one task": task(annotation("fly"), annotation(ground_truth=True)),
    "label studio, minimal": [{"text": TEXT, "intent": "sail", "ner": [SPAN], "annotator": 1}],
    "prodigy": {
        "text": TEXT,
        "tokens": [{"text": "🚢", "id": 0}],
        "spans": [{"start": 5, "end": 13, "label": "city"}, {"start": 2, "end": 4, "label": "a", "answer": "reject"}],
        "accept": ["sail"],
        "answer": "accept",
    },
    "massive": {"intent": "sail", "utt": TEXT, "annot_utt": "🚢 to [city : Port Elm]"},
    "slurp": {
        "sentence": TEXT,
        "sentence_annotation": "🚢 to [city : Port Elm]",
        "intent": "sail",
        "tokens": [{"surface": "🚢", "id": 0}],
        "entities": [{"span": [2, 3], "type": "city"}],
    },
}


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("tool", DOCUMENTS)
def test_json_exports(save, caplog, tool, indent):
    assert read_utterances(save("export.json", json.dumps(DOCUMENTS[tool], indent=indent))) == [SAIL]
    assert not caplog.messages


def test_label_studio_as_csv(save):
    cell = json.dumps([SPAN]).replace('"', '""')
    assert read_utterances(save("export.csv", f'text,intent,label\n{TEXT},sail,"{cell}"\n')) == [SAIL]


@pytest.mark.parametrize("inside", ["", "intents"])
def test_a_dialogflow_es_agent(save, caplog, inside):
    save("agent/entities/city_entries_en.json", '[{"value": "Oslo", "synonyms": ["Oslo"]}]')
    save("agent/intents/test_sail.json", '{"name": "sail", "contexts": ["a"]}')
    save("agent/intents/test_sail_usersays_en.json", json.dumps([{"id": "1", "data": CHUNKS}]))
    folder = save("agent/agent.json", '{"supportedLanguages": ["de"]}').parent / inside
    assert read_utterances(folder) == [SAIL] and inspect(folder)["splits"] == {"train": 1}
    assert ("agent: entities." in caplog.text) == (not inside)


def test_a_dialogflow_cx_agent(save):
    parts = [{"text": "🚢 to "}, {"text": "Port Elm", "parameterId": "city"}]
    save("agent/intents/s%20l/s%20l.json", '{"name": "1", "displayName": "sail"}')
    save("agent/intents/s%20l/trainingPhrases/en.json", json.dumps({"trainingPhrases": [{"parts": parts}]}))
    assert read_utterances(save("agent/agent.json", "{}").parent) == [SAIL]


def test_a_rasa_project_is_its_data_folder(save, caplog):
    save(
        "bot/data/nlu.md",
        "## synonym:a\n- b\n\n## intent: sail <!-- old -->\n* 🚢 to [Port Elm](city:elm)\n<!--\n- no\n-->",
    )
    save("bot/data/stories.yml", "stories: []")
    save("bot/results/intent_errors.json", '[{"text": "a", "intent": "b"}]')
    assert read_utterances(save("bot/domain.yml", "a: &a [x]\nb: *a").parent) == [SAIL]
    assert "data/stories.yml, domain.yml, results." in caplog.text


def test_rows_that_a_tool_marks_as_no_example_are_counted_and_not_learned(caplog):
    answers = [{"text": answer, "label": "x", "answer": answer} for answer in ("accept", "reject", "reject", "ignore")]
    assert read_utterances(answers) == [Utterance("accept", "x")]
    assert read_utterances([task(annotation()), task()]) == [SAIL]
    assert [each.partition(": ")[2] for each in caplog.messages] == [
        "2 rows with the answer 'reject'.",
        "1 row with the answer 'ignore'.",
        "1 row that nobody has labelled.",
    ]
    with pytest.raises(ClnluError, match="holds no utterances"):
        inspect(answers[1:])


def test_annotations_that_disagree_are_not_chosen_between():
    with pytest.raises(ClnluError, match="annotations disagree"):
        read_utterances([task(annotation(), annotation("fly"))])


def test_doccano_rows_without_entities_have_no_slots():
    rows = [{"text": "hi", "label": []}, {"text": "Oslo", "label": [[0, 4, "city"]]}]
    assert [each.tags for each in read_utterances(rows)] == [("O",), ("B-city",)]


def test_azure_clu_gives_the_split():
    rows = [{"text": each, "intent": "x", "dataset": each} for each in ("Train", "Test")]
    assert inspect(rows)["splits"] == {"train": 1, "test": 1}


def test_inline_slots_in_chinese_leave_the_text_as_it_is():
    (utterance,) = read_utterances([{"utt": "去北京", "annot_utt": "去 [city : 北京]", "intent": "x"}])
    assert utterance == Utterance("去北京", "x", ("去", "北", "京"), ("O", "B-city", "I-city"))


@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_hugging_face_set_names_its_numbers(tmp_path, suffix):
    table = pyarrow.table({"tokens": [SAIL.tokens], "ner_tags": [[0, 0, 1, 2]], "label": [1]})
    features = {
        "tokens": {"_type": "List", "feature": {"_type": "Value", "dtype": "string"}},
        "ner_tags": {"_type": "List", "feature": {"_type": "ClassLabel", "names": ["O", "B-city", "I-city"]}},
        "label": {"_type": "ClassLabel", "names": ["fly", "sail"]},
    }

    def write(table):
        writer = pyarrow.parquet.ParquetWriter if suffix == "parquet" else pyarrow.ipc.new_stream
        with writer(tmp_path / f"validation-00000-of-00001.{suffix}", table.schema) as file:
            file.write_table(table)

    write(table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}))
    assert read_utterances(tmp_path) == [SAIL] and inspect(tmp_path)["splits"] == {"dev": 1}
    write(table)
    with pytest.raises(ClnluError, match="numbers without their names"):
        inspect(tmp_path)
