"""The `clnlu` command."""

import importlib
import pkgutil
import sys

import typer

from clnlu_bench import cli
from clnlu_bench.cli.output import prepare_streams

app = typer.Typer(
    help="Benchmark continual slot filling and intent classification.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(cli.__path__):
    if found.name.endswith("_commands"):
        app.add_typer(importlib.import_module(f"{cli.__name__}.{found.name}").commands)


def main() -> None:
    prepare_streams()
    try:
        app()
    except Exception as error:
        from clnlu_bench.errors import ClnluError

        if not isinstance(error, ClnluError | OSError):
            raise
        sys.exit(f"Error: {error}")
