from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from clnlu_bench import ClnluError, export, registry, write_own_board
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.cli.main import app


def frame(text="hello"):
    rows = [(f"{text}{n}", "ab"[n % 2], pd.Timestamp(2024, 1 + n % 3, 5)) for n in range(60)]
    return pd.DataFrame(rows, columns=["text", "intent", "date"])


def cells(path):
    return {cell.id.row: cell for cell in plan(Board.load(path), Choices())}


@pytest.mark.parametrize(
    ("demo", "options", "kind"),
    [("slots", {}, "slots"), ("intents", {"task_known": True}, "tasks"), ("classes", {}, "classes")],
)
def test_rows_and_settings_come_from_a_built_in_board(tmp_path, demo, options, kind):
    data = export(f"demo-{demo}", tmp_path / "data.jsonl")
    path = write_own_board(data, tmp_path / "run", stream_by="experience", **options)
    about = registry.about()["own_data"][kind]
    board, model = Board.load(path), Board.load(about["board"])
    assert board.rows == {name: model.rows[name] for name in about["rows"]}
    model.settings.pop("run.decoding", None)  # only the paper's boards decode greedily
    model.settings.pop("scenario.test_splits", None)
    assert board.settings.items() >= model.settings.items() and "run.decoding" not in board.settings
    assert cells(path)["joint"].stream.kind == kind


def test_a_frame_is_saved_beside_its_board_and_moves_with_it(tmp_path):
    write_own_board(frame(), tmp_path / "here", stream_by="month")
    stream = cells((tmp_path / "here").rename(tmp_path / "there"))["joint"].stream
    assert [experience.name for experience in stream.experiences] == ["2024-01", "2024-02", "2024-03"]


def test_choices_are_written_into_the_board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text("")
    settings = {"mine:train.epochs": 2, "train.epochs": 1, "scenario.base": 2}
    options = {"strategies": ["freeze", "mine.py"], "seeds": [7], "settings": settings, "task_known": True}
    path = write_own_board(frame(), stream_by="month", **options).absolute()
    monkeypatch.chdir(path.parent)
    found = {row: (cell.id.seed, cell.setup.train.epochs, cell.stream.base) for row, cell in cells(path).items()}
    assert found == {"freeze": (7, 1, 2), "mine": (7, 2, 2)}
    with pytest.raises(ClnluError, match="Did you mean 'replay'"):
        write_own_board(frame(), stream_by="month", strategies=["repaly"])


def test_another_board_is_kept_and_named(tmp_path, caplog):
    first = write_own_board(frame(), tmp_path, stream_by="month").read_text()
    for _ in range(2):
        write_own_board(frame("other"), tmp_path, stream_by="month")
    assert [path.read_text() for path in tmp_path.glob("board.*.toml")] == [first]
    assert "board.1.toml" in caplog.text
    assert cells(tmp_path / "board.1.toml")["joint"].stream.experiences[0].train[0].text.startswith("hello")


def test_chinese_text_gets_a_chinese_encoder(tmp_path):
    board = Board.load(write_own_board(frame("明天的天气"), tmp_path, stream_by="month"))
    assert board.settings["encoder.name"] == Board.load("massive-zh").settings["encoder.name"]


def test_problems_and_skipped_rows_are_announced(tmp_path, caplog):
    data = pd.concat([frame(), frame()[:2], frame()[:1].assign(intent=None)])
    write_own_board(data, tmp_path, stream_by="month", skip_unusable=True)
    assert "Left out 1 unusable" in caplog.text
    assert "repeats: 2" in caplog.text


def test_the_command_plans_the_run(tmp_path):
    frame().to_csv(tmp_path / "a.csv")
    own = ["--data", str(tmp_path / "a.csv"), "--stream-by", "month", "--task-known", "--base", "2"]
    common = ["--out", str(tmp_path), "--dry-run", "--device", "cpu"]
    first = CliRunner().invoke(app, ["run", *own, "--seeds", "4", "--strategy", "seq", *common])
    again = CliRunner().invoke(app, ["run", str(tmp_path / "board.toml"), *common])
    assert "own-data / seq / seed 4" in first.stdout
    assert again.stdout == first.stdout
    assert CliRunner().invoke(app, ["run", "demo", *own]).exit_code == 2


def test_frames_need_both_labels(tmp_path):
    path = write_own_board(
        export("demo-frames", tmp_path / "a.jsonl"), tmp_path, stream_by="experience", learn="frames"
    )
    assert {cell.stream.kind for cell in cells(path).values()} == {"frames"}
    with pytest.raises(ClnluError, match=r"has no slots.*--learn intents"):
        write_own_board(frame(), tmp_path, stream_by="month", learn="frames")
    tagged = [{"tokens": ["to", f"oslo{n}"], "tags": ["O", "B-city"], "month": n % 2} for n in range(20)]
    with pytest.raises(ClnluError, match="has no intents"):
        write_own_board(tagged, tmp_path, stream_by="month", learn="frames")


def test_other_languages_get_a_multilingual_encoder_unless_one_is_named(tmp_path, caplog):
    german = frame("wie wird das Wetter morgen früh in der Stadt")
    with caplog.at_level("INFO"):
        board = Board.load(write_own_board(german, tmp_path, stream_by="month", settings={"scenario.shots": 2}))
    assert "multilingual" in board.settings["encoder.name"] and "The text is not English" in caplog.text
    assert board.settings["scenario.shots"] == 2
    named = write_own_board(german, tmp_path, stream_by="month", settings={"encoder.name": "textcnn"})
    assert Board.load(named).settings["encoder.name"] == "textcnn"
