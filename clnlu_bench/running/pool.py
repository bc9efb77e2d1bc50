"""Worker processes on this machine. Each has an executor of its own, so that one's death spares the rest."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from typing import Any, Self

import loky

from clnlu_bench.errors import ClnluError
from clnlu_bench.running.isolation import RUN_JOB, call, call_in_copy, death, start_worker
from clnlu_bench.running.job import Job
from clnlu_bench.running.machine import Gpu, Share

POLL_SECONDS = 0.1
CAN_FORK = sys.platform == "linux"


def worker_environment(share: Share) -> dict[str, str]:
    return {
        "OMP_NUM_THREADS": str(share.threads),
        "MKL_NUM_THREADS": str(share.threads),
        "OPENBLAS_NUM_THREADS": str(share.threads),
        "TOKENIZERS_PARALLELISM": "false",
        "PYTHONHASHSEED": "0",
        "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15",  # loky would take a loaded model for a leak, and restart
        # By default glibc hands large tensors back to the kernel, and each batch faults them in again.
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
        "MALLOC_MMAP_THRESHOLD_": str(2**30),
        "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    }


class Worker:
    """One process, started on first use and again after it dies."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.executor: Any = None
        self.can_fork = CAN_FORK and not environment["CUDA_VISIBLE_DEVICES"]  # a fork cannot use CUDA
        self.has_trained = self.is_spoilt = False

    def submit(self, function: str, *arguments: Any, apart: bool = False) -> Future[Any]:
        """A call `apart` has a process to itself, so whatever it does to Python's or torch's state ends with it."""
        if self.is_spoilt or (apart and self.has_trained):
            self.stop()
        if self.executor is None:
            self.executor = loky.ProcessPoolExecutor(
                1, initializer=start_worker, initargs=(os.getpid(),), env=self.environment
            )
        self.has_trained |= function == RUN_JOB and not apart
        self.is_spoilt = apart and not self.can_fork
        future: Future[Any] = Future()
        try:
            future = self.executor.submit(call_in_copy if apart and self.can_fork else call, function, *arguments)
        except BrokenExecutor as error:  # it died while it was idle
            future.set_exception(error)
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenExecutor as error:
            self.stop()
            codes = [line for line in str(error).splitlines() if "exit codes" in line]
            raise ClnluError(death(" ".join(codes) or str(error))) from error

    def stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
        self.executor, self.has_trained, self.is_spoilt = None, False, False


class OutOfTime(Exception):
    pass


class Pool:
    """`deadline` is on the monotonic clock."""

    def __init__(self, share: Share, cards: Sequence[Gpu] = (), deadline: float = math.inf) -> None:
        self.deadline = deadline
        visible = [cards[number % len(cards)].id if cards else "" for number in range(share.jobs)]
        self.workers = [Worker(worker_environment(share) | {"CUDA_VISIBLE_DEVICES": each}) for each in visible]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A process takes about a second to let go of a GPU.
        with ThreadPoolExecutor(len(self.workers)) as threads:
            list(threads.map(Worker.stop, self.workers))

    def check_time(self) -> None:
        if time.monotonic() >= self.deadline:
            raise OutOfTime

    def warm_up(self, count: int) -> None:
        """Have workers import their libraries, which takes seconds, before they are needed."""
        for worker in self.workers[:count]:
            worker.submit("clnlu_bench.running.isolation:load_libraries")

    def ask(self, function: str, *arguments: Any, apart: bool = False) -> Any:
        future = self.workers[0].submit(function, *arguments, apart=apart)
        while wait([future], POLL_SECONDS).not_done:
            self.check_time()
        return self.workers[0].result(future)

    def run(self, jobs: Sequence[Job], tick: Callable[[Sequence[Job]], None]) -> Iterator[tuple[Job, str | None]]:
        """Yield each job as it ends, with what went wrong. `tick` is told which jobs are running."""
        waiting, idle = list(jobs), self.workers[::-1]
        running: dict[Future[Any], tuple[Job, Worker]] = {}
        trained: set[str | None] = {None}
        while waiting or running:
            while waiting and idle:
                trained |= {job.base for job, _ in running.values() if job.progress()[0]}
                under_way = {job.base for job, _ in running.values()} - trained
                # A job whose base model another worker is training would only wait for it.
                turn = next((i for i, job in enumerate(waiting) if job.base not in under_way), 0)
                job, worker = waiting.pop(turn), idle.pop()
                running[worker.submit(RUN_JOB, job, apart=job.is_foreign)] = job, worker
            tick([job for job, _ in running.values()])
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                idle.append(worker)
                trained.add(job.base)
                try:
                    failure = worker.result(future)
                except ClnluError as error:
                    failure = str(error)
                worker.is_spoilt |= bool(failure) and job.cells[0].device == "cuda"  # CUDA's errors stick
                yield job, failure
