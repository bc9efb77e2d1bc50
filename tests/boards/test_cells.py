import subprocess
import sys

import pytest
from cells import jobs_for

import clnlu_bench
from clnlu_bench import ClnluError, registry
from clnlu_bench.boards.board import Board, Row
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.cli.options import parse_assignments
from clnlu_bench.running import machine
from clnlu_bench.running.declaring import declare

BOARD = """
scenarios = ["demo-intents"]
seeds = [3]
settings = { encoder.name = "textcnn", train.epochs = 4 }
rows.freeze.settings.train.epochs = 50
rows.mell.sweep = { gamma = [0.1, 0.9], "train.batch_size" = [8] }
"""


@pytest.fixture
def board(tmp_path):
    (tmp_path / "board.toml").write_text(BOARD)
    return Board.load(tmp_path)


def by_row(board, **choices):
    return {cell.id.row: cell for cell in plan(board, Choices(**choices))}


def test_a_sweep_makes_a_row_for_each_value(board):
    cells = by_row(board, strategies=["mell"], settings=parse_assignments(["mell:slow_lr=0"]))
    assert {row: cell.strategy_settings for row, cell in cells.items()} == {
        "mell[gamma=0.1,train.batch_size=8]": {"gamma": 0.1, "slow_lr": 0},
        "mell[gamma=0.9,train.batch_size=8]": {"gamma": 0.9, "slow_lr": 0},
    }


@pytest.mark.parametrize(
    ("assignments", "base_epochs", "epochs"),
    [([], 4, 50), (["train.epochs=2"], 2, 2), (["freeze:train.epochs=7", "train.epochs=2"], 2, 7)],
)
def test_the_base_stage_takes_the_boards_settings_and_later_steps_the_rows(board, assignments, base_epochs, epochs):
    setup = by_row(board, settings=parse_assignments(assignments))["freeze"].setup
    assert (setup.base_train.epochs, setup.train.epochs) == (base_epochs, epochs)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"settings": {"train.epoch": 1}}, "Did you mean 'train.epochs'"),
        ({"settings": {"trian.epochs": 1}}, "Did you mean 'train.epochs'"),
        ({"settings": {"scenario.task": 1}}, "Did you mean 'scenario.tasks'"),
        ({"settings": {"mel:gamma": 1}}, "Did you mean 'mell'"),
        ({"settings": {"mell:gama": 1}}, "Did you mean 'gamma'"),
        ({"settings": {"epochs": 1}}, "Did you mean 'train.epochs'"),
        ({"settings": {"gamma": 1}}, "ROW:gamma"),
        ({"settings": {"train.epochs": 0}}, "train.epochs"),
        ({"strategies": ["frezee"]}, "Did you mean 'freeze'"),
        ({"strategies": ["absent.py"]}, "no strategy file"),
        ({"strategies": ["progmodel"]}, "on demo-intents works with slot filling, not"),
        ({"strategies": ["lora"]}, "needs the encoder transformer"),
        ({"scenarios": ["atsi"]}, "Did you mean 'atis'"),
    ],
)
def test_mistakes_are_refused_before_training(board, choices, message):
    with pytest.raises(ClnluError, match=message):
        declare(plan(board, Choices(**choices)))


def test_an_unknown_encoder_is_named(tmp_path):
    with pytest.raises(ClnluError, match=r"Unknown encoder.*no/such/folder"):
        clnlu_bench.run("demo", settings={"encoder.name": "./no/such/folder"}, out=tmp_path)


def test_rows_that_differ_only_in_prediction_are_one_job(tmp_path):
    variants = ({"engine": "t"}, {"engine": "c"}, {"engine": "c", "gate_rank": 2})
    jobs = jobs_for(tmp_path, *(Row(strategy="progmodel", settings=each) for each in variants))
    assert [len(job.cells) for job in jobs] == [2, 1]


@pytest.mark.parametrize("name", registry.boards())
def test_every_row_of_a_built_in_board_is_valid(name, request):
    if name != "demo":
        request.getfixturevalue("real_data")
    cells = plan(Board.load(name), Choices(seeds=[0]))
    assert len(declare(cells)) == len(cells) > 0


def test_listing_and_planning_import_no_torch(tmp_path):
    script = (
        "import sys, clnlu_bench as c, clnlu_bench.cli.main\n"
        "[c.available(what) for what in ('boards', 'scenarios', 'strategies')]\n"
        "assert c.run('demo', dry_run=True).cells\n"
        "print({'torch', 'avalanche', 'transformers', 'pandas'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert printed.stdout == "set()\n", printed.stderr


@pytest.mark.parametrize(
    ("cells", "jobs", "cards_gb", "expected"),
    [
        (1, None, [], (1, 16)),
        (6, None, [], (6, 2)),
        (99, None, [], (10, 1)),
        (1, 4, [], (4, 4)),
        (99, None, [13, 13], (6, 2)),
    ],
)
def test_jobs_fit_the_cores_memory_and_gpus(monkeypatch, cells, jobs, cards_gb, expected):
    monkeypatch.setattr("loky.cpu_count", lambda **_: 16)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"total": 41e9}))
    cards = [machine.Gpu(str(index), size * 1e9) for index, size in enumerate(cards_gb)]
    assert machine.divide(cells, jobs, cards) == machine.Share(*expected)
