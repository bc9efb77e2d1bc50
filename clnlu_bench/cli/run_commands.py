"""`run`: train the cells of a board."""

import math
import shlex
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import clnlu_bench
from clnlu_bench.cli import data_commands as own
from clnlu_bench.cli.options import Assignments, parse_assignments, parse_duration, parse_seeds
from clnlu_bench.cli.output import err

if TYPE_CHECKING:
    from collections.abc import Sequence

    from clnlu_bench.boards.cells import Cell
    from clnlu_bench.records.schema import Record

commands = typer.Typer()


@commands.command()
def run(
    context: typer.Context,
    board: Annotated[str | None, typer.Argument(help="A board, a suite or the path of a board.toml.")] = None,
    scenario: Annotated[list[str] | None, typer.Option(help="Run only this scenario. May be repeated.")] = None,
    strategy: Annotated[
        list[str] | None, typer.Option(help="A row of the board, a strategy or a .py file. May be repeated.")
    ] = None,
    seeds: Annotated[str | None, typer.Option(help="As in 0,1,2. Default: the board's.")] = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/BOARD.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    jobs: Annotated[int | None, typer.Option(min=1, help="Cells at once. Default: what fits.")] = None,
    executor: Literal["local", "slurm"] = "local",
    split: Annotated[Literal["test", "dev"], typer.Option(help="Develop on dev; it never reads test.")] = "test",
    keep_model: Annotated[bool, typer.Option("--keep-model", help="Keep each cell's final model.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the cells and which are done.")] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run the first cell in this process, and store nothing.")
    ] = False,
    time_limit: Annotated[
        str | None, typer.Option(help="As in 90s, 9m or 1h30m. Stop by then, and finish whole seeds first.")
    ] = None,
    log_to: Annotated[
        list[str] | None, typer.Option(help="Send the curves to tensorboard or wandb. May be repeated.")
    ] = None,
    data: own.Data = None,
    test: own.Test = None,
    stream_by: own.StreamBy = None,
    base: own.Base = None,
    task_known: own.TaskKnown = None,
    steps: own.Steps = None,
    period: own.Period = None,
    date_format: own.DateFormat = None,
    order: own.Order = None,
    split_seed: own.SplitSeed = None,
    skip_unusable: own.SkipUnusable = None,
    learn: own.Learn = None,
    rename: own.Rename = None,
    retire: own.Retire = None,
    encoding: own.Encoding = None,
    text_column: own.TextColumn = None,
    intent_column: own.IntentColumn = None,
    slots_column: own.SlotsColumn = None,
    header: own.Header = None,
    sheet: own.Sheet = None,
) -> None:
    """Train and score the cells of a board that are not yet done."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    choices: dict[str, Any] = {
        "strategies": strategy or (),
        "seeds": parse_seeds(seeds),
        "settings": parse_assignments(assignments),
    }
    if written := own.own_board(context, board, out, **choices):
        err.print(
            f"This run repeats with: clnlu run {shlex.join([str(written), '--out', str(written.parent)])}",
            soft_wrap=True,
        )
        board, out, choices = str(written), written.parent, {}
    try:
        result = clnlu_bench.run(
            str(board),
            scenarios=scenario or (),
            out=out,
            device=device,
            jobs=jobs,
            executor=executor,
            split=split,
            keep_model=keep_model,
            dry_run=dry_run,
            debug=debug,
            log_to=log_to or (),
            time_limit=parse_duration(time_limit),
            **choices,
        )
    except KeyboardInterrupt:
        err.print("Stopped. The same command goes on from here.")
        sys.exit(130)
    total, earlier = len(result.cells), sum(done for _, done in result.cells)
    if dry_run:
        for cell, done in result.cells:
            typer.echo(f"{'done ' if done else 'to do'}  {cell.id.board} / {cell}")
        typer.echo(f"{total} cells: {earlier} done, {total - earlier} to do.")
        _tell_cost([cell for cell, done in result.cells if not done])
        return
    if result.records:
        from clnlu_bench.reporting.summary import leaderboards

        typer.echo(leaderboards(result.records))
    if debug:
        return
    counts = f"{len(result.records) - earlier} run, {earlier} already done, {len(result.failures)} failed"
    err.print(
        f"{total} cells: {counts}. The records, and all tables in tables.md, are in {result.folder}.", soft_wrap=True
    )
    if result.stale:
        names = ", ".join(f"{each.scenario} / {each.row} / seed {each.seed}" for each in result.stale)
        err.print(f"Stale, since another version of the strategy made them: {names}.", soft_wrap=True)
        err.print("Reports keep them apart until you run them again.")
    if left := total - len(result.records) - len(result.failures):
        err.print(f"The time limit left {left} cells. The same command goes on from here.")
    elif written and result.records:
        clnlu_bench.report([result.folder], result.folder / "report")
        err.print(f"The report is in {result.folder / 'report'}.", soft_wrap=True)
        _recommend(context, result.records)
    if result.failures:
        sys.exit(1)


def _recommend(context: typer.Context, records: "Sequence[Record]") -> None:
    """End with the command that trains the recommended row on all of the same data."""
    from clnlu_bench.reporting.advice import advice
    from clnlu_bench.reporting.grouping import comparisons

    if not (found := advice(comparisons(records)[0])):
        return
    record, given = found.best.record, context.params
    picks = (each for each in given["strategy"] or () if each.endswith(".py") and Path(each).stem == record.row)
    own_path = record.strategy if set(record.strategy) & set(".:") else record.row
    words = ["clnlu", "train", "--data", str(given["data"]), "--strategy", next(picks, own_path)]
    words += ["--learn", record.problem.learned]
    words += (
        ["--task-column", given["stream_by"]]
        if record.problem.task_known
        else ["--task-unknown"] * (not record.problem.per_word)
    )
    for name in ("encoding", "text_column", "intent_column", "slots_column", "header", "sheet", "rename", "retire"):
        for value in [given[name]] if isinstance(given[name], str) else given[name] or ():
            words += [f"--{name.replace('_', '-')}", value]
    for assignment in given["assignments"] or ():
        row, _, key = assignment.partition("=")[0].rpartition(":")
        words += ["--set", assignment] * (row in ("", record.row) and not key.startswith("scenario."))
    words += ["--skip-unusable"] * bool(given["skip_unusable"])
    typer.echo(f"\n{found.summary} To train it:\n  {shlex.join([*words, '--out', 'model.safetensors'])}")


def _tell_cost(cells: "list[Cell]") -> None:
    from clnlu_bench.boards.costs import core_seconds

    if seconds := core_seconds(cells):
        length = f"{seconds / 3600:.1f} hours" if seconds > 5400 else f"{math.ceil(seconds / 60)} min"
        typer.echo(f"Training them takes about {length} of one CPU core, going by the published records.")
