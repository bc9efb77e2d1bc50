"""The counts from which every score is computed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# Where intents and slots are predicted together, this starts an intent's label.
INTENT = "intent="


class Counts(NamedTuple):
    """How many spans or intents were right, were predicted, and were there to find."""

    hits: int
    predicted: int
    gold: int

    @property
    def f1(self) -> float:
        return 200 * self.hits / (self.predicted + self.gold) if self.hits else 0.0


def total(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(Counts(0, 0, 0), *counts, strict=True)))


@dataclass(frozen=True)
class Tally:
    by_label: dict[str, Counts]
    by_utterance: list[Counts]

    @property
    def overall(self) -> Counts:
        return total(self.by_label.values())

    @property
    def slots(self) -> list[Counts]:
        return [counts for label, counts in self.by_label.items() if not label.startswith(INTENT)]

    @property
    def intents(self) -> Counts:
        return total([each for label, each in self.by_label.items() if label.startswith(INTENT)] or [self.overall])


def pooled(tallies: Iterable[Tally]) -> Tally:
    by_label: dict[str, list[Counts]] = {}
    by_utterance = []
    for each in tallies:
        by_utterance += each.by_utterance
        for label, counts in each.by_label.items():
            by_label.setdefault(label, []).append(counts)
    return Tally({label: total(counts) for label, counts in by_label.items()}, by_utterance)
