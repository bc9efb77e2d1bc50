"""Scores from predictions. A slot is a span, as conlleval and seqeval's default mode find it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from clnlu_bench.streams.stream import Kind, Slice, labels_of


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


def main_metric(kind: Kind) -> str:
    return "slot_f1" if kind == "slots" else "accuracy"


def tally(kind: Kind, gold: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]) -> Tally:
    """Compare labels utterance by utterance: a tag for each word, or a single intent."""
    hits, guesses, truths = Counter[str](), Counter[str](), Counter[str]()
    by_utterance = []
    for truth, guess in zip(gold, predicted, strict=True):
        wanted, found = _items(kind, truth), _items(kind, guess)
        for counter, items in ((hits, wanted & found), (guesses, found), (truths, wanted)):
            for label, _, _ in items:
                counter[label] += 1
        by_utterance.append(Counts(len(wanted & found), len(found), len(wanted)))
    by_label = {label: Counts(hits[label], guesses[label], truths[label]) for label in sorted(guesses | truths)}
    return Tally(by_label, by_utterance)


def tally_slice(kind: Kind, piece: Slice, labels: Sequence[str], predicted: Iterable[Sequence[int]]) -> Tally:
    """Tally predictions that are indices into `labels`."""
    gold = (labels_of(utterance, kind) for utterance in piece.utterances)
    return tally(kind, gold, ([labels[index] for index in ids] for ids in predicted))


def _items(kind: Kind, labels: Sequence[str]) -> set[tuple[str, int, int]]:
    if kind != "slots":
        return {(labels[0], 0, 0)}
    # seqeval imports scikit-learn, which reading records can do without.
    from seqeval.metrics.sequence_labeling import get_entities

    return set(get_entities(list(labels)))


def scores(kind: Kind, *tallies: Tally) -> dict[str, float]:
    """The scores, from 0 to 100, of the pooled tallies. Slot F1 is undefined where no slot occurs."""
    pooled: dict[str, list[Counts]] = {}
    for each in tallies:
        for label, counts in each.by_label.items():
            pooled.setdefault(label, []).append(counts)
    by_label = [total(counts) for counts in pooled.values()]
    if not by_label:
        return {}
    overall = total(by_label)
    if kind == "slots":
        return {"slot_f1": overall.f1}
    return {"accuracy": 100 * overall.hits / overall.gold, "macro_f1": fmean(c.f1 for c in by_label)}


def headline(kind: Kind, base: int, tallies: Sequence[tuple[Slice, Tally]]) -> dict[str, float]:
    """The scores of a step: pooled over slices or, where tasks are known, the mean over tasks."""
    if kind != "tasks":
        return scores(kind, *(each for _, each in tallies))
    by_task = [(piece.task, scores(kind, each)) for piece, each in tallies]
    groups = {"": [s for _, s in by_task], "_new": [s for task, s in by_task if task >= base]}
    return {
        metric + suffix: fmean(each[metric] for each in group)
        for suffix, group in groups.items()
        if group
        for metric in group[0]
    }
