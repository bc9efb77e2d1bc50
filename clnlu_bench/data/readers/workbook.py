"""Excel workbooks."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from clnlu_bench.data import limits
from clnlu_bench.data.columns import split_in
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.readers.table import TOP_ROWS, check_above, find_header, no_header, rows_below
from clnlu_bench.data.rows import RawRow
from clnlu_bench.errors import ClnluError, unknown

log = logging.getLogger(__name__)


def read_workbook(path: Path, options: ReadOptions) -> Iterator[RawRow]:
    """The one sheet that holds utterances, or all of them if they are named after splits."""
    import openpyxl

    try:
        with ZipFile(path) as archive:
            limits.check_file_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            yield from _rows(path, {sheet.title: sheet for sheet in book.worksheets}, options)
    except (BadZipFile, KeyError, ParseError) as error:
        raise ClnluError(f"{path} is not an Excel workbook, or is damaged or locked by a password.") from error


def _rows(path: Path, sheets: dict[str, Any], options: ReadOptions) -> Iterator[RawRow]:
    if options.sheet:
        if options.sheet not in sheets:
            raise unknown("--sheet", options.sheet, sheets)
        sheets = {options.sheet: sheets[options.sheet]}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some programs state too few rows, which would drop the rest
    tops = {name: list(islice(sheet.values, TOP_ROWS)) for name, sheet in sheets.items()}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, options))}
    if not headers:
        raise no_header(path, chain.from_iterable(tops.values()), options)
    if len(headers) > 1 and not all(map(split_in, headers)):
        raise ClnluError(f"{path} has utterances on the sheets {', '.join(headers)}. Choose one with --sheet.")
    if others := [name for name, top in tops.items() if name not in headers and any(map(any, top))]:
        log.warning("Left out of %s, as sheets without a header of texts and labels: %s.", path, ", ".join(others))
    for name, header in headers.items():
        check_above(header, path, tops[name], options)
        file, split = (f"{path}[{name}]", {"split": split_in(name)}) if len(headers) > 1 else (str(path), {})
        cells = islice(enumerate(((*row, None) for row in sheets[name].values), start=1), header.rows, None)
        for place, row in rows_below(header, file, cells, options):
            yield place, {**split, **row}
