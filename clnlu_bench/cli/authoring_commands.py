"""`new`, `check` and `tune`: from nothing to a tuned strategy."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import clnlu_bench
from clnlu_bench.boards.search import BASE_STAGE, TRIALS
from clnlu_bench.cli.options import Assignments, parse_assignments

commands = typer.Typer()


@commands.command()
def new(name: str, out: Annotated[Path, typer.Option(help="The folder for NAME.py.")] = Path()) -> None:
    """Write a working strategy to start from."""
    path = clnlu_bench.new(name, out)
    typer.echo(f"Wrote {path}. Next:\n  clnlu check {path}\n  clnlu run demo --strategy {path} --split dev")


@commands.command()
def check(strategy: Annotated[str, typer.Argument(help="A .py file or a registered strategy.")]) -> None:
    """Check offline that a strategy learns, repeats, resumes, is fair and reports its size truly."""
    findings = clnlu_bench.check(strategy)
    for each in findings:
        typer.echo(
            f"FAIL  {each.kind}: {each.check}\n      {each.problem}"
            if each.problem
            else f"ok    {each.kind}: {each.check}" + f"\n      {each.note}" * bool(each.note)
        )
    failed = sum(each.problem is not None for each in findings)
    typer.echo(f"{failed} of {len(findings)} checks failed." if failed else f"All {len(findings)} checks passed.")
    sys.exit(1 if failed else 0)


@commands.command()
def tune(
    board: str,
    strategy: Annotated[
        str | None, typer.Option(help="Search only this row, strategy or .py file, and leave the board as it is.")
    ] = None,
    row: Annotated[list[str] | None, typer.Option(help=f"Search only this row of the board, or {BASE_STAGE}.")] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Then write the best trials into board.toml.")] = False,
    trials: Annotated[int | None, typer.Option(min=1, help=f"With --strategy. Default: {TRIALS}.")] = None,
    scenario: Annotated[list[str] | None, typer.Option(help="With --strategy: tune on this scenario only.")] = None,
    assignments: Assignments = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/tune/BOARD.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    jobs: Annotated[int | None, typer.Option(min=1)] = None,
) -> None:
    """Search each row's declared settings on dev data, keep the trials beside the board, and print the best rows."""
    if strategy is None:
        if trials or scenario or assignments:
            raise typer.BadParameter("--trials, --scenario and --set need --strategy. A board has its search.toml.")
        by_row = clnlu_bench.tune_board(board, rows=row or (), apply=apply, out=out, device=device, jobs=jobs)
        found = list(by_row.values())
    elif row or apply:
        raise typer.BadParameter("--row and --apply are for a board's own search, and do not go with --strategy.")
    else:
        found = [
            clnlu_bench.tune(
                board,
                strategy,
                trials=trials or TRIALS,
                scenarios=scenario or (),
                settings=parse_assignments(assignments),
                out=out,
                device=device,
                jobs=jobs,
            )
        ]
    for tuned in found:
        for settings, score in tuned.trials:
            values = ", ".join(f"{key}={value}" for key, value in settings.items())
            typer.echo(f"{'failed' if score is None else f'{score:6.2f}'}  {values}", err=True)
        typer.echo(f"The best settings are in {tuned.path}:", err=True)
        typer.echo(tuned.row)
