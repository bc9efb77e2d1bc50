"""Which strategy to pick on a board, and which others the records cannot tell from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from clnlu_bench.problems.problem import metrics
from clnlu_bench.problems.statistics import holm, is_gain
from clnlu_bench.reporting.comparison import Comparison
from clnlu_bench.reporting.entry import Entry
from clnlu_bench.reporting.rows import about
from clnlu_bench.reporting.table import Table, Value
from clnlu_bench.reporting.tables import comparable_time, metric_column

NEXT = "next_score"
# A cost must be this many times lower to be worth a word.
CHEAPER = 1.5


@dataclass(frozen=True)
class Advice:
    """`scores` are those on the `basis`, best first."""

    comparison: Comparison
    basis: str
    scores: dict[Entry, float]

    @property
    def best(self) -> Entry:
        return next(iter(self.scores))

    @cached_property
    def utterances(self) -> int:
        record = self.best.record
        scored = (p for p in record.slices if self.basis != NEXT or (p.learned_at or 0) >= record.base)
        return sum(len(piece.utterances) for piece in scored)

    @cached_property
    def tied(self) -> list[Entry]:
        best, *others = self.scores
        if self.basis == NEXT:  # no predictions are kept to pair
            return [e for e in others if _is_within_noise(self.scores[best], self.scores[e], self.utterances)]
        leads = holm(best.minus(each) for each in others)
        return [each for each, lead in zip(others, leads, strict=True) if lead.p is not None and not is_gain(lead)]

    @property
    def summary(self) -> str:
        where = "on the next period, before learning it" if self.basis == NEXT else "at the end"
        text = f"{self.best.label} scores best {where} ({self.scores[self.best]:.1f})."
        if self.tied:
            text += f" But the seeds and test utterances are too few to tell it from {self._listed(self.tied)}."
        return text

    @property
    def remarks(self) -> list[str]:
        """What else a reader needs in order to choose."""
        found, bound = [], self.comparison.best_bound
        for cost, word in (("update_seconds", "updates {:.0f} times as fast"), ("model_mb", "is {:.0f} times smaller")):
            costs = {e: c.mean for e in (self.best, *self.tied) if (c := e.estimate(cost)) and self._is_timed_alike(e)}
            cheapest = min(costs, key=costs.__getitem__, default=self.best)
            if costs.get(self.best, 0) > CHEAPER * costs.get(cheapest, 0) > 0:
                found.append(f"Of those, {cheapest.label} {word.format(costs[self.best] / costs[cheapest])}.")
        if bound and self.basis != NEXT and (gap := self.best.gap_to(bound)):
            side = "under" if gap.mean > 0 else "above"
            found.append(f"{self.best.label} ends {abs(gap.mean):.1f} {side} retraining on all data.")
        elif not bound:
            found.append("No bound has been run, so it is not known how far these are from retraining.")
        free = next((each for each in self.scores if each.record.category == "rehearsal-free"), self.best)
        if free is not self.best:
            found.append(f"If you may store no utterances, the best is {self._listed([free])}.")
        return found

    @property
    def limits(self) -> str:
        return row.limits if (row := about(self.best.record)) else ""

    @property
    def measure(self) -> str:
        return metrics()[self.basis].title

    def _is_timed_alike(self, entry: Entry) -> bool:
        return entry.hardware == self.best.hardware

    def _listed(self, entries: Sequence[Entry]) -> str:
        return ", ".join(f"{each.label} ({self.scores[each]:.1f})" for each in entries)


def advice(comparison: Comparison) -> Advice | None:
    """Bounds, points of a sweep, rows on another encoder and figures of an earlier protocol are no ground for any.

    On a stream in time order, what counts is the data that comes after an update.
    """
    basis = NEXT if any(entry.values(NEXT) for entry in comparison.entries) else comparison.metric
    scores = {e: found.mean for e in comparison.contenders if (found := e.estimate(basis))}
    ranked = dict(sorted(scores.items(), key=lambda pair: -pair[1]))
    return Advice(comparison, basis, ranked) if scores and not comparison.caveat else None


def overview(comparisons: Sequence[Comparison]) -> Table:
    rows = []
    for found in filter(None, map(advice, comparisons)):
        on = found.comparison
        figures = metric_column(on.metric), comparable_time(on), metric_column("model_mb")
        for entry in (found.best, *found.tied):
            why = "Best" if entry is found.best else "Cannot be told from the best"
            rows.append([Value(on.title), Value(entry.label), Value(why), *(each.cell(entry) for each in figures)])
    columns = ["Board", "Strategy", "Why", "Final score", "Updates (s)", "Size (MB)"]
    note = "The score is the board's main one. Times compare only within a board. Earlier protocols are left out."
    return Table("overview", "Which strategy to pick", columns, {"": rows}, note)


def _is_within_noise(one: float, other: float, count: int) -> bool:
    """By the 95% interval of a difference between two shares."""
    return one - other <= 1.96 * math.sqrt((one * (100 - one) + other * (100 - other)) / max(count, 1))
