"""From a board's search to its published records."""

import shutil
import tomllib

import pytest
from fake_records import clnlu

from clnlu_bench import ClnluError, run, submit, tune_board, verify
from clnlu_bench.authoring import searching
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.search import BoardSearch
from clnlu_bench.records.store import RecordFolder

HEAD = """
scenarios = ["demo-slots"]
seeds = [0]
settings.encoder = { name = "attrnn", vectors = "random", vector_size = 8, hidden_size = 8 }
settings.train = { epochs = 4, batch_size = 128, lr = 0.02 }
"""
ROWS = """
rows.ft = { strategy = "finetune" }
rows.ft-lr = { strategy = "finetune", settings.lr_scale = 0.05 }
rows.ft-clipped = { strategy = "finetune", settings.train.clip = 1 }
"""
PLAN = """
trials = 3
rows.ft.settings.lr_scale = 1
rows.ft-lr.at_most.lr_scale = 0.1
rows.ft-clipped = { follows = "ft-lr", settings.train.clip = 1 }
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = tmp_path_factory.mktemp("search")
    (board := root / "leaderboards/tiny").mkdir(parents=True)
    (board / "board.toml").write_text(HEAD + ROWS)
    (board / "search.toml").write_text(PLAN)
    return root, clnlu("tune", board, "--out", root / "runs", "--jobs", 1)


@pytest.fixture
def board(first, tmp_path):
    return shutil.copytree(first[0] / "leaderboards", tmp_path / "leaderboards") / "tiny"


def test_each_row_gets_its_best_dev_trial_and_keeps_its_meaning(first):
    root, printed = first
    rows = {name: row["settings"] for name, row in tomllib.loads(printed)["rows"].items()}
    records = RecordFolder(root / "runs").records()
    assert {(each.seed, each.split) for each in records} == {(1000, "dev")} and len(records) == 6
    for name in ("ft", "ft-lr"):
        own = [each for each in records if each.row.startswith(f"{name}-trial")]
        best = max(own, key=lambda each: each.steps[-1].scores["slot_f1"])
        assert rows[name] == {key: best.settings[key] for key in ("lr_scale", "train.epochs")}
        assert all(r.settings["lr_scale"] == 1 if name == "ft" else r.settings["lr_scale"] <= 0.1 for r in own)
    assert rows["ft-clipped"] == rows["ft-lr"] | {"train.clip": 1}


def test_the_printed_rows_can_be_published_and_need_no_new_trial_here_or_on_a_heir(first, board, tmp_path, monkeypatch):
    (board / "board.toml").write_text(HEAD + first[1])
    submit(run(board, out=tmp_path / "run", jobs=1, quiet=True).folder, to=board.parent)
    assert verify(board) == 3
    (heir := board.with_name("heir")).mkdir()
    (heir / "board.toml").write_text(HEAD + ROWS)
    (heir / "search.toml").write_text('inherits = "tiny"')
    monkeypatch.delattr(searching, "run")
    assert clnlu("tune", heir, "--apply", "--out", tmp_path / "again") == first[1]
    assert Board.load(heir).rows == Board.load(board).rows


def test_a_stopped_search_goes_on_from_its_file(board, tmp_path):
    kept = BoardSearch.beside(board)
    whole = kept.read("ft")
    kept.save("ft", whole.model_copy(update={"trials": whole.trials[:1], "finished": False}))
    tune_board(board, rows=["ft"], out=tmp_path / "again", jobs=1, quiet=True)
    assert [each.row for each in RecordFolder(tmp_path / "again").records()] == ["ft-trial1", "ft-trial2"]
    assert kept.finished("ft").trials[0] == whole.trials[0]


def test_trials_of_another_base_stage_are_not_mixed_with_new_ones(board, tmp_path):
    (board / "board.toml").write_text(HEAD.replace("0.02", "0.01") + ROWS)
    with pytest.raises(ClnluError, match=r"ft\.json is out of date.*train\.lr is 0\.02"):
        tune_board(board, out=tmp_path)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("rows.fr.settings.lr_scale = 1", "'fr'"),
        ('rows.ft.follows = "mell"', "'mell'"),
        ('inherits = "nothing"', "no board beside it"),
        ("trails = 3", "trails"),
        ("trials = ", "not TOML"),
    ],
)
def test_a_bad_plan_is_refused(board, tmp_path, plan, message):
    (board / "search.toml").write_text(plan)
    with pytest.raises(ClnluError, match=message):
        tune_board(board, out=tmp_path)
