"""`run all`, and the way from its one folder to several published boards."""

import pytest

import clnlu_bench
from clnlu_bench import ClnluError, registry

BOARD = """
scenarios = ["{scenario}"]
seeds = [0]
settings.encoder = {{ name = "{encoder}", vectors = "random", vector_size = 16, hidden_size = 16 }}
settings.train.epochs = 1
rows.freeze = {{}}
rows.{row}.strategy = "finetune"
"""


@pytest.fixture
def leaderboards(tmp_path, monkeypatch):
    folder = tmp_path / "leaderboards"
    for name, encoder, row in (("intents", "textcnn", "seq"), ("slots", "attrnn", "ft")):
        (folder / name).mkdir(parents=True)
        (folder / name / "board.toml").write_text(BOARD.format(scenario=f"demo-{name}", encoder=encoder, row=row))
    monkeypatch.setattr(
        registry, "boards", lambda: {each.name: each / "board.toml" for each in sorted(folder.iterdir())}
    )
    monkeypatch.chdir(tmp_path)
    return folder


def test_one_run_of_all_boards_is_published_board_by_board(leaderboards):
    result = clnlu_bench.run("all", jobs=1, quiet=True)
    assert result.folder == leaderboards.parent / "runs/all"
    added = clnlu_bench.submit(result.folder)
    assert sorted((path.parts[1], path.parent.name) for path in added) == [
        ("intents", "freeze"),
        ("intents", "seq"),
        ("slots", "freeze"),
        ("slots", "ft"),
    ]
    assert clnlu_bench.verify(leaderboards) == 4
    assert all(done for _, done in clnlu_bench.run("all", dry_run=True).cells)


@pytest.mark.parametrize(
    ("choices", "cells"),
    [
        ({"strategies": ["seq"]}, ["intents seq"]),
        ({"strategies": ["freeze"]}, ["intents freeze", "slots freeze"]),
        ({"strategies": ["seq", "replay"]}, ["intents seq", "intents replay", "slots replay"]),
        ({"scenarios": ["demo-slots"]}, ["slots freeze", "slots ft"]),
    ],
)
def test_a_choice_applies_to_the_boards_that_have_it(leaderboards, choices, cells):
    planned = clnlu_bench.run("all", dry_run=True, **choices).cells
    assert [f"{cell.id.board} {cell.id.row}" for cell, _ in planned] == cells


def test_a_suite_is_its_boards(leaderboards, monkeypatch):
    monkeypatch.setattr(registry, "suites", lambda: {"tagging": ["slots"]})
    result = clnlu_bench.run("tagging", dry_run=True)
    assert {cell.id.board for cell, _ in result.cells} == {"slots"} and result.folder.name == "tagging"


def test_the_built_in_suites_name_boards():
    assert all(set(boards) <= registry.boards().keys() for boards in registry.suites().values())


def test_a_setting_for_one_row_applies_to_the_boards_that_have_the_row(leaderboards):
    planned = clnlu_bench.run("all", settings={"seq:train.epochs": 3}, dry_run=True).cells
    assert {cell.id.row: cell.setup.train.epochs for cell, _ in planned} == {"freeze": 1, "seq": 3, "ft": 1}


@pytest.mark.parametrize(
    "choices",
    [{"strategies": ["seq", "frieze"]}, {"scenarios": ["demo-slots", "demo-slot"]}, {"settings": {"sec:lr_scale": 1}}],
)
def test_a_name_that_no_board_has_is_refused(leaderboards, choices):
    with pytest.raises(ClnluError, match=r"frieze|demo-slot'|sec"):
        clnlu_bench.run("all", dry_run=True, **choices)
