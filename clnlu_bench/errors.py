"""Errors that are the user's to mend, and so are shown without a traceback."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from typing import TypeVar

from pydantic import ValidationError

Item = TypeVar("Item")
Result = TypeVar("Result")


class ClnluError(Exception):
    """A fault whose message names its cause."""


class FairnessError(ClnluError):
    """A strategy or a board broke one of the rules in docs/fairness.md."""


def unknown(what: str, name: str, known: Iterable[str]) -> ClnluError:
    """The error for a misspelt name, with the nearest known one."""
    choices = sorted(known)
    if nearest := get_close_matches(name, choices, n=1):
        return ClnluError(f"Unknown {what} {name!r}. Did you mean {nearest[0]!r}?")
    return ClnluError(f"Unknown {what} {name!r}. Known: {', '.join(choices[:40]) or 'none'}.")


def first_fault(error: ValidationError, prefix: str = "") -> str:
    """One line for the first thing that pydantic refused."""
    fault = error.errors()[0]
    where = prefix + ".".join(map(str, fault["loc"]))
    message = fault["msg"].removeprefix("Value error, ")
    return f"{where.rstrip('.')}: {message}" if where else message


def each_or_error(
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
) -> list[Result | ClnluError]:
    """A result for each item. A batch that `work` refuses is halved until the items at fault stand alone."""
    try:
        return [*work(items)]
    except ClnluError as error:
        half = len(items) // 2
        return [*each_or_error(work, items[:half]), *each_or_error(work, items[half:])] if half else [error]
