"""What delimited text and workbooks share: a header somewhere near the top, and rows below it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from clnlu_bench.data.columns import check_chosen, find_columns, roles_among
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.rows import NoUtterances, Place, RawRow, tidy
from clnlu_bench.errors import ClnluError

TOP_ROWS = 50


class Header(NamedTuple):
    """`rows` counts the header and all that stands above it."""

    names: tuple[str, ...]
    rows: int

    @property
    def width(self) -> int:
        """The number of columns up to the last that has a name."""
        return max((index + 1 for index, name in enumerate(self.names) if name), default=0)


def find_header(rows: Iterable[Sequence[Any]], options: ReadOptions) -> Header | None:
    """The first row that names both a column of text and a column of labels."""
    if options.header:
        return Header(tuple(map(tidy, options.header.split(","))), 0)
    for count, cells in enumerate(islice(rows, TOP_ROWS), start=1):
        names = tuple(map(tidy, cells))
        roles = roles_among(names, options)
        if roles & {"text", "tokens"} and (roles & {"intent", "slots"} or not options.needs_labels):
            return Header(names, count)
    return None


def check_above(header: Header, file: object, rows: Sequence[Sequence[Any]], options: ReadOptions) -> None:
    """Titles and notes may stand above a header. Utterances may not: then it is one of them, such as `message`."""
    wanted = [place for place, name in enumerate(header.names) if roles_among([name], options) - {"split"}]
    cells = [[tidy(row[place]) if place < len(row) else "" for place in wanted] for row in rows]
    below = cells[header.rows :]
    gap = next((count for count, row in enumerate(below) if any(row)), 0)
    for number, row in enumerate(cells[: max(header.rows - 1, 0)], start=1):
        if all(row) and not row[0].endswith(":") and not row[0].startswith("#"):
            recurs = any(cell == other for each in below for cell, other in zip(row, each, strict=True))
            if recurs or header.rows - number <= gap + 1:
                raise ClnluError(
                    f"{file} has no header row at its top: line {header.rows} looks like one, but line {number} "
                    "looks like an utterance. Name the columns, as in --header text,intent, or delete what stands "
                    "above the header."
                )


def no_header(file: object, rows: Iterable[Sequence[Any]], options: ReadOptions) -> ClnluError:
    filled = ([name for name in map(tidy, cells) if name] for cells in islice(rows, TOP_ROWS))
    widest = max(filled, key=len, default=[])
    if not widest:
        return NoUtterances(f"{file} holds no utterances.")
    if roles_among(widest, ReadOptions()):
        check_chosen(widest, options, str(file))
    if not options.needs_labels:
        return ClnluError(f"{file} has no header that names a column of text. Pass --text-column, or --header text.")
    return ClnluError(
        f"{file} has no header that names a column of text and a column of intents or slots. It starts with "
        f"{', '.join(map(repr, widest)):.300}. Name the columns with --text-column and --intent-column or "
        "--slots-column; or, if it has no header row, give one, as in --header text,intent."
    )


def rows_below(
    header: Header, file: str, rows: Iterable[tuple[int, Sequence[Any]]], options: ReadOptions
) -> Iterator[RawRow]:
    check_chosen(header.names, options, file)
    try:
        find_columns(header.names, options)  # a name that stands twice shows here, but not in a row's dict
    except ClnluError as error:
        raise ClnluError(f"{file}: {error}") from error
    names = list(header.names[: header.width])
    for line, cells in rows:
        # A header that comes again is the seam between two joined files.
        if any(map(tidy, cells)) and list(cells[: len(names)]) != names:
            # A line of text alone, such as a footer, is not an utterance with empty labels.
            yield Place(file, line), dict(zip_longest(names[: 1 if len(cells) == 1 else None], cells[: len(names)]))
