"""Takes the cells that are not yet done to workers on this machine or on a cluster."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from clnlu_bench import pretrained
from clnlu_bench.boards.cells import Cell
from clnlu_bench.errors import ClnluError
from clnlu_bench.records.schema import Failure
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import machine
from clnlu_bench.running.job import Job, group

DECLARE = "clnlu_bench.running.declaring:declare"


class Outgrown(Exception):
    """A strategy imports more than its cells' keys cover, so they must be planned anew."""


@dataclass(frozen=True)
class Execution:
    """`deadline` is on the monotonic clock."""

    folder: RecordFolder
    jobs: int | None
    executor: str
    quiet: bool
    deadline: float
    may_replan: bool

    def run(self, pending: Sequence[Cell], planned: int) -> list[Failure]:
        from clnlu_bench.running.pool import OutOfTime, Pool
        from clnlu_bench.running.progress import RunProgress
        from clnlu_bench.running.slurm import Cluster

        for source in filter(None, {pretrained.source_of(cell.setup.encoder) for cell in pending}):
            pretrained.locate(source)
        device = pending[0].device
        cluster = Cluster(self.folder, device, self.jobs) if self.executor == "slurm" else None
        cards = machine.gpus() if device == "cuda" and not cluster else []
        share = cluster.share if cluster else machine.divide(planned, self.jobs, cards)
        failures = []
        with suppress(OutOfTime), Pool(share, cards, self.deadline) as pool:
            pool.warm_up(len(pending))
            declared = pool.ask(DECLARE, pending, apart=not all(cell.strategy.is_built_in for cell in pending))
            self._check_keys(pending)
            work = group(list(zip(pending, declared, strict=True)), self.folder, share)
            if self.deadline < float("inf"):
                work.sort(key=lambda job: job.cells[0].id.seed)
            with RunProgress(work, self.quiet) as progress:

                def tick(running: Sequence[Job]) -> None:
                    pool.check_time()
                    progress.tick(running)

                for job, error in (cluster or pool).run(work, tick):
                    self._check_keys(job.cells if error else ())
                    progress.end(job, error)
                    failures += [self._failure(cell, error) for cell in job.cells] if error else []
        return failures

    def _check_keys(self, cells: Iterable[Cell]) -> None:
        if self.may_replan and any(source.is_outgrown() for source in {cell.strategy for cell in cells}):
            raise Outgrown

    def _failure(self, cell: Cell, error: str) -> Failure:
        failure = Failure(**cell.id.model_dump(), device=cell.device, error=error)
        with suppress(ClnluError):  # the cause may be a full disk, and has been shown
            self.folder.save_failure(failure)
        return failure
