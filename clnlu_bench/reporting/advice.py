"""Which strategy to pick, and at what cost."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clnlu_bench.reporting.comparison import CATEGORIES, Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.table import Table, Value
from clnlu_bench.reporting.tables import comparable_time, metric_column

NEAR = 1.0  # points
NEXT = "next_score"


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
    leagues = [comparison.leagues.get(title, []) for title in CATEGORIES.values()]
    free, rehearsal, bounds = ([standing for standing in league if standing.rank == 1] for league in leagues)
    if _basis(comparison) == NEXT:
        for league, reason in zip(leagues, ("without stored data", "with a buffer"), strict=False):
            if scores := _scores([standing.entry for standing in league], NEXT):
                yield f"Best on the next period {reason}", max(scores, key=scores.__getitem__)
        free = rehearsal = []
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


class Recommendation(NamedTuple):
    entry: Entry
    reason: str


def recommendation(comparison: Comparison) -> Recommendation | None:
    """The best row that is no bound, and those that so few test utterances cannot tell from it."""
    basis = _basis(comparison)
    if not (scores := _scores([each for each in comparison.ordered if each.record.category != "bound"], basis)):
        return None
    best = max(scores, key=scores.__getitem__)
    record, where = best.record, "on the next period, before learning it" if basis == NEXT else "at the end"
    count = sum(len(p.utterances) for p in record.slices if basis != NEXT or (p.learned_at or 0) >= record.base)
    reason = f"{best.label} scores best {where} ({scores[best]:.1f})."
    if close := [
        each.label for each in scores if each is not best and _is_within_noise(scores[best], scores[each], count)
    ]:
        reason += f" But {count:,} test utterances are too few to tell it from {', '.join(close)}."
    return Recommendation(best, reason)


def _is_within_noise(one: float, other: float, count: int) -> bool:
    """By the 95% interval of a difference between two shares."""
    return one - other <= 1.96 * math.sqrt((one * (100 - one) + other * (100 - other)) / max(count, 1))


def _basis(comparison: Comparison) -> str:
    """On a stream in time order, what counts is the data that comes after an update."""
    return NEXT if any(entry.values(NEXT) for entry in comparison.entries) else comparison.metric


def _scores(entries: Sequence[Entry], metric: str) -> dict[Entry, float]:
    return {entry: found.mean for entry in entries if (found := entry.estimate(metric))}


def overview(comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [Value(comparison.title), Value(pick.entry.label), Value(pick.reason), pick.score, pick.time, pick.size]
        for comparison in comparisons
        for pick in picks(comparison)
    ]
    columns = ["Board", "Strategy", "Why", "Final score", "Updates (s)", "Size (MB)"]
    note = "The score is the board's main one. Times compare only within a board. Earlier protocols are left out."
    return Table("overview", "Which strategy to pick", columns, {"": rows}, note)
