"""Runs jobs on a Slurm cluster, through submitit. The run's folder and the cache must be shared by its nodes."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from clnlu_bench.errors import ClnluError
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running.isolation import RUN_JOB, call
from clnlu_bench.running.job import Job
from clnlu_bench.running.machine import Share
from clnlu_bench.running.pool import worker_environment

POLL_SECONDS, SQUEUE_SECONDS = 1, 10
SQUEUE = ["squeue", "--me", "--noheader", "--array", "--format=%i"]
# A shared file system may show a result some time after its job has left the queue.
RESULT_LAG_SECONDS = 25
# sbatch reads its own SBATCH_* variables, such as SBATCH_PARTITION, and lets them override these.
MINUTES, MEMORY = 240, "4G"
DEFAULT_JOBS, MOST_REQUEUES = 64, 20


class Task:
    """What a node runs. submitit requeues it after a pre-emption, and the job's checkpoint does the rest."""

    is_requeued = False

    def __call__(self, job: Job) -> str | None:
        failure: str | None = call(RUN_JOB, job)
        if self.is_requeued:  # the exit that the job took for a failure was submitit's
            sys.exit(-1)
        return failure

    def checkpoint(self, job: Job) -> Any:
        from submitit.helpers import DelayedSubmission

        self.is_requeued = True
        return DelayedSubmission(Task(), job)


class Queue:
    """Which jobs are still there. submitit asks `sacct`, which never answers on a cluster without accounting."""

    def __init__(self) -> None:
        self.asked = time.monotonic()
        self.listed: dict[str, float] = {}

    def refresh(self) -> None:
        if time.monotonic() - self.asked >= SQUEUE_SECONDS:
            answer = subprocess.run(SQUEUE, capture_output=True, text=True)
            self.asked = time.monotonic()
            # A controller that does not answer has not said that any job is gone.
            self.listed |= dict.fromkeys(self.listed if answer.returncode else answer.stdout.split(), self.asked)

    def has_ended(self, handle: Any) -> bool:
        absent = self.asked - self.listed.setdefault(handle.job_id, self.asked)
        return bool(handle.paths.result_pickle.exists()) or absent > RESULT_LAG_SECONDS


class Cluster:
    def __init__(self, folder: RecordFolder, device: str, jobs: int | None) -> None:
        try:
            import submitit
        except ImportError as error:
            raise ClnluError('--executor slurm needs submitit: install the extra, pip install ".[slurm]".') from error
        # submitit unpickles the results that it finds, so it gets a folder that nobody else has written in.
        (work := folder.root / ".work" / "slurm").mkdir(parents=True, exist_ok=True)
        try:
            self.executor = submitit.SlurmExecutor(tempfile.mkdtemp(dir=work), max_num_timeout=MOST_REQUEUES)
        except RuntimeError as error:
            raise ClnluError("--executor slurm needs Slurm's commands, but `srun` is not on the PATH.") from error
        # A cell has its allocation to itself, however many others the cluster runs.
        self.share = Share(jobs=1, threads=int(os.environ.get("CLNLU_SLURM_CPUS", "1")))
        self.executor.update_parameters(
            job_name="clnlu",
            time=MINUTES,
            mem=MEMORY,
            cpus_per_task=self.share.threads,
            array_parallelism=jobs or DEFAULT_JOBS,
            setup=[f"export {name}={shlex.quote(value)}" for name, value in worker_environment(self.share).items()],
            **({"gres": "gpu:1"} if device == "cuda" else {}),
        )

    def run(self, jobs: Sequence[Job], tick: Callable[[Sequence[Job]], None]) -> Iterator[tuple[Job, str | None]]:
        """Like `Pool.run`. The first array trains each base model; the jobs that share one follow it."""
        leaders: dict[object, Job] = {}
        followers = [job for job in jobs if leaders.setdefault(job.base or id(job), job) is not job]
        submitted = self._submit(list(leaders.values()))
        queue = Queue()
        try:
            while submitted or followers:
                training = {job.base for job, _ in submitted if not job.progress()[0]}
                submitted += self._submit([job for job in followers if job.base not in training])
                followers = [job for job in followers if job.base in training]
                tick([job for job, _ in submitted if job.work_file("progress").exists()])
                time.sleep(POLL_SECONDS)
                queue.refresh()
                outcomes = [(job, handle, queue.has_ended(handle)) for job, handle in submitted]
                submitted = [(job, handle) for job, handle, ended in outcomes if not ended]
                yield from ((job, _failure_of(handle)) for job, handle, ended in outcomes if ended)
        finally:
            for _, handle in submitted:
                handle.cancel(check=False)

    def _submit(self, jobs: list[Job]) -> list[tuple[Job, Any]]:
        from submitit.core.utils import FailedJobError

        try:
            return list(zip(jobs, self.executor.map_array(Task(), jobs), strict=True)) if jobs else []
        except FailedJobError as error:
            raise ClnluError(f"Slurm refused the jobs: {error}") from error


def _failure_of(handle: Any) -> str | None:
    from submitit.core.utils import UncompletedJobError

    with suppress(UncompletedJobError):
        if handle.paths.result_pickle.exists():
            failure: str | None = handle.result()
            return failure
    return f"Slurm job {handle.job_id} was cancelled, killed or crashed. Its log is {handle.paths.stderr}."
