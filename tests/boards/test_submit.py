import gzip
import subprocess
import sys
from pathlib import Path

import pytest
from fake_records import (
    GPU,
    LEFT_OUT,
    clnlu,
    edited,
    fake_record,
    fake_row,
    fake_scenario,
    fake_stream,
    saved,
    searched,
)

from clnlu_bench import ClnluError, registry, results, submit, verify

BOARD = """
scenarios = ["fake-slots"]
settings.train.lr = 0.001
rows.freeze = {}
rows.ft = { strategy = "finetune", settings.lr_scale = 0.5 }
"""


@pytest.fixture(autouse=True)
def fake_scenarios(monkeypatch):
    known = {each.name: each for each in map(fake_scenario, ("slots", "tasks", "classes"))}
    monkeypatch.setattr(registry, "scenarios", lambda: known)


@pytest.fixture
def boards(tmp_path):
    (tmp_path / "leaderboards/fake").mkdir(parents=True)
    (tmp_path / "leaderboards/fake/board.toml").write_text(BOARD)
    return tmp_path / "leaderboards"


def with_settings(record, changes):
    return record.model_copy(update={"settings": record.settings | changes, "overrides": changes})


@pytest.mark.parametrize("kind", ["slots", "tasks", "classes"])
def test_honest_records_pass(tmp_path, kind):
    smaller = fake_record("other", stream=fake_stream(kind, 6, 10), every=2, split="dev")
    assert verify(saved(tmp_path, [*fake_row("ft", kind=kind, decay=0.1), smaller])) == 4


@pytest.mark.parametrize(
    ("kind", "place", "value", "message"),
    [
        ("slots", "steps.-1.scores.slot_f1", 99.0, "final slot_f1 is 99.0000"),
        ("slots", "steps.-1.scores", {}, "should be"),
        ("slots", "slices.0.scores.@3.slot_f1", 99.0, "on slice 'part0', the final"),
        ("slots", "slices.1.scores.@1.slot_f1", 50.5, "at step 1"),
        ("slots", "steps.1.scores.slot_f1", 99.9, "slices cannot give"),
        ("slots", "slices.0.predictions.0", [0, 0, 0], "not those of its predictions"),
        ("slots", "slices.0.predictions.0", [0], "do not cover"),
        ("slots", "slices.0.utterances.0", [3, 3, 3], "not those of its predictions"),
        ("slots", "slices.0.labels_when_learned", {}, "other gold labels"),
        ("slots", "steps.-1.retention.forgetting", 0.5, "forgetting is 0.5000"),
        ("slots", "steps.-1.scores.fame", 99.0, "should be"),
        ("slots", "steps.-1.scores.macro_f1", LEFT_OUT, "should be"),
        ("slots", "steps.-1.retention.fwt", LEFT_OUT, "should be"),
        ("slots", "steps.-1.confidence", {}, "should be"),
        ("slots", "steps.-1.confidence.calibration_error", 0.5, "calibration_error is 0.5000"),
        ("slots", "slices.0.confidences", [], "do not cover all slices"),
        ("tasks", "steps.-1.scores.macro_f1_new", LEFT_OUT, "should be"),
        ("tasks", "steps.2.scores.accuracy", LEFT_OUT, "accuracy is missing"),
        ("classes", "slices.0.scores.@3.macro_f1", LEFT_OUT, "should be"),
        ("slots", "fingerprint", "0" * 32, "fingerprint"),
        ("slots", "seed", 1, "order"),
        ("slots", "scenario", "nowhere", "cannot be built"),
        ("tasks", "steps.-1.scores.macro_f1_new", 99.0, "macro_f1_new"),
        ("tasks", "steps.2.scores.accuracy_new", 80.01, "slices cannot give"),
        ("tasks", "slices.0.scores.@2.accuracy", 80.01, "slices cannot give"),
        ("classes", "steps.2.scores.accuracy", 80.01, "slices cannot give"),
    ],
)
def test_an_edit_fails(tmp_path, kind, place, value, message):
    edited(saved(tmp_path, fake_row("ft", kind=kind, decay=0.1)), place, value)
    with pytest.raises(ClnluError, match=f"(?s)1 of 3 records failed.*{message}"):
        verify(tmp_path)


def test_a_failure_ends_the_command_with_an_error_and_no_traceback(tmp_path):
    edited(saved(tmp_path, [fake_record()]), "steps", [])
    program = "from clnlu_bench.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "verify", tmp_path], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error: 1 of 1 records failed")


def test_an_empty_folder_is_no_pass(tmp_path):
    with pytest.raises(ClnluError, match="holds no records"):
        verify(tmp_path)


def test_a_submitted_run_is_published_once_and_verifies(tmp_path, boards):
    stranger = with_settings(fake_record("../mine", strategy="mine.py"), {"alpha": 2})
    run = saved(tmp_path / "run", [*fake_row("freeze"), fake_record("freeze", hardware=GPU), stranger])
    assert "added to" in clnlu("submit", run, "--to", boards)
    assert results(boards / "fake") == results(run)
    assert submit(run, to=boards) == []
    assert "Records verified: 5" in clnlu("verify", boards)
    texts = [
        *map(Path.read_bytes, boards.rglob("*.json")),
        *(gzip.decompress(p.read_bytes()) for p in boards.rglob("*.gz")),
    ]
    assert len(texts) == 10 and not any(b"secret" in text for text in texts)


def test_a_published_record_of_an_earlier_protocol_is_checked_for_its_scores_and_replaced(tmp_path, boards):
    saved(boards / "fake", [with_settings(fake_record("freeze", protocol=1), {"train.epochs": 99})])
    assert verify(boards) == 1
    edited(boards / "fake", "steps.-1.scores.slot_f1", 99.0)
    with pytest.raises(ClnluError, match="scoring again"):
        verify(boards)
    assert len(submit(saved(tmp_path / "run", [fake_record("freeze")]), to=boards)) == verify(boards) == 1


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (fake_record("freeze", split="dev"), "dev data"),
        (fake_record("freeze", confident=False), "no confidences"),
        (fake_record("freeze", protocol=99), "protocol 99"),
        (fake_record("freeze", stream=fake_stream(size=10)), "stream differs"),
        (fake_record("freeze", kind="tasks"), "no part of board"),
        (fake_record("freeze", board="other"), "no board 'other'"),
        (fake_record("freeze", strategy="mine.py"), "not 'mine.py'"),
        (with_settings(fake_record("freeze"), {"train.epochs": 99}), "train.epochs is 99"),
        (with_settings(fake_record("freeze"), {"alpha": 1}), "row of its own"),
        (with_settings(fake_record("ft", strategy="finetune"), {"lr_scale": 1}), "lr_scale is 1"),
        (with_settings(fake_record("mine"), {"encoder.name": "bigger"}), "encoder.name"),
        (fake_record("mine", base_settings={"train.lr": 0.5}), "train.lr is 0.5"),
        (with_settings(fake_record("mine"), {"files": ["/home/ann/x"]}), "local path"),
        (with_settings(fake_record("mine"), {"files": ["C:\\Users\\ann"]}), "local path"),
        (fake_record("mine").model_copy(update={"order": list("abcd")}), "order"),
    ],
)
def test_one_unfit_record_stops_the_whole_submission(tmp_path, boards, record, message):
    with pytest.raises(ClnluError, match=message):
        submit(saved(tmp_path / "run", [fake_record("freeze", 7), record]), to=boards)
    assert not list(boards.rglob("*.json"))


def test_a_published_record_is_never_overwritten(tmp_path, boards):
    [path] = submit(saved(tmp_path / "first", [fake_record("freeze")]), to=boards)
    before = path.read_bytes()
    with pytest.raises(ClnluError, match="already published"):
        submit(saved(tmp_path / "second", [fake_record("freeze", skill=1)]), to=boards)
    assert path.read_bytes() == before


def test_a_record_copied_in_by_hand_meets_the_same_rules(boards):
    saved(boards / "fake", [fake_record("freeze", split="dev"), fake_record("freeze", 1)])
    for path in list(boards.rglob("seed1*")):
        path.rename(path.with_name(path.name.replace("seed1", "seed2")))
    with pytest.raises(ClnluError, match=r"(?s)dev data.*another cell's place"):
        verify(boards)


TRIED = [({"lr_scale": 2}, None), ({"lr_scale": 1}, 80), ({"lr_scale": 0.5}, 90)]


@pytest.fixture
def published(boards):
    """A board with one record of `ft`, which has the board's settings."""
    record = with_settings(fake_record("ft", strategy="finetune"), {"lr_scale": 0.5})
    return saved(boards / "fake", [record, fake_record("stranger")])


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"trials": [*TRIED, ({"lr_scale": 0.1}, 91)]}, "lr_scale is 0.5, and its best trial's 0.1"),
        ({"fixed": {"train.lr": 0.1}}, "train.lr is 0.001, and its best trial's 0.1"),
        ({"finished": False}, "no finished search"),
        ({"budget": 50}, "no finished search of 8 trials"),
        ({"strategy": "freeze"}, "trials ran 'freeze'"),
        ({"fingerprints": {"fake-slots": "other"}}, "another stream"),
        ({"fingerprints": {"fake-slots": fake_stream().fingerprint}, "base_settings": {"train.lr": 1}}, "base stage"),
        ({"fingerprints": {"fake-slots": fake_stream().fingerprint}, "encoder": {"encoder.name": "x"}}, "encoder"),
    ],
)
def test_a_published_row_must_be_its_best_trial_unless_it_predates_the_search(published, search, message):
    searched(published, "ft", TRIED, strategy="finetune")
    assert verify(published) == 2
    searched(published, "ft", **{"trials": TRIED, "strategy": "finetune"} | search)
    with pytest.raises(ClnluError, match=f"(?s)1 of 2 records failed.*{message}"):
        verify(published)
    (published / "search.toml").write_text("from_protocol = 99")
    assert verify(published) == 2


def test_a_searched_base_stage_must_be_its_best_trial(published):
    (published / "search.toml").write_text("base_judges.freeze = {}")
    searched(published, "ft", TRIED, strategy="finetune")
    with pytest.raises(ClnluError, match="base stage has no finished search"):
        verify(published)
    searched(published, "base-stage", [({"train.lr": 0.001}, 80), ({"train.lr": 0.1}, 90)])
    with pytest.raises(ClnluError, match=r"0\.001, and the best base stage's 0\.1"):
        verify(published)
    searched(published, "base-stage", [({"train.lr": 0.001}, 90), ({"train.lr": 0.1}, 80)])
    assert verify(published) == 2


def test_a_board_that_inherits_is_held_to_the_trials_of_the_other(boards, published):
    (source := boards / "source").mkdir()
    (source / "board.toml").write_text(BOARD)
    (published / "search.toml").write_text('inherits = "source"')
    searched(source, "ft", TRIED[:2], strategy="finetune")
    with pytest.raises(ClnluError, match="best trial's 1"):
        verify(published)
    searched(source, "ft", TRIED, strategy="finetune")
    assert verify(published) == 2
