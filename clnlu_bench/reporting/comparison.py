"""Entries that may be compared, and their ranks."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from clnlu_bench import registry
from clnlu_bench.boards.board import unswept
from clnlu_bench.problems.metrics import Metric
from clnlu_bench.problems.statistics import Difference, holm, shared_ranks
from clnlu_bench.records.schema import Failure, Hardware, Record
from clnlu_bench.reporting.entry import Entry, Outcome
from clnlu_bench.streams.splits import grouped

MOST_SLICES = 9
CATEGORIES = {"rehearsal-free": "Rehearsal-free", "rehearsal": "Rehearsal", "bound": "Bounds"}
Trait = TypeVar("Trait")


class Standing(NamedTuple):
    """`behind` is the league's best minus this entry. An entry that lacks a scenario has no rank."""

    entry: Entry
    rank: int | None = None
    behind: Difference | None = None


@dataclass(frozen=True, eq=False)
class Comparison:
    """Entries of one board that were scored on the same streams, split and protocol.

    `number` tells apart the comparisons that were made together. The `parts` of one share its number.
    """

    title: str
    scenarios: Sequence[str]
    entries: Sequence[Entry]
    failures: Sequence[Failure]
    number: int = 1

    @property
    def record(self) -> Record:
        return self.settled[0].record

    @property
    def caveat(self) -> str:
        """Why these figures, if they follow an earlier protocol, are no ground for picking a strategy."""
        return str(registry.about()["earlier_protocols"].get(str(self.record.protocol), ""))

    @property
    def metric(self) -> str:
        return self.record.problem.main.name

    def recorded(self, metrics: Iterable[Metric]) -> list[str]:
        """The names of those for which some entry has a final figure."""
        return [each.name for each in metrics if any(entry.values(each.name) for entry in self.entries)]

    @property
    def has_few_slices(self) -> bool:
        """Few enough for a column each, as languages are."""
        return not self.parts and len(self.record.order) <= MOST_SLICES and len(self.record.slices) > 1

    @cached_property
    def parts(self) -> list["Comparison"]:
        """The comparison on each scenario alone, if there are several."""
        return [self.on(scenario) for scenario in self.scenarios] if len(self.scenarios) > 1 else []

    def on(self, scenario: str) -> "Comparison":
        entries = [
            replace(entry, scenarios=[scenario], outcomes=outcomes)
            for entry in self.entries
            if (outcomes := [each for each in entry.outcomes if each.record.scenario == scenario])
        ]
        failures = [failure for failure in self.failures if failure.scenario == scenario]
        return Comparison(scenario, [scenario], entries, failures, self.number)

    @cached_property
    def steps(self) -> list[int]:
        """The steps that have a score. Streams of different lengths have none in common."""
        records = [each.record for entry in self.entries for each in entry.outcomes]
        if len({(record.base, len(record.order)) for record in records}) > 1:
            return []
        return sorted({step.step for record in records for step in record.steps if step.scores})

    @cached_property
    def settled(self) -> Sequence[Entry]:
        """The entries that decide what is usual here: the published ones, if there are any."""
        return [entry for entry in self.entries if entry.published] or self.entries

    @cached_property
    def hardware(self) -> Hardware:
        """The set-up on which most entries were timed."""
        return Counter(entry.hardware for entry in self.settled).most_common(1)[0][0]

    @cached_property
    def skips_steps(self) -> bool:
        """Whether any record scored only the new slice at some step, as those of a long stream do."""
        return any(len(each.schedule) < len(each.record.steps) for entry in self.settled for each in entry.outcomes)

    @cached_property
    def _usual_schedules(self) -> dict[str, tuple[int, ...]]:
        return _commonest((e for entry in self.entries for e in entry.outcomes if e.schedule[1:]), lambda e: e.schedule)

    def has_other_schedule(self, entry: Entry) -> bool:
        """A row that learns everything at once has none."""
        usual = self._usual_schedules
        return any(each.schedule[1:] and each.schedule != usual[each.record.scenario] for each in entry.outcomes)

    @cached_property
    def best_bound(self) -> Entry | None:
        """The bound with the highest score, of those on the board's usual encoder."""
        bounds = self.leagues.get(CATEGORIES["bound"], [])
        return next((each.entry for each in bounds if each.rank and each.entry in self.settled), None)

    @cached_property
    def _usual_encoders(self) -> dict[str, str]:
        return _commonest((each for entry in self.entries for each in entry.outcomes), lambda each: each.encoder)

    def own_encoder(self, entry: Entry) -> str:
        """The encoder by which an entry departs from most others, if it does."""
        usual = self._usual_encoders
        return next((each.encoder for each in entry.outcomes if each.encoder != usual[each.record.scenario]), "")

    def _encoder_title(self, entry: Entry) -> str:
        """The revision is given where the name alone would not tell two encoders apart."""
        own = entry.record.encoder
        revisions = {each.record.encoder.revision for each in self.entries if each.record.encoder.name == own.name}
        return f"{own.name}@{own.revision}" if len(revisions) > 1 else own.name

    @cached_property
    def leagues(self) -> dict[str, list[Standing]]:
        """Entries are ranked against those of the same category and encoder, best first."""
        found = grouped(self.entries, lambda e: (self.own_encoder(e), [*CATEGORIES].index(e.record.category)))
        groups = [entries for _, entries in sorted(found.items())]
        titles = [
            CATEGORIES[first.record.category]
            + (f", other encoder: {self._encoder_title(first)}" if self.own_encoder(first) else "")
            for first, *_ in groups
        ]
        return dict(zip(numbered(titles), map(_ranked, groups), strict=True))

    @property
    def ordered(self) -> list[Entry]:
        return [standing.entry for league in self.leagues.values() for standing in league]

    @property
    def contenders(self) -> list[Entry]:
        """Those that a user could pick: no bound, no point of a sweep, and none on another encoder."""
        usual = (each for each in self.ordered if each.record.category != "bound" and not self.own_encoder(each))
        return [each for each in usual if unswept(each.record.row) == each.record.row]

    @cached_property
    def as_defined(self) -> dict[str, Entry]:
        """Each row as its board defines it. Of several, that on the commonest hardware with the most seeds."""
        entries = [each for each in self.settled if each.is_as_defined]
        entries.sort(key=lambda entry: (entry.hardware == self.hardware, len(entry.by_seed)))
        return {entry.record.row: entry for entry in entries}


def _commonest(outcomes: Iterable[Outcome], trait: Callable[[Outcome], Trait]) -> dict[str, Trait]:
    """By scenario, and among its published records if it has any."""
    groups = grouped(outcomes, lambda each: each.record.scenario)
    voters = {scenario: [each for each in group if each.published] or group for scenario, group in groups.items()}
    return {scenario: Counter(map(trait, group)).most_common(1)[0][0] for scenario, group in voters.items()}


def _ranked(entries: list[Entry]) -> list[Standing]:
    scores = {entry: entry.score.mean for entry in entries if entry.score}
    ranked = sorted(scores, key=lambda entry: (-round(scores[entry], 9), entry.label))
    behind = [None, *holm(ranked[0].minus(other) for other in ranked[1:])]
    standings = map(Standing, ranked, shared_ranks(ranked, Entry.minus), behind)
    return [*standings, *(Standing(entry) for entry in entries if entry not in scores)]


def numbered(names: Iterable[str]) -> list[str]:
    """Make names distinct by numbering the repeats."""
    distinct: list[str] = []
    for name in names:
        candidate, count = name, 1
        while candidate in distinct:
            count += 1
            candidate = f"{name} #{count}"
        distinct.append(candidate)
    return distinct
