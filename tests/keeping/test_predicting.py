import json
import subprocess
from collections import Counter

import pytest
from cells import CLNLU
from sklearn.metrics import accuracy_score, precision_recall_fscore_support
from typer.testing import CliRunner

from clnlu_bench import evaluate, predict, update
from clnlu_bench.cli.main import app


def clnlu(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_offsets_are_into_the_users_own_text(frames):
    text = "\t🙂 Book  a room for two\u00a0in  NEW   YORK on monday "
    (line,) = predict(frames[0], [text])
    assert {each["label"]: text[each["start"] : each["end"]] for each in line["slots"]}["hotel_city"] == "NEW   YORK"
    assert all(each["value"] == text[each["start"] : each["end"]] for each in line["slots"]) and line["text"] == text


def test_the_threshold_loses_a_twentieth_of_dev_data_and_can_be_overridden(intents):
    path, data = intents
    dev = [row["text"] for row in data if row["split"] == "dev"]
    assert [each["intent"] for each in predict(path, dev)].count(None) in (2, 3) and len(dev) == 54
    strange = "seventeen purple giraffes"
    assert [next(predict(path, [strange], threshold=each))["intent"] is None for each in (None, 0)] == [True, False]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.txt", "\ufeffadd my alarm\r\n" + "long " * 600 + "\r\n🙂\r\nshow my order"),
        ("in.csv", 'Export\n\nid,Utterance\n1,add my alarm\n2,too,many\n3,🙂\n4,"show my order"\n'),
        ("in.jsonl", '{"text": "add my alarm"}\n{"text": \n"🙂"\n\n{"text": "show my order"}\n'),
    ],
)
def test_one_bad_line_costs_only_itself(tmp_path, intents, name, content):
    (tmp_path / name).write_bytes(content.encode())
    ran = clnlu("predict", intents[0], "--data", tmp_path / name, "--format=json")
    first, bad, emoji, last = map(json.loads, ran.stdout.splitlines())
    clean = predict(intents[0], ["add my alarm", "🙂", "show my order"])
    assert [first, emoji, last] == [
        each | {"confidence": pytest.approx(each["confidence"], abs=0.01)} for each in clean
    ]
    assert bad["error"] and bad["intent"] is None and ran.exit_code == 1


def test_an_empty_text_has_no_intent_and_no_text_steers_the_terminal(intents):
    assert list(predict(intents[0], [" "])) == [{"text": " ", "intent": None, "confidence": 0, "slots": []}]
    assert clnlu("predict", intents[0], "a\x1b[2J\nb").stdout.endswith("\ta\\x1b[2J\\nb\n")


def test_standard_input_is_answered_line_by_line(intents):
    command = [CLNLU, "predict", intents[0], "--format=json", "--device=cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for text in ("add my alarm", "show my order"):
            print(text, file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["text"] == text


def test_evaluate_agrees_with_scikit_learn_and_gates_on_a_drop(tmp_path, intents):
    (old, data), new, file = intents, tmp_path / "new", tmp_path / "held-out.jsonl"
    test = [row for row in data if row["split"] == "test"]
    swapped = [row | {"intent": "spoilt"} for row in data if row["intent"] == "add_alarm"]
    update(old, swapped * 3, new)
    gold, texts = [row["intent"] for row in test], [row["text"] for row in test]
    before, after = ([each["intent"] for each in predict(path, texts, threshold=0)] for path in (old, new))
    found = evaluate(new, data, against=old)
    assert found["scores"]["accuracy"] == pytest.approx(100 * accuracy_score(gold, after))
    assert found["scores"]["rejected"] == pytest.approx(
        100 * [each["intent"] for each in predict(new, texts)].count(None) / 90
    )
    theirs = precision_recall_fscore_support(gold, after, labels=list(found["labels"]), zero_division=0)
    for figures, (precision, recall, f1, count) in zip(
        found["labels"].values(), zip(*theirs, strict=True), strict=True
    ):
        assert list(figures.values()) == pytest.approx([100 * precision, 100 * recall, 100 * f1, count])
    assert found["broken"] == [text for text, g, a, b in zip(texts, gold, before, after, strict=True) if a == g != b]
    mistakes, first = (
        Counter(pair for pair in zip(gold, after, strict=True) if pair[0] != pair[1]),
        found["confusions"][0],
    )
    assert mistakes[first["gold"], first["predicted"]] == first["count"] == max(mistakes.values())
    file.write_text("".join(json.dumps(row) + "\n" for row in test))
    gated = [clnlu("evaluate", new, "--data", file, "--against", old, "--max-drop", each) for each in (1, 99)]
    assert [each.exit_code for each in gated] == [3, 0] and found["broken"][0] in gated[0].stdout
