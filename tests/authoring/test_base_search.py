"""The search of a base stage. Cells are planned as ever, but scored by a formula."""

import math
from types import SimpleNamespace

import pytest
from fake_records import GPU

from clnlu_bench import ClnluError, tune_board
from clnlu_bench.authoring import searching
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.boards.search import BoardSearch

BOARD = """
scenarios = ["demo-intents"]
settings.encoder = { name = "textcnn", vectors = "random" }
rows.seq = { strategy = "finetune" }
"""
PLAN = """
settings = { train.lr = 2e-5, scenario.tasks = 5 }
base_judges.freeze.train = { epochs = 77, head_lr = 0.5 }
base_judges.replay = {}
"""


def score(cell):
    """Best at a base rate of 1e-5, and 10 points less for `replay`."""
    return 90 - abs(math.log(cell.setup.base_train.lr / 1e-5)) - 10 * (cell.strategy.name == "replay")


@pytest.fixture
def cells(monkeypatch):
    ran = []

    def run(board, *, seeds, split, **_):
        ran.extend(planned := plan(board, Choices(seeds=seeds, split=split)))
        records = [
            SimpleNamespace(
                row=cell.id.row,
                problem=cell.stream.problem,
                hardware=GPU,
                steps=[SimpleNamespace(scores={"accuracy": score(cell)})],
            )
            for cell in planned
        ]
        return SimpleNamespace(cells=planned, records=records, failures=[])

    monkeypatch.setattr(searching, "run", run)
    return ran


@pytest.fixture
def board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "tiny").mkdir()
    (folder / "board.toml").write_text(BOARD)
    (folder / "search.toml").write_text(PLAN)
    return folder


def test_judges_keep_their_settings_and_rows_start_from_the_base_that_they_like_best(board, cells):
    found = tune_board(board, apply=True)
    judged = [cell for cell in cells if cell.strategy.name == "freeze"]
    assert len({cell.setup.base_train for cell in judged}) == len(judged) >= 8
    assert judged[0].setup.base_train.lr == 2e-5
    assert {(cell.setup.train.epochs, cell.setup.train.head_lr) for cell in judged} == {(77, 0.5)}
    assert {(cell.id.seed, cell.id.split, len(cell.stream.experiences)) for cell in cells} == {(1000, "dev", 5)}
    best = max(judged, key=score)
    assert found["base-stage"].trials[0][1] == pytest.approx(score(best) - 5, abs=1e-4)
    assert {cell.setup.base_train for cell in cells if cell.id.row.startswith("seq")} == {best.setup.base_train}
    applied = plan(Board.load(board), Choices())[0]
    assert (applied.setup.base_train, applied.stream.fingerprint) == (best.setup.base_train, best.stream.fingerprint)


def test_a_heir_takes_the_base_stage_but_not_the_stream_and_needs_no_trial(board, cells):
    best, _ = tune_board(board, rows=["base-stage"], apply=True)["base-stage"].trials[0]
    assert [path.name for path in (board / "trials").iterdir()] == ["base-stage.json"]
    (heir := board.with_name("heir")).mkdir()
    (heir / "board.toml").write_text(BOARD)
    (heir / "search.toml").write_text('inherits = "tiny"')
    cells.clear()
    tune_board(heir, rows=["base-stage"], apply=True)
    assert not cells and Board.load(heir).settings == {"encoder.name": "textcnn", "encoder.vectors": "random"} | best


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("search.toml", "epochs = 77", "epochs = 9", "freeze:train.epochs is 77"),
        ("search.toml", "base_judges.replay = {}", "", "strategy is"),
        ("search.toml", "tasks = 5", "tasks = 6", "fingerprints"),
        ("board.toml", "textcnn", "attrnn", "encoder.name"),
        ("board.toml", "rows.seq", "rows.base-stage", "another name"),
    ],
)
def test_trials_under_other_conditions_are_not_taken_up(board, cells, file, old, new, message):
    tune_board(board, rows=["base-stage"])
    (board / file).write_text((board / file).read_text().replace(old, new))
    with pytest.raises(ClnluError, match=message):
        tune_board(board, rows=["base-stage"])


def test_a_search_for_a_later_protocol_runs_but_is_not_applied(board, cells):
    (board / "search.toml").write_text("from_protocol = 99" + PLAN)
    with pytest.raises(ClnluError, match="protocol 99"):
        tune_board(board, rows=["base-stage"], apply=True)
    tune_board(board, rows=["base-stage"])
    assert BoardSearch.beside(board).finished("base-stage") and (board / "board.toml").read_text() == BOARD
