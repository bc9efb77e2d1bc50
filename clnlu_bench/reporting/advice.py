"""Which strategy to pick, and at what cost."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clnlu_bench.reporting.comparison import CATEGORIES, Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.table import Table, Value
from clnlu_bench.reporting.tables import comparable_time, metric_column

NEAR = 1.0  # points


class Pick(NamedTuple):
    reason: str
    entry: Entry
    score: Value
    time: Value
    size: Value


def picks(comparison: Comparison) -> list[Pick]:
    if comparison.caveat:
        return []
    columns = metric_column(comparison.metric), comparable_time(comparison), metric_column("model_mb")
    return [Pick(why, entry, *(each.cell(entry) for each in columns)) for why, entry in _choices(comparison)]


def _choices(comparison: Comparison) -> Iterator[tuple[str, Entry]]:
    free, rehearsal, bounds = (
        [standing for standing in comparison.leagues.get(title, []) if standing.rank == 1]
        for title in CATEGORIES.values()
    )
    if free:
        best = free[0].entry
        yield "Best without stored data", best
        # With few seeds, rows far apart may share a rank. That is no reason to pick the lower one.
        tied = [s.entry for s in free if not s.behind or (s.behind.p is not None and s.behind.mean <= NEAR)]
        seconds = {e: t.mean for e in tied if e.hardware == comparison.hardware and (t := e.estimate("update_seconds"))}
        if best in seconds and min(seconds.values()) < seconds[best] / 1.5:
            yield "Same rank, quicker", min(seconds, key=seconds.__getitem__)
    if rehearsal:
        yield "Best with a buffer", rehearsal[0].entry
    if bounds:
        yield "Bound, keeps all data", bounds[0].entry


def overview(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [Value(comparison.title), Value(pick.entry.label), Value(pick.reason), pick.score, pick.time, pick.size]
        for comparison in comparisons
        for pick in picks(comparison)
    ]
    columns = ["Board", "Strategy", "Why", "Final score", "Updates (s)", "Size (MB)"]
    note = "The score is the board's main one. Times compare only within a board. Earlier protocols are left out."
    return Table("overview", "Which strategy to pick", columns, {"": rows}, note)
