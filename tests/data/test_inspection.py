import json
import os
import subprocess

import pytest
from cells import CLNLU
from typer.testing import CliRunner

from clnlu_bench import inspect
from clnlu_bench.cli.main import app
from clnlu_bench.data.faults import MOST_LISTED

CLEAN = "text,intent\n" + "".join(f"{intent} {number},{intent}\n" for intent in "ab" for number in range(3))


def found(summary):
    return [(problem["kind"], problem["line"]) for problem in summary["problems"]]


def test_clean_data_has_no_problems(save):
    summary = inspect(save("data.csv", CLEAN))
    assert (summary["utterances"], summary["intents"], summary["problems"]) == (6, {"a": 3, "b": 3}, [])


@pytest.mark.parametrize(
    ("row", "kinds"),
    [
        ("A  0,a", ["repeat"]),
        ("a 0,b", ["conflicting_labels", "repeat"]),
        ("rare,c", ["small_class"]),
        ("other,A", ["similar_labels", "small_class"]),
        ("unlabelled,", ["unusable_row"]),
        ("word " * 500 + ",a", ["long_utterance"]),
    ],
    ids=lambda value: value[:12],
)
def test_each_problem_has_its_line(save, row, kinds):
    assert found(inspect(save("data.csv", CLEAN + row))) == [(kind, 8) for kind in kinds]


def test_problems_of_a_test_file(save):
    test = save("held-out.csv", "text,intent\nnew,c\na 1,a\n")
    summary = inspect(save("data.csv", CLEAN), test=test)
    assert found(summary) == [("train_test_overlap", 3), ("label_only_in_test", 2)]
    assert {problem["file"] for problem in summary["problems"]} == {str(test)}
    assert "data.csv, line 3" in summary["problems"][0]["message"]


@pytest.mark.parametrize(
    ("first", "second", "is_broken"),
    [
        ("B-x I-x", "O I-x", True),
        ("B-x I-x", "B-y I-x", True),
        ("I-x B-x", "O I-x", False),
        ("B-x E-x", "O S-x", False),
        ("B-x E-x", "B-x O", True),
        ("B-x L-x", "O L-x", True),
    ],
)
def test_tags_are_judged_by_the_scheme_of_their_file(save, first, second, is_broken):
    summary = inspect(save("data.csv", f"text,tags\na b,{first}\nc d,{second}\n"))
    assert found(summary) == [("broken_tags", 3)] * is_broken


def test_a_span_that_cuts_a_word(save):
    rows = [{"text": "to Oslo!", "spans": [[3, 7, "to"]]}, {"text": "to Lima", "spans": [[3, 6, "to"]]}]
    summary = inspect(save("data.json", "[\n" + ",\n".join(map(json.dumps, rows)) + "]"))
    assert (summary["slots"], found(summary)) == ({"to": 2}, [("span_cuts_word", 3)])


def test_all_problems_are_counted_and_the_first_listed(save):
    summary = inspect(save("data.csv", CLEAN + "a 0,a\n" * 1500))
    assert (summary["problem_counts"], len(summary["problems"])) == ({"repeat": 1500}, MOST_LISTED)


def test_the_command(save):
    path = str(save("data.csv", CLEAN.replace("text", "said") + "[bold]a,a\n" * 2))
    command = ["inspect", path, "--text-column", "said"]
    assert f"{path}, line 9: '[bold]a' repeats" in CliRunner().invoke(app, command).stdout
    printed = CliRunner().invoke(app, [*command, "--format", "json"]).stdout
    assert json.loads(printed) == inspect(path, text_column="said")


def test_a_label_is_printed_in_an_ascii_locale(save):
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ran = subprocess.run(
        [CLNLU, "inspect", save("a.csv", "text,intent\nauf,tür\n")], env=environment, capture_output=True
    )
    assert ran.returncode == 0 and "tür" in ran.stdout.decode()
