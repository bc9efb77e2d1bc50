"""CSV, TSV and their kin."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from clnlu_bench.data import limits
from clnlu_bench.data.encodings import detect_encoding, read_lines
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.conll import looks_like_conll, read_conll
from clnlu_bench.data.readers.json_files import read_json
from clnlu_bench.data.readers.table import TOP_ROWS, Header, check_above, find_header, no_header, rows_below
from clnlu_bench.data.rows import Place, RawRow, UnusableRow
from clnlu_bench.errors import ClnluError

_DELIMITERS = "\t;,|"
_JSON = re.compile(r'\s*(\[\s*\[?\s*)?(\{\s*"[^"]*"\s*:|(?<=\[)")')


def read_delimited(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    encoding = options.encoding or detect_encoding(path)
    top = [line[: limits.CHARACTERS] for line in islice(read_lines(path, encoding), TOP_ROWS)]
    if _JSON.match("".join(top[:5])):
        return read_json(path, options.model_copy(update={"encoding": encoding}))
    if not top:
        raise no_header(path, [], options)
    # The commonest delimiter comes first, which decides for a table without a header row.
    delimiters = sorted(_DELIMITERS, key=lambda each: -sum(each in line for line in top))
    for delimiter in delimiters:
        if header := find_header(_loosely(top, delimiter), options):
            check_above(header, path, list(_loosely(_without_prose(top, header, delimiter), delimiter)), options)
            quoted = delimiter != "\t" or _quotes_pair_up(read_lines(path, encoding))
            rows = _numbered(path, read_lines(path, encoding), header, delimiter, quoted, options.needs_labels)
            return rows_below(header, str(path), rows, options)
    if looks_like_conll(top):
        return read_conll(path, options.model_copy(update={"encoding": encoding}))
    raise no_header(path, _loosely(top, delimiters[0]), options)


def _loosely(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    """Each line alone, so that a stray quote in a title cannot swallow the header."""
    return (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines)


def _without_prose(lines: list[str], header: Header, delimiter: str) -> list[str]:
    """A title such as `Export, March` has a space after each comma, where the table has none."""
    spaced = f"{delimiter} "
    if spaced in lines[header.rows - 1]:
        return lines
    return ["" if line.rstrip(f"{delimiter}\n").count(delimiter) == line.count(spaced) else line for line in lines]


def _quotes_pair_up(lines: Iterable[str]) -> bool:
    """Whether a TSV file quotes its cells. In many, a quotation mark is just a character."""
    try:
        rows = csv.reader(lines, delimiter="\t", strict=True, skipinitialspace=True)
        return not any("\n" in cell and "\t" in cell for cells in rows for cell in cells)
    except csv.Error:
        return False


def _numbered(
    path: Path, lines: Iterator[str], header: Header, delimiter: str, quoted: bool, is_strict: bool
) -> Iterator[tuple[int, list[Any]]]:
    """The cells of each row below the header, with the line on which it starts.

    Unless it `is_strict`, a row of too many cells comes as one cell that holds its fault.
    """
    quote = '"' if quoted else None
    body = islice(lines, header.rows, None)
    reader = csv.reader(body, delimiter=delimiter, quotechar=quote, strict=True, skipinitialspace=True)
    line, width = header.rows + 1, header.width
    advice = f"Put double quotes around a text that holds {delimiter!r} or '\"', and double each '\"' in it."
    try:
        for cells in reader:
            fault = "".join(cells[width:]).strip() and f"has more cells than the header's {width}. {advice}"
            if fault and is_strict:
                raise ClnluError(f"{Place(str(path), line)} {fault}")
            yield line, [UnusableRow(f"it {fault}")] if fault else cells
            line = header.rows + reader.line_num + 1
    except csv.Error as error:
        place = Place(str(path), line)
        if "field limit" in str(error) and header.rows + reader.line_num == line:
            raise limits.over_limit(f"{place}: A cell", limits.CHARACTERS, "characters") from error
        raise ClnluError(f"{place} has a quotation mark that is not closed at the end of its cell. {advice}") from error
