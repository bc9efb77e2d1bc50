"""Shows how far a run is: a live bar on a terminal, and plain lines in a log file."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from clnlu_bench.running.job import Job

LOG_SECONDS = 30


class RunProgress:
    def __init__(self, jobs: Sequence[Job], quiet: bool) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.bars = Progress(
            BarColumn(20),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
            console=self.console,
            transient=True,
        )
        self.overall = self.bars.add_task("", total=1)
        self.job_bars = {id(job): self.bars.add_task(str(job), total=1, visible=False) for job in jobs}
        self.total, self.ended = len(jobs), 0
        self.started = self.logged = time.monotonic()
        work = sum(job.seconds for job in jobs)
        self.weights = {id(job): job.seconds / work for job in jobs}
        self.shares: dict[int, float] = {}
        self.done = self.expected_seconds = 0.0

    def __enter__(self) -> Self:
        if self.console.is_terminal:
            self.bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.console.is_terminal:
            self.bars.stop()

    def _done(self) -> float:
        return sum(self.weights[job] * share for job, share in self.shares.items())

    def _standing(self) -> str:
        elapsed, done = time.monotonic() - self.started, self._done()
        # Work is reported an epoch at a time, so the pace is known only at the moment of a report.
        if done != self.done:
            self.done, self.expected_seconds = done, elapsed / done
        remaining = max(0, self.expected_seconds - elapsed)
        left = f"about {_clock(remaining)} left" if done else "estimating the time left"
        return f"{self.ended}/{self.total} done, {_clock(elapsed)} elapsed, {left}"

    def tick(self, running: Sequence[Job]) -> None:
        for job in running:
            share = self.shares[id(job)] = max(job.progress()[1], self.shares.get(id(job), 0))
            self.bars.update(self.job_bars[id(job)], completed=share, visible=True)
        self.bars.update(self.overall, completed=self._done(), description=self._standing())
        if not self.console.is_terminal and time.monotonic() - self.logged > LOG_SECONDS:
            self._log("running " + ", ".join(f"{job} ({self.shares[id(job)]:.0%})" for job in running[:4]))

    def end(self, job: Job, failure: str | None) -> None:
        self.ended += 1
        self.shares[id(job)] = 1
        self.bars.update(self.job_bars[id(job)], visible=False)
        if failure or not self.console.is_terminal:
            self._log(f"FAILED {job}: {failure}" if failure else f"finished {job}")

    def _log(self, event: str) -> None:
        self.logged = time.monotonic()
        self.console.print(f"[{self._standing()}] {event}")


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
