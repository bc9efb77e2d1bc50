"""Reads a cell that holds a list, or one label in any of the wrappings that tools give it."""

import ast
import json
from contextlib import suppress
from typing import Any

from clnlu_bench.data.rows import UnusableRow, tidy


def parsed(value: Any) -> Any:
    """The list or object that a cell spells, in JSON or as Python prints it. Any other cell is left as it is."""
    if isinstance(value, str) and (cell := value.strip())[:1] + cell[-1:] in ("[]", "{}"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return parse(cell)
    return value


def listed(value: Any) -> list[Any] | None:
    """A list, or a cell that spells one, if only with spaces between."""
    if (value := parsed(value)) is None or isinstance(value, list):
        return value
    if not isinstance(value, str):
        raise UnusableRow(f"{value!r:.80} is not a list of words, tags or spans")
    return value.split() or None


def names_in(value: Any) -> list[str]:
    """A name, a list of names, Label Studio's `choices`, an object with a `name`, or spaCy's scores by name."""
    if isinstance(value, str) and value[:1] not in "[{":
        return [name] if (name := tidy(value)) else []
    match parsed(value):
        case {"choices": list(names)} | list(names) if not any(isinstance(each, list | dict) for each in names):
            pass
        case {"name": str(name)}:
            names = [name]
        case dict(scores) if all(score in (0, 1) for score in scores.values()):
            names = [name for name, score in scores.items() if score]
        case list() | dict():
            raise UnusableRow(f"{value!r:.80} is not one label. If it holds slots, pass --slots-column")
        case _:
            names = [value]
    return list(dict.fromkeys(filter(None, map(tidy, names))))
