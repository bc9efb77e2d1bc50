"""Options that several commands share."""

import re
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


def parse_duration(duration: str | None) -> int | None:
    """In seconds. A bare number is refused, since it could mean minutes as well."""
    if duration is None:
        return None
    if not (found := re.fullmatch(r"(?=\d)(?:(\d{1,6})h)?(?:(\d{1,6})m)?(?:(\d{1,6})s)?", duration)):
        raise typer.BadParameter(f"{duration!r} is not a time such as 90s, 9m or 1h30m.", param_hint="--time-limit")
    hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return 3600 * hours + 60 * minutes + seconds
