"""Worker processes on this machine. Each has an executor of its own, so that one's death spares the rest."""

import gc
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from pkgutil import resolve_name
from typing import Any, Self

import loky

from clnlu_bench.errors import ClnluError
from clnlu_bench.running.job import Job
from clnlu_bench.running.machine import Gpu, Share

RUN_JOB = "clnlu_bench.running.worker:run_job"
POLL_SECONDS = 0.1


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


def call(function: str, *arguments: Any) -> Any:
    """Call by name, so that only the worker imports torch."""
    if "torch" not in sys.modules:
        load_libraries()
    return resolve_name(function)(*arguments)


def load_libraries() -> None:
    """Imports make a million objects that live for good, so the garbage collector is kept off them."""
    gc.disable()
    resolve_name(RUN_JOB)
    gc.freeze()
    gc.enable()


def _start_worker(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=leave_with_parent, daemon=True).start()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a strategy's prints must not mix with the results


def _death(error: BrokenExecutor) -> str:
    if "SIGKILL" in str(error):
        return "The worker was killed (SIGKILL), most likely for lack of memory. Run again with fewer --jobs."
    codes = [line for line in str(error).splitlines() if "exit codes" in line]
    return f"The worker crashed. {' '.join(codes) or error}"


class Worker:
    """One process, started on first use and again after it dies."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment = environment
        self.executor: Any = None

    def submit(self, function: str, *arguments: Any) -> Future[Any]:
        if self.executor is None:
            self.executor = loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=self.environment
            )
        future: Future[Any] = Future()
        try:
            future = self.executor.submit(call, function, *arguments)
        except BrokenExecutor as error:  # it died while it was idle
            future.set_exception(error)
        return future

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except BrokenExecutor as error:
            self.stop()
            raise ClnluError(_death(error)) from error

    def stop(self) -> None:
        if self.executor is not None:
            self.executor.shutdown(kill_workers=True)
            self.executor = None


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
            worker.submit("clnlu_bench.running.pool:load_libraries")

    def ask(self, function: str, *arguments: Any) -> Any:
        future = self.workers[0].submit(function, *arguments)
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
                running[worker.submit(RUN_JOB, job)] = job, worker
            tick([job for job, _ in running.values()])
            for future in wait(running, POLL_SECONDS, FIRST_COMPLETED).done:
                job, worker = running.pop(future)
                idle.append(worker)
                trained.add(job.base)
                try:
                    problem = worker.result(future)
                except ClnluError as error:
                    problem = str(error)
                yield job, problem
