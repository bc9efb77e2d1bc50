"""`inspect`: what a user's data holds, and what is wrong with it."""

from typing import Any

from clnlu_bench.data.faults import Survey
from clnlu_bench.data.options import ReadOptions
from clnlu_bench.data.reading import Data, read_parsed_rows


def inspect(data: Data, *, test: Data | None = None, **options: Any) -> dict[str, Any]:
    """Counts of utterances, intents and slot spans, and each problem with its file and line.

    `problems` lists the first thousand of each kind, and `problem_counts` counts them all. `options` are
    the fields of `ReadOptions`.
    """
    return Survey(read_parsed_rows(data, ReadOptions.parse({"stream_by": "day"} | options), test)).summary()
