import json
from collections import Counter

import pytest
from typer.testing import CliRunner

from clnlu_bench import ClnluError, describe, export
from clnlu_bench.cli.main import app


def clnlu(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def read_rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_json_describes_a_shortened_stream():
    summary = json.loads(clnlu("describe", "demo-intents", "--set", "scenario.tasks=4", "--format", "json"))
    assert len(summary["experiences"]) == 4
    labels = ["add_alarm", "add_meeting", "drop_meeting"]
    assert summary["experiences"][3] == {
        "name": "task-4",
        "train": 60,
        "dev": 12,
        "test": 24,
        "labels": labels,
    }
    assert summary["fingerprint"] != describe("demo-intents")["fingerprint"]


def test_the_table_names_experiences_and_the_fingerprint():
    shown = clnlu("describe", "demo-slots")
    assert all(part in shown for part in ("hotels", "300", describe("demo-slots")["fingerprint"]))


@pytest.mark.parametrize(("scenario", "extra"), [("demo-slots", {"tokens", "tags"}), ("demo-classes", set())])
def test_export_holds_what_describe_counts(scenario, extra, tmp_path):
    clnlu("export", scenario, "--out", tmp_path / "out.jsonl")
    rows = read_rows(tmp_path / "out.jsonl")
    assert all(row.keys() == {"experience", "split", "text", "intent", *extra} for row in rows)
    experiences = describe(scenario)["experiences"]
    sizes = {(each["name"], split): each[split] for each in experiences for split in ("train", "dev", "test")}
    assert Counter((row["experience"], row["split"]) for row in rows) == sizes


def test_export_holds_the_whole_test_set(real_data, tmp_path):
    tested = [row["text"] for row in read_rows(export("atis", tmp_path / "out.jsonl")) if row["split"] == "test"]
    assert sorted(tested) == sorted((real_data / "atis/test/seq.in").read_text().splitlines())


@pytest.mark.parametrize("key", ["scenario.task", "tasks"])
def test_an_unknown_setting_points_to_the_right_one(key):
    with pytest.raises(ClnluError, match=r"Unknown setting.*scenario\.tasks"):
        describe("demo-intents", {key: 4})
