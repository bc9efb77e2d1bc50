"""Settles, by what they hold, the columns whose names leave their role open, as `labels` and `tags` do."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from clnlu_bench.data.columns import plain, roles_among
from clnlu_bench.data.labels import parsed
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.spans import is_span
from clnlu_bench.data.tags import is_tag

_OPEN_NAMES = ("tags", "labels")

log = logging.getLogger(__name__)


def settled(options: ReadOptions, rows: Sequence[Mapping[str, Any]], file: str) -> ReadOptions:
    """`options`, with the columns that these first rows of a file decide."""
    cells = _filled_cells(rows, options)
    spans = [name for name, values in cells.items() if isinstance(values[0], list) and is_span(values[0][0])]
    choices = [name for name, values in cells.items() if isinstance(values[0], dict) and "choices" in values[0]]
    not_tags = [n for n in cells if plain(n) in _OPEN_NAMES and n not in spans and not _are_tags(cells[n])]
    rest = [name for name in cells if name not in not_tags]
    has_intents = bool(options.intent_column) or "intent" in roles_among(set(rest) - set(spans), options)
    labels = [] if has_intents else [name for name in not_tags if plain(name) == "labels"]
    intents = (choices if len(choices) == 1 else labels)[:1]
    usual = [name for name in rest if "slots" in roles_among([name], ReadOptions())]
    # Columns with usual names are found row by row, unless one that holds no tags would be taken.
    slots = (usual[:1] if not_tags else []) if usual else spans if len(spans) == 1 else []
    chosen = {
        "intent_column": options.intent_column or next(iter(intents), None),
        "slots_column": options.slots_column or next(iter(slots), None),
    }
    ignored = [name for name in not_tags if name != chosen["intent_column"]]
    if ignored and (has_intents or intents) and not (chosen["slots_column"] or options.learn):
        log.warning("The column %r of %s holds no slot tags, and is not read.", ignored[0], file)
        chosen["learn"] = "intents"
    return options.model_copy(update=chosen)


def _filled_cells(rows: Sequence[Mapping[str, Any]], options: ReadOptions) -> dict[str, list[Any]]:
    """Of the columns to which the user has given no role."""
    given = {plain(name) for name in (options.intent_column, options.slots_column, options.text_column) if name}
    cells: dict[str, list[Any]] = {}
    for row in rows:
        for name, cell in row.items():
            if (value := parsed(cell)) not in (None, "", []):
                cells.setdefault(name, []).append(value)
    return {name: values for name, values in cells.items() if plain(name) not in given}


def _are_tags(values: list[Any]) -> bool:
    """Several numbers count, since they are tags that lack their names."""
    rows = [list(map(str, value)) if isinstance(value, list) else str(value).split() for value in values]
    marks = [mark for row in rows for mark in row]
    if all(mark.lstrip("-").isdigit() for mark in marks):
        return any(len(row) > 1 for row in rows)
    return "O" in marks or 2 * sum(map(is_tag, marks)) > len(marks)
