"""A short visit to a machine with no network: `fetch --to`, and `run --time-limit`."""

import shutil

import pytest
import safetensors.numpy
from cells import TINY, strategy_file

import clnlu_bench
from clnlu_bench import ClnluError, pretrained
from clnlu_bench.boards.board import Board, Row


@pytest.mark.parametrize("pin", ["", "@abc"])
def test_a_halved_copy_of_an_encoder_is_found_offline_and_says_what_it_is(tmp_path, monkeypatch, tiny_bert, pin):
    cached = tmp_path / "hub/models--some--bert"
    shutil.copytree(tiny_bert, cached / "snapshots/abc")
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    board = tmp_path / "board.toml"
    board.write_text(f'scenarios = ["demo-intents"]\nsettings.encoder.name = "some/bert{pin}"\nrows.freeze = {{}}')
    clnlu_bench.fetch(board, to=tmp_path / "pack", half=True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "pack/hub"))
    found = pretrained.on_disk(f"some/bert{pin}")
    assert found.revision == "abc-float16"
    assert {str(each.dtype) for each in safetensors.numpy.load_file(found.path / "model.safetensors").values()} == {
        "float16"
    }
    with pytest.raises(ClnluError, match="--to"):
        clnlu_bench.fetch(board, half=True)


def test_a_time_limit_finishes_whole_seeds_first_and_keeps_them(tmp_path, monkeypatch):
    """The limit is made to pass when the second seed starts, so no real time is measured."""
    from clnlu_bench.running.pool import OutOfTime, Pool

    started = tmp_path / "second seed"
    body = f"def fit(self, learner):\n    if learner.setup.seed:\n        open({str(started)!r}, 'w'); time.sleep(600)"
    rows = {name: Row(strategy=str(strategy_file(tmp_path, body, name))) for name in ("one", "two")}
    settings = TINY | {"encoder.name": "attrnn"}
    board = Board(name="tiny", folder=tmp_path, scenarios=["demo-slots"], seeds=[0, 1], settings=settings, rows=rows)

    def check_time(_):
        if started.exists():
            raise OutOfTime

    monkeypatch.setattr(Pool, "check_time", check_time)
    result = clnlu_bench.run(board, out=tmp_path / "run", device="cpu", jobs=1, quiet=True, time_limit=3600)
    assert [(each.row, each.seed) for each in result.records] == [("one", 0), ("two", 0)] and not result.failures


def test_a_limit_that_has_passed_trains_nothing(tmp_path):
    result = clnlu_bench.run("demo", out=tmp_path, device="cpu", quiet=True, time_limit=0.01)
    assert result.cells and not result.records and not result.failures
