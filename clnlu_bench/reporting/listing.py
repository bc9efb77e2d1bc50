"""What `clnlu results` prints."""

import json

from clnlu_bench.errors import ClnluError
from clnlu_bench.records.sources import cells_in, folders_of
from clnlu_bench.records.tidy import results
from clnlu_bench.reporting.formats import csv_text
from clnlu_bench.reporting.summary import summary_tables


def listing(source: str, *, slices: bool, format: str | None) -> str:
    if format == "table" and slices:
        raise ClnluError("--slices needs --format json or csv.")
    if format in (None, "table") and not slices:
        if not any(cells := cells_in(folders_of(source))):
            raise ClnluError(f"{source} holds no records.")
        return summary_tables(*cells)
    rows = results(source, slices=slices)
    if format == "json":
        return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n"
    return csv_text([rows[0].keys(), *(row.values() for row in rows)])
