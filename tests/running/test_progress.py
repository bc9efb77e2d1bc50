import re
from types import SimpleNamespace

import pytest
from cells import jobs_for
from fake_records import fake_record, fake_scenario, saved

from clnlu_bench import registry
from clnlu_bench.boards.board import Board
from clnlu_bench.boards.cells import Choices, plan
from clnlu_bench.boards.costs import core_seconds
from clnlu_bench.running import progress


def test_the_time_left_counts_down_between_epochs(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    ten_epochs_of_two_minutes = SimpleNamespace(seconds=5, progress=lambda: (0, now // 120 / 10))
    with progress.RunProgress([ten_epochs_of_two_minutes], quiet=False) as shown:
        while now < 300:
            now += 60
            shown.tick([ten_epochs_of_two_minutes])
    assert re.findall(r"about (\S+) left", capsys.readouterr().err) == ["0:18:00", "0:17:00", "0:16:00", "0:15:00"]


def test_a_long_first_job_does_not_stand_for_the_short_ones(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    long, *short = (SimpleNamespace(seconds=seconds) for seconds in (50, *[1] * 10))
    with progress.RunProgress([long, *short], quiet=False) as shown:
        now = 100  # this machine takes twice as long as expected
        shown.end(long, None)
    assert "about 0:00:20 left" in capsys.readouterr().err


def test_the_cost_of_a_run_counts_a_shared_base_once(tmp_path, monkeypatch):
    (tmp_path / "board.toml").write_text('name = "fake"\nscenarios = ["fake-slots"]\nrows = {freeze = {}, ncm = {}}')
    monkeypatch.setattr(registry, "boards", lambda: {"fake": tmp_path / "board.toml"})
    monkeypatch.setattr(registry, "scenarios", lambda: {"fake-slots": fake_scenario("slots")})
    record = fake_record("freeze")
    saved(tmp_path, [record])
    base, *updates = (step.train_seconds for step in record.steps)
    cells = plan(Board.load("fake"), Choices(seeds=[0, 1]))
    assert core_seconds(cells) == pytest.approx(2 * base + 4 * sum(updates))
    assert core_seconds(plan(Board.load("fake"), Choices(settings={"train.epochs": 1}))) is None


def test_a_run_expects_to_train_one_base_for_a_seed(tmp_path):
    jobs = jobs_for(tmp_path, "finetune", "ncm", "accrue")
    assert [job.cost.base > 0 for job in jobs] == [True, False, False]
