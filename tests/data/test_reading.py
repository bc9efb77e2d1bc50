"""Files as people save them read like clean ones, or are refused with the cause."""

import json
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clnlu_bench import ClnluError, Utterance, inspect, read_utterances
from clnlu_bench.data import limits
from clnlu_bench.data.encodings import read_lines

CLEAN = "text,intent\nplay some jazz,NA\nwake me at seven,007\n"
READ = [Utterance("play some jazz", "NA"), Utterance("wake me at seven", "007")]


def tagged(utterance):
    return list(zip(utterance.tokens, utterance.tags, strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n \n"),
        CLEAN.replace(" ", "  "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Export, March\n" + CLEAN,
        "Account:,7\nPeriod,March\n\n" + CLEAN,
        'The "final export, March\n\n' + CLEAN,
        CLEAN.replace("text,intent", "Utterance ,CATEGORY"),
        CLEAN.replace("text,intent", "Sentence,Label"),
        CLEAN.replace("play some jazz", '"play\nsome jazz"'),
        CLEAN.replace("wake", "text,intent\nwake"),
        "label,text,label_text\n3,play some jazz,NA\n4,wake me at seven,007\n",
    ],
)
def test_tables_as_people_save_them(save, content):
    assert read_utterances(save("data.csv", content)) == READ


FRENCH = [
    "réserve une table près du théâtre",
    "où est le café le plus proche",
    "joue de la musique française",
]
ENGLISH = ["what’s the weather like", "find a café near me", "it costs £5 – why"]
RUSSIAN = ["поставь будильник на семь утра", "какая завтра погода в Москве", "включи музыку погромче"]
CHINESE = ["明天北京的天气怎么样", "帮我订一张去上海的火车票", "播放一首周杰伦的歌"]


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        *((FRENCH, each) for each in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        (ENGLISH, "cp1252"),
        (["crème brûlée recipe", "¿qué tiempo hará mañana?"], "cp1252"),
        (["Gegu 👩\u200d🔧 ✅", "hi Zoë"], "utf-8"),
        (["Bië Räné-Soçfîdâ"], "utf-8"),
        (RUSSIAN, "cp1251"),
        (CHINESE, "gbk"),
        (CHINESE, "utf-16"),
        (["明天台北的天氣怎麼樣", "幫我訂一張去高雄的火車票"], "cp950"),
        (["明日の東京の天気はどうですか", "七時に起こしてください"], "cp932"),
        (["내일 서울 날씨 어때", "일곱 시에 깨워 줘"], "cp949"),
        (["τι καιρό θα κάνει αύριο", "βάλε ξυπνητήρι στις επτά"], "cp1253"),
        (["كيف حال الطقس غدا", "أيقظني في الساعة السابعة"], "cp1256"),
        (["plain words"] * 20_000 + RUSSIAN, "cp1251"),
    ],
)
def test_encodings_are_detected(save, texts, encoding):
    path = save("data.txt", "text\tintent\r\n" + "".join(f"{text}\task\r\n" for text in texts), encoding)
    assert [each.text for each in read_utterances(path)] == texts


@given(st.lists(st.text(st.characters(categories=["L", "N", "S"]), min_size=1), min_size=1, max_size=4))
@settings(derandomize=True, deadline=None, max_examples=200)
def test_valid_utf8_is_always_utf8(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "texts.txt"
    path.write_bytes("\n".join(texts).encode())
    assert "".join(read_lines(path, None)) == "\n".join(texts)


def test_utf8_with_a_surrogate_pair_is_read_and_with_a_stray_byte_refused(tmp_path):
    path, start = tmp_path / "a.csv", "text,intent\nMúsica del Río,x\nla canción de mañana,x\n".encode()
    path.write_bytes(start + "play \ud83c\udfb5,x".encode(errors="surrogatepass"))
    assert [each.text for each in read_utterances(path)] == ["Música del Río", "la canción de mañana", "play 🎵"]
    path.write_bytes(start + b"caf\xe9 now,x")
    with pytest.raises(ClnluError, match="Save it as UTF-8"):
        read_utterances(path)


@pytest.mark.parametrize("role", ["text", "intent", "slots"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", CLEAN), ("a.jsonl", '{"text": "a", "intent": "x"}\n' * 2000)], ids="ab"
)
def test_an_option_that_names_no_column_is_an_error(save, role, name, content):
    with pytest.raises(ClnluError, match=f"no column 'other' for --{role}-column"):
        inspect(save(name, content), **{f"{role}_column": "other"})


def test_columns_with_open_names_are_told_by_what_they_hold(save, caplog):
    assert read_utterances(save("a.csv", "text,intent,tags\na,x,vip\nb,y,\n")) == [
        Utterance("a", "x"),
        Utterance("b", "y"),
    ]
    assert "'tags'" in caplog.text
    assert read_utterances(save("b.csv", "text,labels\na,x\n")) == [Utterance("a", "x")]
    assert read_utterances([{"text": "a", "tags": ["vip"], "entities": [[0, 1, "x"]]}])[0].tags == ("B-x",)
    assert read_utterances(save("c.csv", "text,intent\na,x#y\nb,[other]\n")) == [
        Utterance("a", "x#y"),
        Utterance("b", "[other]"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "0\tto\tO\n1\tPort\tB-city\n2\tElm\tI-city\n",
        "1\tto\tx\tO\n2\t \tx\tO\n3\tPort\tx\tB-city\n4\tElm\tx\tI-city\n",
        "1 to O\n2   O\n3 Port B-city\n4 Elm I-city\n",
        "to O\n  B-city\nPort I-city\n\u3000 I-city\nElm I-city\n",
        "to O\nO\nPort B-city\nElm I-city\n",
        "to\tO\n \tO\nPort\tB-city\nElm\tI-city\n",
        "to TO O\n  SP O\nPort NN B-city\nElm NN I-city\n",
    ],
)
def test_conll_with_numbers_and_blank_words(save, content):
    assert read_utterances(save("a.conll", content)) == [
        Utterance("to Port Elm", None, ("to", "Port", "Elm"), ("O", "B-city", "I-city"))
    ]


def test_conll_words_that_only_look_like_numbers_or_two_words(save):
    content = "1\tCD\tO\n\nto\tTO\tO\nPort Elm\tNN\tB-city\n\nyes\tUH\tO\n"
    assert [each.tokens for each in read_utterances(save("a.conll", content))] == [("1",), ("to", "Port Elm"), ("yes",)]


def test_conll_with_the_intent_on_the_last_line(save):
    found = read_utterances(save("a.txt", "to O\nOslo B-city\ngo\n\nstop O\ncancel#bye\n"))
    assert [(each.text, each.intent) for each in found] == [("to Oslo", "go"), ("stop", "cancel#bye")]


def test_what_is_left_out_of_a_folder_or_a_document_is_named(save, caplog):
    for name, content in [("notes.txt", CLEAN), ("old.xls", ""), ("README.md", "# Data"), ("info.json", '{"a": [1]}')]:
        save(f"set/{name}", content)
    document = {"train": [{"text": "a", "intent": "x"}], "unlabelled": ["b"]}
    assert len(read_utterances(save("set/all.json", json.dumps(document)).parent)) == 1
    assert "README.md, info.json, notes.txt, old.xls" in caplog.text and "utterances: unlabelled" in caplog.text
    with pytest.raises(ClnluError, match=r"test.json holds no utterances"):
        read_utterances(save("set/test.json", '[{"said": "hi"}]').parent)


def test_json_is_known_under_another_suffix(save):
    assert read_utterances(save("train.txt", '{"text": "a", "intent": "x"}\n' * 2)) == [Utterance("a", "x")] * 2


def test_only_a_guessed_code_page_is_announced(save, caplog):
    read_utterances(save("ascii.csv", CLEAN))
    read_utterances(save("windows.csv", CLEAN.replace("jazz", "Beyoncé"), "cp1252"))
    assert ["windows.csv as cp1252" in message for message in caplog.messages] == [True]


def test_the_encoding_can_be_named(save):
    path = save("data.csv", "text,intent\nœuf à côté,x\n", "mac_roman")
    assert read_utterances(path, encoding="mac_roman")[0].text == "œuf à côté"
    for wrong in ("utf-8", "klingon"):
        with pytest.raises(ClnluError, match="--encoding"):
            read_utterances(path, encoding=wrong)


def test_a_quotation_mark_in_a_plain_tsv_swallows_nothing(save):
    path = save("data.tsv", 'text\tintent\n"play\ta\nthe 12"\tb\n')
    assert [each.text for each in read_utterances(path)] == ['"play', 'the 12"']


def test_options_settle_columns(save):
    path = save("data.csv", "text,sentence,label,category\na,b,c,d\n")
    assert read_utterances(path, text_column="Sentence", intent_column="category") == [Utterance("b", "d")]
    assert read_utterances(save("bare.tsv", "x\t1\thi\n"), header="intent,_,text") == [Utterance("hi", "x")]
    notes = save("notes.csv", "text,intent,tags\nhi,x,urgent\n")
    assert read_utterances(notes, learn="intents") == [Utterance("hi", "x")]


@pytest.mark.parametrize("name", ["data.conll", "train.txt", "data.tsv"])
def test_conll(save, name):
    content = "-DOCSTART- -X- O\n\n# a comment\n# SYM O\n#1 NUM B-rank\nhit NN O\n\n\n# intent: x\n1\thi\tO"
    first, second = read_utterances(save(name, content))
    assert tagged(first) == [("#", "O"), ("#1", "B-rank"), ("hit", "O")]
    assert second == Utterance("hi", "x", ("hi",), ("O",))


def test_chinese_without_spaces(save):
    rows = [
        {"text": "去北京ok", "spans": [[1, 3, "city"]]},
        {"text": "去北京ok", "tags": "O B-city I-city O"},
    ]
    path = save("data.jsonl", "\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
    expected = [("去", "O"), ("北", "B-city"), ("京", "I-city"), ("ok", "O")]
    assert list(map(tagged, read_utterances(path))) == [expected] * 2
    assert "span_cuts_word" not in inspect(path)["problem_counts"]


def test_offsets_count_the_text_as_written():
    (utterance,) = read_utterances([{"text": " cafe\u0301  in  Oslo", "spans": [[12, 16, "city"]]}])
    assert utterance.text == "café in Oslo"
    assert tagged(utterance) == [("café", "O"), ("in", "O"), ("Oslo", "B-city")]


def test_rasa_markup_and_metadata(save):
    content = """
nlu:
- synonym: x
  examples: |
    - y
- intent: no
  examples:
  - text: |
      [a](p:x) [b]{"entity": "q", "role": "r"} [c][{"entity": "s"}] [d]
    metadata: {split: test}
stories: []
"""
    path = save("nlu.yaml", content)
    (utterance,) = read_utterances(path)
    assert (utterance.intent, utterance.tags) == ("no", ("B-p", "B-q", "B-s", "O", "O", "O"))
    assert inspect(path)["splits"] == {"test": 1}


@pytest.mark.parametrize(
    "document",
    [
        {"rasa_nlu_data": {"common_examples": [{"text": "to Oslo", "intent": "go", "entities": [[3, 7, "to"]]}]}},
        {
            "entities": {"city": {"data": [{"value": "Oslo"}]}},
            "intents": {"go": {"utterances": [{"data": [{"text": "to "}, {"text": "Oslo", "slot_name": "to"}]}]}},
        },
        {"text": "My export", "label": "v2", "rows": [{"text": "to Oslo", "intent": "go", "spans": [[3, 7, "to"]]}]},
        [["to Oslo", {"intent": "go", "entities": [[3, 7, "to"]]}]],
    ],
)
def test_nested_json(save, document):
    expected = [Utterance("to Oslo", "go", ("to", "Oslo"), ("O", "B-to"))]
    assert read_utterances(save("data.json", json.dumps(document))) == expected


def test_a_folder_names_its_splits(save):
    save("set/README.txt", "Not data.")
    save("set/valid/seq.in", "hi\n")
    save("set/valid/label", "x\n\n")
    save("set/my.test.jsonl", '{"text": "yo", "intent": "x"}')
    assert inspect(save("set/train.csv", CLEAN).parent)["splits"] == {"train": 2, "dev": 1, "test": 1}


def test_workbook_sheets(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "data.xlsx"
    book.active.append(["Notes"])
    for row in (["Export"], [], [None, "Text", "Intent"], [None, 911, 7.0]):
        (book["March"] if "March" in book else book.create_sheet("March")).append(row)
    book.save(path)
    assert read_utterances(path) == [Utterance("911", "7")]
    book.copy_worksheet(book["March"])
    book.save(path)
    with pytest.raises(ClnluError, match="--sheet"):
        read_utterances(path)
    assert len(read_utterances(path, sheet="March")) == 1


def test_a_frame_with_gaps_and_arrays():
    frame = pd.DataFrame({"words": [np.array(["hi"]), None, ["yo"]], "label": [7, np.nan, 8]})
    assert [(each.text, each.intent) for each in read_utterances(frame)] == [("hi", "7"), ("yo", "8")]


def test_a_dataset_gives_the_names_of_its_classes():
    class Dataset(list):
        features = {  # noqa: RUF012
            "label": SimpleNamespace(names=["stay", "go"]),
            "ner_tags": SimpleNamespace(feature=SimpleNamespace(names=["O", "B-to"])),
        }

    data = Dataset([{"tokens": ["to", "Oslo"], "label": 1, "ner_tags": [0, 1]}])
    assert read_utterances(data) == [Utterance("to Oslo", "go", ("to", "Oslo"), ("O", "B-to"))]
    assert inspect({"train": data, "validation": data})["splits"] == {"train": 1, "dev": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no utterances"),
        ("a.csv", "text,intent\n", "holds no utterances"),
        ("a.csv", "said,meant\nhi,x\n", "'said', 'meant'.*--text-column"),
        ("a.csv", "text,label,category\nhi,x,y\n", "'label' and 'category'.*--intent-column"),
        ("a.csv", "text,text,intent\nhi,yo,x\n", "'text' and 'text'"),
        ("a.csv", "text,intent\nhi,x\nwell, hi,x\n", "line 3 has more cells"),
        ("a.csv", 'text,intent\n"a\nb",x\n"hi,x\nyo,x\n', "line 4 has a quotation mark"),
        ("a.csv", "text,intent\n\nhi,\n", "line 3: it has no label"),
        ("a.csv", "text,intent\n,x\n", "line 2: it has no text"),
        ("a.csv", "text,intent,split\nhi,x,later\n", "'later'.*not train, dev or test"),
        ("a.csv", "text,tags\nhi there,O\n", "2 words but 1 tags"),
        ("a.csv", f"text,intent\n{'a' * 10_001},x\n", "line 2.*10,000 characters"),
        ("a.csv", f"text,intent\n{'a' * 200_000},x\n", "line 2.*10,000 characters"),
        ("a.conll", "hi O\nthere\n", "line 2 needs a word and its tag"),
        ("a.conll", "hi city\n", "'city' is not a tag"),
        ("a.conll", "hi O\n" * 20_000, "empty line after each"),
        ("a.jsonl", '{"text": "a", "intent": "x"}\n{"text": \n', "line 2 is not valid JSON"),
        ("a.jsonl", '{"text": "ab", "spans": [[0, 3, "x"]]}', "does not lie within"),
        ("a.jsonl", '{"text": "a b", "spans": [[0, 3, "x"], [2, 3, "y"]]}', "overlaps"),
        ("a.jsonl", '{"text": "a b", "spans": [[0, NaN, "x"]]}', "not a span"),
        (
            "a.jsonl",
            '{"text": "a b", "spans": [{"start": 0, "end": 1, "slot": "x", "text": "b"}]}',
            "not 'b'",
        ),
        ("a.jsonl", '{"text": "a", "intent": [[0, 1]]}', "--slots-column"),
        ("a.jsonl", '{"text": "a", "cats": ["x", "y"]}', r"several intents \(x, y\)"),
        ("a.csv", "text,intent\na,\"['x', 'y']\"\n", "several intents"),
        ("a.jsonl", '{"tokens": ["to", "Oslo"], "ner_tags": [0, 1]}', "numbers without their names"),
        ("a.csv", "text,intent,tags\nto Oslo,x,0 1\n", "numbers without their names"),
        ("a.csv", "read my message,sms\nmessage,intent\nlamp on,light\n", "no header row"),
        ("a.csv", "said,meant\n\nlamp on,light\n\nquestion,label\n\nlamp off,light\n", "no header row"),
        ("a.conll", "sail _ O\nto _ O\nPort Elm _ B-city\n", "line 3 has more columns than the others"),
        ("a.conll", "some prose\n" * 20_000, "do not end in tags"),
        ("a.json", '{"greet": ["hi", "hello"]}', "holds no utterances. `greet` starts with 'hi'"),
        ("a.json", '[{"said": "hi", "meant": "x"}]', "--text-column"),
        ("a.txt", "word " * 50_000, "no header"),
        ("a.md", "# Notes\n- one\n", "holds no utterances"),
        ("a.csv", "text,tags\nhi,O\nEnd of export\n", "line 3: it has no label"),
        ("a.zip", "", "Unpack it"),
        ("a.xls", "", "Save it as"),
        ("a.json", '[\n{"text": "a", "intent": "x"},\n7]', "line 3: 7 is not an object"),
        ("a.json", '[\n{"text": "a", "intent": "x"}', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yml", "a: &a [x]\nb: [*a, *a]\n", "line 2: YAML aliases"),
        ("a.yml", "[" * 100_000, "nesting"),
        ("a.yml", "nlu: [", "not valid YAML"),
        ("a.yml", "nlu:\n- intent: x\n  examples: |\n    - a\n    b\n", "line 5: an example must start"),
        ("a.yml", "nlu:\n- intent: x\n  examples: |\n    - a\n  examples: |\n    - b\n", "stands twice"),
        ("a.yml", "!!python/object/apply:builtins.print [ran]", "holds no utterances"),
        ("a.xlsx", CLEAN, "not an Excel workbook"),
        ("a.parquet", "", "is damaged"),
        ("seq.in", "hi\n", "label or seq.out"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(save, name, content, message):
    with pytest.raises(ClnluError, match=message):
        read_utterances(save(name, content))


def test_line_aligned_files_must_be_equally_long(save):
    save("label", "x\n")
    with pytest.raises(ClnluError, match=r"has 2 lines, but .*label has 1"):
        read_utterances(save("seq.in", "hi\nyo\n"))


@pytest.mark.parametrize(("limit", "message"), [("FILE_BYTES", "bytes"), ("UTTERANCES", "utt"), ("LABELS", "lab")])
def test_limits(save, monkeypatch, limit, message):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(ClnluError, match=f"more than 1 (different )?{message}"):
        inspect(save("data.csv", CLEAN))
