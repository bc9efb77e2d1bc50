import pytest

from clnlu_bench.authoring.applying import apply_settings
from clnlu_bench.boards.board import Board

KEPT = {"kept": 5, "train.clip": 2}
ROWS = [
    ("[rows.a]\nsettings.hold = 1\nsettings.train.epochs = 3\nsettings.kept = 5\nsettings.train.clip = 2", KEPT),
    ("[rows.a]\nsettings = { kept = 5, train = { epochs = 3, clip = 2 } }", KEPT),
    ('[rows.a.settings]\nkept = 5\n"train.epochs" = 3\n"train.clip" = 2', KEPT),
    ("[rows.a.settings]\nkept = 5\n[rows.a.settings.train]\nclip = 2", KEPT),
    ("[rows]\na = { settings.kept = 5, settings.train.clip = 2 }", KEPT),
    ('[rows]\na = { strategy = "x" }', {}),
    ('[rows]\na.strategy = "x"', {}),
    ("[rows.a]", {}),
]
SHARED = ["", "settings.train.lr = 1", "settings = { train.lr = 1 }", "[settings]\ntrain = { lr = 1 }"]


@pytest.mark.parametrize(("row", "kept"), ROWS)
@pytest.mark.parametrize("shared", SHARED)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_settings_take_effect_however_the_board_is_spelt(tmp_path, row, kept, shared, start, newline):
    text = f'{start}scenarios = ["x"]  # für später\n{shared}\n{row}\n\n[rows.b]\n[rows.c]'
    (path := tmp_path / "board.toml").write_text(text, encoding="utf-8", newline=newline)
    best, base = {"hold": 0.5, "train.epochs": 7, "train.lr": 1e-5}, {"train.lr": 0.1, "run.score_every": 2}
    apply_settings(path, base, {"a": best, "c": best})
    board = Board.load(path)
    assert board.settings == base
    assert [each.settings for each in board.rows.values()] == [best | kept, {}, best]
    assert "# für später" in path.read_text(encoding="utf-8")
