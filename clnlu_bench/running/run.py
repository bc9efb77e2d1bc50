"""Runs a board."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clnlu_bench import pretrained, registry
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import file_name, write_text
from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import machine
from clnlu_bench.running.board import Board, flatten, unswept
from clnlu_bench.running.job import Job, finished, group
from clnlu_bench.running.plan import Cell, Choices, plan
from clnlu_bench.streams.stream import Split

DECLARE = "clnlu_bench.running.loading:declare"


@dataclass(frozen=True)
class RunResult:
    """`cells` pairs each planned cell with whether it was already done. `tables` is Markdown."""

    folder: Path
    cells: Sequence[tuple[Cell, bool]]
    records: Sequence[Record] = ()
    failures: Sequence[Failure] = ()
    tables: str = ""


def load_boards(board: str | Path | Board) -> list[Board]:
    if isinstance(board, Board):
        return [board]
    return [Board.load(name) for name in _suite(board) or [board]]


def _suite(board: str | Path | Board) -> list[str]:
    """The boards of the suite of that name, unless a user's own board has it."""
    is_name = isinstance(board, str) and (board == "all" or not Path(board, "board.toml").is_file())
    return registry.suites().get(str(board), []) if is_name else []


def run(
    board: str | Path | Board,
    *,
    scenarios: Sequence[str] = (),
    strategies: Sequence[str] = (),
    seeds: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    device: str = "auto",
    jobs: int | None = None,
    executor: str = "local",
    split: Split = "test",
    keep_model: bool = False,
    dry_run: bool = False,
    quiet: bool = False,
    time_limit: float | None = None,
) -> RunResult:
    """Run the cells of a board or suite that are not yet done in `out`. A cell that fails does not stop the others.

    With a `time_limit` in seconds, whole seeds come first, and what is unfinished by then is left for the next run.
    """
    started = time.monotonic()
    if time_limit is not None and not time_limit > 0:
        raise ClnluError("The time limit must be more than 0 seconds.")
    if executor not in ("local", "slurm") or split not in ("test", "dev") or (jobs is not None and jobs < 1):
        raise ClnluError("The executor must be local or slurm, the split test or dev, and jobs at least 1.")
    boards = load_boards(board)
    folder = RecordFolder(
        Path(out or Path("runs", file_name(str(board) if _suite(board) else boards[0].name))).absolute()
    )
    # A cluster's GPUs cannot be seen from where its jobs are submitted.
    device = "cuda" if (executor, device) == ("slurm", "cuda") else machine.choose_device(device)
    choices = Choices(scenarios, strategies, seeds, flatten(settings or {}), split, device, keep_model)
    cells = _plan_all(boards, choices) if len(boards) > 1 else plan(boards[0], choices)
    if not cells:
        raise ClnluError("No board has such scenarios and rows.")
    earlier = [finished(cell, cell.key(), folder) for cell in cells]
    result = RunResult(folder.root, [(cell, done is not None) for cell, done in zip(cells, earlier, strict=True)])
    pending = [cell for cell, done in result.cells if not done]
    if dry_run:
        _check_strategy_settings(pending)
        return result
    for record in filter(None, earlier):
        if not folder.is_current(record):
            folder.save(record)
    deadline = started + time_limit - _closing_seconds(len(cells)) if time_limit else math.inf
    failures = _execute(pending, len(cells), folder, jobs, executor, quiet, deadline) if pending else []
    now = (done or finished(cell, cell.key(), folder) for cell, done in zip(cells, earlier, strict=True))
    records = list(filter(None, now))
    return replace(result, records=records, failures=failures, tables=_save_tables(folder, records, failures))


def _plan_all(boards: Sequence[Board], choices: Choices) -> list[Cell]:
    """A scenario, row or row's setting goes to the boards that have it. A row that none has is added to each."""
    all_scenarios = {name for board in boards for name in board.scenarios}
    for name in choices.scenarios:
        if name not in all_scenarios:
            raise unknown("scenario of a board", name, all_scenarios)
    all_rows = {name for board in boards for name in board.rows}
    cells = []
    for board in boards:
        foreign = all_rows - board.rows.keys()
        scenarios = [name for name in choices.scenarios if name in board.scenarios]
        rows = [name for name in choices.strategies if unswept(name) not in foreign]
        settings = {k: v for k, v in choices.settings.items() if unswept(k.rpartition(":")[0]) not in foreign}
        if (scenarios or not choices.scenarios) and (rows or not choices.strategies):
            cells += plan(board, replace(choices, scenarios=scenarios, strategies=rows, settings=settings))
    return cells


def _check_strategy_settings(cells: Sequence[Cell]) -> None:
    """Only an import can judge a strategy's own settings, so a dry run pays for one only if any were given."""
    if doubtful := [cell for cell in cells if cell.overrides.keys() & cell.strategy_settings.keys()]:
        from clnlu_bench.running.pool import Pool

        with Pool(machine.Share(1, 1)) as pool:
            pool.ask(DECLARE, doubtful)


def _closing_seconds(cells: int) -> float:
    """Enough to stop the workers, read the records and make the tables."""
    return 4 + cells / 100


def _execute(
    pending: Sequence[Cell],
    planned: int,
    folder: RecordFolder,
    jobs: int | None,
    executor: str,
    quiet: bool,
    deadline: float,
) -> list[Failure]:
    from clnlu_bench.running.pool import OutOfTime, Pool
    from clnlu_bench.running.progress import RunProgress
    from clnlu_bench.running.slurm import Cluster

    for source in {pretrained.source_of(cell.setup.encoder) for cell in pending}:
        if source:
            pretrained.locate(source)
    device = pending[0].device
    cluster = Cluster(folder, device, jobs) if executor == "slurm" else None
    cards = machine.gpus() if device == "cuda" and not cluster else []
    share = cluster.share if cluster else machine.divide(planned, jobs, cards)
    failures = []
    with suppress(OutOfTime), Pool(share, cards, deadline) as pool:
        pool.warm_up(len(pending))
        work = group(list(zip(pending, pool.ask(DECLARE, pending), strict=True)), folder, share)
        if deadline < math.inf:
            work.sort(key=lambda job: job.cells[0].id.seed)
        with RunProgress(work, quiet) as progress:

            def tick(running: Sequence[Job]) -> None:
                pool.check_time()
                progress.tick(running)

            for job, problem in (cluster or pool).run(work, tick):
                progress.end(job, problem)
                for cell in job.cells if problem else ():
                    failures.append(Failure(**cell.id.model_dump(), device=device, error=problem or ""))
                    with suppress(ClnluError):  # the cause may be a full disk, and has been shown
                        folder.save_failure(failures[-1])
    return failures


def _save_tables(folder: RecordFolder, records: Sequence[Record], failures: Sequence[Failure]) -> str:
    from clnlu_bench.reporting.summary import summary_tables

    tables = summary_tables(records, failures) if records else ""
    if records:
        write_text(folder.root / "tables.md", tables)
    return tables
