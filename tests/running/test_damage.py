"""Nothing finished is lost, and nothing damaged is trusted."""

import errno
import io
import os

import pytest
import torch
from cells import jobs_for, outcome, records_of, run_jobs, strategy_file

import clnlu_bench
from clnlu_bench import ClnluError, cache
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import checkpoint, worker


def truncate(path):
    path.write_bytes(path.read_bytes()[:-40])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 64
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit])
def test_a_damaged_stage_is_computed_again(tmp_path, empty_cache, caplog, damage):
    (first,) = records_of(tmp_path / "a", "finetune")
    (stage,) = empty_cache.rglob("*.stage")
    damage(stage)
    assert outcome(records_of(tmp_path / "b", "finetune")[0]) == outcome(first)
    assert f"{stage} is damaged" in caplog.text


def test_a_damaged_checkpoint_is_not_resumed_from(tmp_path, monkeypatch, caplog):
    (unbroken,) = records_of(tmp_path / "a", "replay")
    (job,) = jobs_for(tmp_path / "b", "replay")
    with monkeypatch.context() as patch:
        patch.setattr(cache, "CHECKPOINT_SECONDS", 0)
        patch.setattr(worker, "make_record", None)
        assert worker.run_job(job) is not None
    truncate(job.work_file("checkpoint"))
    assert outcome(run_jobs([job])[0]) == outcome(unbroken)
    assert "checkpoint is damaged" in caplog.text


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_another_users_checkpoint_is_not_unpickled(tmp_path, monkeypatch):
    (job,) = jobs_for(tmp_path, "finetune")
    path, sprung = job.work_file("checkpoint"), tmp_path / "sprung"
    conditions = list(job.keys), worker.hardware_for(job.cells[0], job.share), job.cells[0].setup
    with monkeypatch.context() as patch:
        patch.setenv("CLNLU_STATE", str(tmp_path / "theirs"))
        checkpoint.write(path, conditions, checkpoint.pickled(Trap(sprung)))
        torch.load(io.BytesIO(checkpoint.read(path, conditions)), weights_only=False)
        sprung.rmdir()  # it does spring for its writer
    run_jobs([job])
    assert not sprung.exists()
    assert (tmp_path / "theirs" / "checkpoint.key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("held", ["threading.Lock()", "(i for i in range(3))", "open(__file__ + '.log', 'w')"])
def test_what_cannot_be_pickled_costs_only_the_checkpoints(tmp_path, monkeypatch, caplog, held):
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    body = f"def after_training_exp(self, learner, **_):\n    self.held = {held}"
    plain, holder = records_of(tmp_path, "finetune", strategy_file(tmp_path, body, preamble="import threading"))
    assert holder.slices == plain.slices
    assert caplog.text.count("without checkpoints: `self.held` cannot be pickled") == 1


def test_a_cell_with_state_in_its_class_is_not_resumed_without_it(tmp_path, monkeypatch):
    body = """
    steps = []
    def before_training_exp(self, learner, **_):
        self.steps.append(1)
    def extras(self, learner):
        return {"steps": len(self.steps)}
    """
    (job,) = jobs_for(tmp_path, strategy_file(tmp_path, body))
    with monkeypatch.context() as patch:
        patch.setattr(cache, "CHECKPOINT_SECONDS", 0)
        patch.setattr(worker, "make_record", None)
        assert worker.run_job(job) is not None
    assert [step.extras["steps"] for step in run_jobs([job])[0].steps] == [1, 2, 3]


def test_a_damaged_record_is_run_again(tmp_path):
    (first,) = records_of(tmp_path, "finetune")
    truncate(*tmp_path.glob("records/**/*.json"))
    assert outcome(records_of(tmp_path, "finetune")[0]) == outcome(first)


def test_a_full_disk_is_named_and_spares_what_is_finished(tmp_path, monkeypatch):
    (first,) = records_of(tmp_path, "finetune")

    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(ClnluError, match=r"Cannot write .*No space left on device"):
        records_of(tmp_path, "replay")
    assert RecordFolder(tmp_path).records() == [first]
    assert not list(tmp_path.rglob("*.partial"))


def test_a_record_that_other_settings_replace_can_be_had_back(tmp_path):
    (first,) = records_of(tmp_path, "finetune")
    (second,) = records_of(tmp_path, "finetune", settings={"train.epochs": 1})
    assert RecordFolder(tmp_path).records() == [second]
    assert records_of(tmp_path, "finetune") == [first]  # times included, so it was not run again


def test_a_non_finite_loss_is_a_clear_error(tmp_path):
    path = strategy_file(tmp_path, "def before_backward(self, learner, **_):\n    learner.loss *= torch.inf")
    with pytest.raises(ClnluError, match="The loss became nan by epoch 1"):
        records_of(tmp_path, path)


def test_a_strategys_own_bug_is_given_its_line(tmp_path):
    with pytest.raises(ClnluError, match=r"ZeroDivisionError.*\(mine.py, line 6\)"):
        records_of(tmp_path, strategy_file(tmp_path, "def fit(self, learner):\n    1 / 0"))


def test_the_cache_drops_the_least_recently_used_and_clears(empty_cache):
    for age, name in enumerate(["new", "middle", "old"]):
        cache.write_sealed(path := cache.stage_folder() / f"{name}.stage", bytes(1000 - cache.SEAL_BYTES))
        os.utime(path, (1e9 - age, 1e9 - age))
    cache.trim(2500)
    assert {path.stem for path in cache.stage_folder().iterdir()} == {"new", "middle"}
    assert clnlu_bench.cache_info()["bytes"] == 2000
    clnlu_bench.clear_cache()
    assert clnlu_bench.cache_info()["stages"] == 0
