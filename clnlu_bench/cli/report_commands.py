"""Commands that read records. Each imports what it needs itself, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import clnlu_bench

commands = typer.Typer()

Source = Annotated[str, typer.Argument(help="A run's folder, or the name of a published board.")]


@commands.command()
def results(
    source: Source,
    slices: Annotated[bool, typer.Option("--slices", help="Add the score on each slice at each step.")] = False,
    format: Annotated[
        Literal["table", "json", "csv"] | None,
        typer.Option(help="Tables, or one figure a row. With --slices the default is csv."),
    ] = None,
) -> None:
    """Print the figures of a run or a published board."""
    from clnlu_bench.reporting.listing import listing

    typer.echo(listing(source, slices=slices, format=format), nl=False)


@commands.command()
def report(
    sources: Annotated[list[str], typer.Argument(help="Runs' folders, names of published boards, or `all`.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    figure_format: Annotated[
        list[str] | None, typer.Option(metavar="png", help="Also save the figures like this, beside SVG and PDF.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing, and fail unless the folder is up to date.")
    ] = False,
) -> None:
    """Render tables, figures and a web site from records."""
    index = clnlu_bench.report(sources, out, figure_formats=figure_format or (), check=check)
    typer.echo(f"{out} matches the records." if check else f"Open {index}")


@commands.command()
def submit(
    folder: Annotated[Path, typer.Argument(help="A run's folder.")],
    to: Annotated[Path, typer.Option(help="The leaderboards folder of a checkout.")] = Path("leaderboards"),
) -> None:
    """Verify a run and add it to the leaderboards, ready for a pull request."""
    if added := clnlu_bench.submit(folder, to=to):
        typer.echo(f"Records added to {to}: {len(added)}.")
        typer.echo(f"Run `clnlu report {to} --out {to.parent / 'reports'}`, then commit both folders.")
    else:
        typer.echo("All of these records are already published.")


@commands.command()
def verify(
    source: Annotated[str, typer.Argument(help="A run's folder, the name of a published board, or `all`.")],
) -> None:
    """Score the stored final predictions again, against the data set itself."""
    typer.echo(f"Records verified: {clnlu_bench.verify(source)}.")
    typer.echo(
        "This shows that the final scores follow from the stored predictions. It cannot prove that the "
        "strategy made those predictions, nor the times, the sizes or the scores at earlier steps."
    )
