import os
import shutil
import subprocess

import pytest
import submitit
from cells import jobs_for, outcome, records_of, strategy_file

import clnlu_bench
from clnlu_bench import ClnluError
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running.slurm import Cluster

# Waits in the third step until the file `go` appears, and notes each step that it starts.
WAITS = """
def before_training_exp(self, learner, **_):
    with (HERE / "started").open("a") as log:
        log.write(str(learner.steps_done))
    while learner.steps_done == 2 and not (HERE / "go").exists():
        time.sleep(0.1)
"""


def test_without_slurm_the_message_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ClnluError, match="`srun` is not on the PATH"):
        clnlu_bench.run("demo", executor="slurm", out=tmp_path)


def test_jobs_that_share_a_base_model_are_submitted_after_the_first(tmp_path, monkeypatch):
    """submitit's debug executor stands in for the cluster."""
    arrays = []

    class Executor(submitit.DebugExecutor):
        def __init__(self, folder, **_):
            super().__init__(folder)

        def update_parameters(self, **_):
            pass

        def map_array(self, task, jobs):
            arrays.append(([job.cells[0].id.row for job in jobs], len(RecordFolder(tmp_path).records())))
            handles = super().map_array(task, jobs)
            for handle in handles:
                handle.wait()
                handle.paths.result_pickle.touch()
            return handles

    monkeypatch.setattr(submitit, "SlurmExecutor", Executor)
    jobs = jobs_for(tmp_path, "finetune", "replay", "mell", "freeze", scenario="demo-intents")
    ended = list(Cluster(RecordFolder(tmp_path), "cpu", None).run(jobs, lambda _: None))
    assert [problem for _, problem in ended] == [None] * 4
    assert arrays == [(["row1", "row2"], 0), (["row0", "row3"], 2)]


needs_cluster = pytest.mark.skipif(
    not (os.environ.get("SLURM_CONF") and shutil.which("sbatch")),
    reason="needs a Slurm cluster of its own: see tests/support/one_node_slurm.sh",
)


@needs_cluster
def test_a_job_that_is_killed_is_reported(tmp_path):
    path = strategy_file(tmp_path, "def fit(self, learner):\n    import os; os.kill(os.getpid(), 9)")
    result = clnlu_bench.run(
        "demo", scenarios=["demo-slots"], strategies=[str(path), "ft"], seeds=[0], executor="slurm", out=tmp_path
    )
    assert [record.row for record in result.records] == ["ft"]
    assert ["killed" in failure.error for failure in result.failures] == [True]


@needs_cluster
def test_a_preempted_job_resumes_on_a_real_cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("CLNLU_CHECKPOINT_SECONDS", "0")
    path = strategy_file(tmp_path, WAITS, preamble="import pathlib; HERE = pathlib.Path(__file__).parent")
    started, go = tmp_path / "started", tmp_path / "go"

    requeued = []

    def preempt_once(_running):
        steps = started.read_text() if started.exists() else ""
        if steps == "012" and not requeued:
            requeued.extend(path.name.split("_")[0] for path in tmp_path.glob("cluster/**/*_submitted.pkl"))
            subprocess.run(["scontrol", "requeue", str(min(map(int, requeued)))], check=True)
        elif len(steps) > 3:
            go.touch()

    jobs = jobs_for(tmp_path / "cluster", path, "replay", "freeze")
    ended = list(Cluster(jobs[0].folder, "cpu", None).run(jobs, preempt_once))
    assert [problem for _, problem in ended] == [None] * 3
    assert started.read_text() == "0122"
    local = records_of(tmp_path / "local", path, "replay", "freeze")
    assert list(map(outcome, jobs[0].folder.records())) == list(map(outcome, local))
