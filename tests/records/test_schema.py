import json
from importlib.resources import files

import jsonschema
import pytest
from fake_records import edited, fake_record, saved

from clnlu_bench import ClnluError, results
from clnlu_bench.records.schema import Record

SHIPPED = json.loads(files("clnlu_bench.records").joinpath("record.schema.json").read_text())


def test_the_shipped_schema_is_the_models():
    """docs/reports.md has the command that writes it again."""
    assert Record.model_json_schema() == SHIPPED
    jsonschema.validate(fake_record().model_dump(mode="json"), SHIPPED)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("format_version", 3, "Upgrade clnlu-bench"),
        ("steps", [], "must end with the last"),
        ("steps.1.step", 0, "must rise"),
        ("steps.0.scores.slot_f1", 101, "less than or equal to 100"),
        ("steps.0.scores.slot_f1", float("nan"), "steps.0.scores"),
        ("steps.0.scores.forgetting", 1, "are no scores"),
        ("steps.0.extras.slot_f1", 99, "extras may not"),
        ("steps.0.parameters", 10**40, "parameters"),
        ("steps.0.train_seconds", 1e308, "train_seconds"),
        ("base", 0, "base must"),
        ("labels.0", "", "tag is empty"),
        ("problem", "dialogue", "Unknown problem 'dialogue'"),
        ("__reduce__", "os.system", "not permitted"),
    ],
)
def test_an_impossible_record_gets_one_line_that_names_its_file(tmp_path, place, value, message):
    path = edited(saved(tmp_path, [fake_record()]), place, value)
    with pytest.raises(ClnluError, match=message) as caught:
        results(tmp_path)
    assert str(path) in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize("content", [b"", b'{"board": "fa', b"[]", b"\x80\x04pickle", b"[" * 10_000], ids=len)
def test_a_damaged_file_gets_a_clear_message(tmp_path, content):
    next(saved(tmp_path, [fake_record()]).rglob("*.json")).write_bytes(content)
    with pytest.raises(ClnluError, match="is damaged or is not a record"):
        results(tmp_path)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("slices.1.name", "part0", "different names"),
        ("slices.0.learned_at", 9, "after the end"),
        ("slices.0.predictions.0", [999], "names no label"),
        ("slices.0.utterances", [], "each utterance"),
        ("slices.0.utterances.0", [2, 1, 1], "hits must"),
        ("slices.0.labels_at_end.label0", [-1, 0, 0], "hits must"),
        ("problem", "tasks", "exactly one"),
    ],
)
def test_impossible_slices_are_refused_once_they_are_needed(tmp_path, place, value, message):
    edited(saved(tmp_path, [fake_record()]), place, value)
    assert results(tmp_path)
    with pytest.raises(ClnluError, match=f"fake / fake-slots / ft / seed 0 .*{message}"):
        results(tmp_path, slices=True)


@pytest.mark.parametrize("spoil", [lambda own, _: own.unlink(), lambda own, other: own.write_bytes(other.read_bytes())])
def test_a_summary_needs_its_own_slices(tmp_path, spoil):
    spoil(*sorted(saved(tmp_path, [fake_record(seed=0), fake_record(seed=1)]).rglob("*.gz")))
    with pytest.raises(ClnluError, match=r"seed0.*missing, damaged or another record's"):
        results(tmp_path)
