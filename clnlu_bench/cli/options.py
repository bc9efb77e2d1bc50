"""Options that several commands share."""

import tomllib
from typing import Annotated, Any

import typer

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="[ROW:]KEY=VALUE", help="Change a setting. May be repeated."),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Read `KEY=VALUE` pairs. A value is TOML if it can be, and otherwise text."""
    values = {}
    for assignment in assignments or []:
        # The name of a swept row, as in `mell[gamma=0.1]:slow_lr=0`, holds an `=` of its own.
        row, bracket, rest = assignment.rpartition("]:")
        key, equals, value = rest.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"{assignment!r} is not KEY=VALUE.", param_hint="--set")
        try:
            parsed = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            parsed = value
        values[row + bracket + key.strip()] = parsed
    return values


def parse_seeds(seeds: str | None) -> list[int]:
    try:
        return [int(seed) for seed in seeds.split(",")] if seeds is not None else []
    except ValueError as error:
        raise typer.BadParameter(f"{seeds!r} is not a list such as 0,1,2.", param_hint="--seeds") from error
