"""Runs a board."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from clnlu_bench.boards.board import Board, load_boards, suite_named, unswept
from clnlu_bench.boards.cells import Cell, Choices, plan
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.files import file_name, write_text
from clnlu_bench.records.schema import Failure, Record
from clnlu_bench.records.store import RecordFolder
from clnlu_bench.running import machine
from clnlu_bench.running.execution import DECLARE, Execution, Outgrown
from clnlu_bench.running.job import finished
from clnlu_bench.settings import flatten
from clnlu_bench.streams.stream import Split

# How often a run is planned anew because a strategy turned out to import further files.
MOST_REPLANS = 4
LOGGERS = ("tensorboard", "wandb")


@dataclass(frozen=True)
class RunResult:
    """`cells` pairs each planned cell with whether it was already done. `tables` is Markdown.

    `stale` are the folder's other records of these rows that another version of their strategy made.
    """

    folder: Path
    cells: Sequence[tuple[Cell, bool]]
    records: Sequence[Record] = ()
    failures: Sequence[Failure] = ()
    tables: str = ""
    stale: Sequence[Record] = ()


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
    debug: bool = False,
    log_to: Sequence[str] = (),
) -> RunResult:
    """Run the cells of a board or suite that are not yet done in `out`. A cell that fails does not stop the others.

    With a `time_limit` in seconds, whole seeds come first, and what is unfinished by then is left for the next run.
    With `debug`, only the first cell runs, in this process, and its record is not stored. `log_to` names any of
    `tensorboard` and `wandb`.
    """
    started = time.monotonic()
    if time_limit is not None and not time_limit > 0:
        raise ClnluError("The time limit must be more than 0 seconds.")
    if executor not in ("local", "slurm") or split not in ("test", "dev") or (jobs is not None and jobs < 1):
        raise ClnluError("The executor must be local or slurm, the split test or dev, and jobs at least 1.")
    for name in set(log_to) - set(LOGGERS):
        raise unknown("logger", name, LOGGERS)
    boards = load_boards(board)
    folder = RecordFolder(
        Path(out or Path("runs", file_name(str(board) if suite_named(board) else boards[0].name))).absolute()
    )
    # A cluster's GPUs cannot be seen from where its jobs are submitted.
    device = "cuda" if (executor, device) == ("slurm", "cuda") else machine.choose_device(device)
    choices = Choices(scenarios, strategies, seeds, flatten(settings or {}), split, device, keep_model, log_to)
    for replans_left in range(MOST_REPLANS, -1, -1):
        cells = _plan_all(boards, choices) if len(boards) > 1 else plan(boards[0], choices)
        if not cells:
            raise ClnluError("No board has such scenarios and rows.")
        if debug and not dry_run:
            record = resolve_name("clnlu_bench.running.debugging:debug")(cells[0])
            return RunResult(folder.root, [(cells[0], False)], [record])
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
        execution = Execution(folder, jobs, executor, quiet, deadline, may_replan=replans_left > 0)
        with suppress(Outgrown):
            failures = execution.run(pending, len(cells)) if pending else []
            break
    now = (done or finished(cell, cell.key(), folder) for cell, done in zip(cells, earlier, strict=True))
    records = list(filter(None, now))
    tables = _save_tables(folder, records, failures)
    return replace(result, records=records, failures=failures, tables=tables, stale=_stale(records, folder))


def _stale(records: Sequence[Record], folder: RecordFolder) -> list[Record]:
    """The records at hand are not read again."""
    known = {folder.path("records", each, each.hardware.device) for each in records}
    rows = {(each.board, each.row, each.split): each for each in records}.values()
    return [other for each in rows for other in folder.of_row(each, known) if other.code.strategy != each.code.strategy]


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


def _save_tables(folder: RecordFolder, records: Sequence[Record], failures: Sequence[Failure]) -> str:
    from clnlu_bench.reporting.summary import summary_tables

    tables = summary_tables(records, failures) if records else ""
    if records:
        write_text(folder.root / "tables.md", tables)
    return tables
