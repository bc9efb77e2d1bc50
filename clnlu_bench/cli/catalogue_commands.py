"""`list`, `fetch` and `cache`: what is installed and what is on disk."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import clnlu_bench

commands = typer.Typer()


@commands.command("list")
def list_available(
    what: Annotated[Literal["boards", "suites", "scenarios", "strategies"] | None, typer.Argument()] = None,
) -> None:
    """List the boards, suites of boards, scenarios and strategies."""
    for heading in [what] if what else ["boards", "suites", "scenarios", "strategies"]:
        found = clnlu_bench.available(heading)
        width = max(map(len, found))
        lines = [f"  {name:{width}}  {description}" for name, description in found.items()]
        typer.echo("\n".join([heading.capitalize(), *lines]))


@commands.command()
def fetch(
    board: Annotated[str, typer.Argument(help="A board, a suite or the path of a board.toml.")],
    to: Annotated[Path | None, typer.Option(help="Also copy them here, for another machine.")] = None,
    half: Annotated[bool, typer.Option("--half", help="Round the copies' weights to float16.")] = False,
) -> None:
    """Download a board's data and encoders, so that it runs with no network."""
    paths = clnlu_bench.fetch(board, to=to, half=half)
    typer.echo("\n".join(map(str, paths)) or "This board needs no download.")


@commands.command()
def cache(action: Annotated[Literal["clear"] | None, typer.Argument()] = None) -> None:
    """Show the cache of shared stages, or clear it. Records and data sets are never cleared."""
    if action == "clear":
        clnlu_bench.clear_cache()
    info = clnlu_bench.cache_info()
    used, limit = (int(info[key]) / 1e9 for key in ("bytes", "limit"))
    typer.echo(f"{info['folder']}: {info['stages']} stages, {used:.2f} GB of at most {limit:g} GB.")
