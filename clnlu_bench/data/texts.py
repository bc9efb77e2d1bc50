"""Reads texts to predict for, as they stand and one at a time. A line that holds none costs only itself."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from clnlu_bench.data.columns import find_columns
from clnlu_bench.data.encodings import read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.reading import READERS
from clnlu_bench.data.rows import Place, UnusableRow, tidy
from clnlu_bench.errors import ClnluError


class TextOptions(ReadOptions):
    """`stream_by` names the column of tasks."""

    needs_labels: ClassVar[bool] = False


class Request(NamedTuple):
    """`fault` says why there is no text."""

    text: str
    task: str | None = None
    fault: str | None = None


def read_texts(path: Path, options: TextOptions) -> Iterator[Request]:
    """From a table or an export, by its suffix. Any other file has a text on each line."""
    if not path.is_file():
        raise ClnluError(f"{path} is not a file.")
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        for number, line in enumerate(read_lines(path, options.encoding), start=1):
            try:
                yield from [_request(Place(str(path), number), json.loads(line), options)] if line.strip() else ()
            except (ValueError, RecursionError):
                yield Request("", fault=f"{Place(str(path), number)}: it is not JSON")
    elif suffix in READERS:
        yield from (_request(place, row, options) for place, row in READERS[suffix](path, options))
    else:
        yield from (Request(line.removesuffix("\n")) for line in read_lines(path, options.encoding))


def _request(place: Place, row: Any, options: TextOptions) -> Request:
    if not isinstance(row, Mapping):
        return Request(row) if isinstance(row, str) else Request("", fault=f"{place}: it holds no text")
    if fault := next((each for each in row.values() if isinstance(each, UnusableRow)), None):
        return Request("", fault=f"{place}: {fault}")
    columns = find_columns(tuple(row), options)
    if (name := columns.text or columns.tokens) is None:
        return Request("", fault=f"{place}: none of {', '.join(row):.200} is a column of text; see --text-column")
    cell = row[name]
    text = (
        cell if isinstance(cell, str) else " ".join(map(tidy, cell)) if isinstance(cell, list | tuple) else tidy(cell)
    )
    return Request(text, columns.group and tidy(row[columns.group]))
