"""Commands that read records. Each imports what it needs itself, so that `--help` is instant."""

from enum import StrEnum
from typing import Annotated

import typer

commands = typer.Typer()

Source = Annotated[str, typer.Argument(help="A run's folder, or the name of a published board.")]


class ResultFormat(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


@commands.command()
def results(
    source: Source,
    slices: Annotated[
        bool, typer.Option("--slices", help="Add the score on each slice at each step.")
    ] = False,
    format: Annotated[
        ResultFormat | None,
        typer.Option(help="Tables, or one figure a row. With --slices the default is csv."),
    ] = None,
) -> None:
    """Print the figures of a run or a published board."""
    from clnlu_bench.reporting.listing import listing

    typer.echo(listing(source, slices=slices, format=format), nl=False)
