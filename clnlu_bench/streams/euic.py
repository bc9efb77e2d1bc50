"""Streams for extensible user intent classification (EUIC; Wang et al., KDD 2021).

Each task draws a few labels from one cluster of related labels, so tasks overlap in their labels. They never
overlap in their texts, since a text that came back would be hidden rehearsal.
"""

import random
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import ceil, floor
from typing import Self

from pydantic import Field, model_validator

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.errors import ClnluError, unknown
from clnlu_bench.streams.splits import by_intent, shuffled
from clnlu_bench.streams.stream import Experience, Stream
from clnlu_bench.streams.tasks import TaskSettings

Clusters = Mapping[str, Sequence[str]]
_FEWEST_TEST_EXAMPLES = 2  # of a label in a task
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


class EuicSettings(TaskSettings):
    min_labels: int = Field(3, ge=2)
    max_labels: int = Field(5, ge=2)

    @model_validator(mode="after")
    def _labels_in_order(self) -> Self:
        if self.min_labels > self.max_labels:
            raise ValueError(f"min_labels ({self.min_labels}) cannot exceed max_labels ({self.max_labels})")
        return self


@dataclass(frozen=True)
class Drift:
    """The base draws from the first `base_clusters`. Then a window of clusters slides over the others."""

    base_clusters: int
    window: int

    def topics(self, clusters: Sequence[str], task: int, settings: TaskSettings) -> Sequence[str]:
        """The clusters that are current at a task."""
        if task < settings.base_tasks:
            return clusters[: self.base_clusters]
        # The window slides on past the last cluster, so that all new clusters stay for equally long.
        moves = len(clusters) - self.base_clusters + self.window - 1
        moved = moves * (task - settings.base_tasks) // (settings.tasks - settings.base_tasks)
        end = self.base_clusters + 1 + moved
        return clusters[max(0, end - self.window) : end]


def euic_stream(
    utterances: Iterable[Utterance],
    clusters: Clusters,
    sizes: Sequence[int | Fraction],
    settings: EuicSettings,
    drift: Drift | None = None,
    barred: Iterable[Utterance] = (),
) -> Stream:
    """Deal utterances into tasks. `sizes` are a task's mean numbers of train, dev and test utterances.

    A `barred` text is left out, whatever its case, spacing and punctuation.
    """
    most_labels = min(floor(sizes[0]), floor(sizes[2]) // _FEWEST_TEST_EXAMPLES)
    if settings.max_labels > most_labels:
        raise ClnluError(f"Tasks of this size have room for {most_labels} labels: lower scenario.max_labels.")
    dealer, names = _Dealer(_distinct(utterances, barred), clusters), list(clusters)
    label_counts = range(settings.min_labels, settings.max_labels + 1)
    base: list[Experience] = []
    later: list[Experience] = []
    for index in range(settings.tasks):
        if index == settings.base_tasks:
            # A memory with one place for each base label must be able to hold any later task.
            base_labels = {utterance.intent for task in base for utterance in task.train}
            label_counts = range(settings.min_labels, min(settings.max_labels, len(base_labels)) + 1)
        task_sizes = [floor(size * (index + 1)) - floor(size * index) for size in sizes]
        topics = drift.topics(names, index, settings) if drift else names
        # Where the current topics have run out of texts, earlier ones come back, and failing those any other.
        task = (
            dealer.deal(topics, label_counts, task_sizes)
            or dealer.deal(names[: names.index(topics[-1])], label_counts, task_sizes)
            or dealer.deal(names, label_counts, task_sizes)
        )
        if task is None:
            raise ClnluError(
                f"The clusters have texts for only {index} tasks of {settings.min_labels} or more labels: "
                "lower scenario.tasks or scenario.min_labels."
            )
        (base if index < settings.base_tasks else later).append(task)
    if drift is None:
        later = shuffled(later, "tasks")  # rare labels run out first, which would be a drift of its own
    numbered = [replace(task, name=f"task-{n:03}-{task.name}") for n, task in enumerate(base + later, start=1)]
    return Stream("tasks", numbered, base=settings.base_tasks, shuffled=drift is None)


def _bare_text(utterance: Utterance) -> str:
    return _NOT_ALPHANUMERIC.sub("", utterance.text.lower())


def _distinct(utterances: Iterable[Utterance], barred: Iterable[Utterance]) -> list[Utterance]:
    """Each text once, whatever its case, spacing and punctuation. A text with two intents is dropped."""
    first: dict[str, Utterance] = {}
    dropped = set(map(_bare_text, barred))
    for utterance in utterances:
        key = _bare_text(utterance)
        if first.setdefault(key, utterance).intent != utterance.intent:
            dropped.add(key)
    return [utterance for key, utterance in first.items() if key not in dropped]


class _Dealer:
    """Holds the texts that no task has yet."""

    def __init__(self, utterances: Iterable[Utterance], clusters: Clusters) -> None:
        texts = by_intent(utterances)
        labels = [label for cluster in clusters.values() for label in cluster]
        for label in labels:
            if label not in texts:
                raise unknown("label in a cluster", label, texts)
        self.clusters = clusters
        self.unused = {label: shuffled(texts[label], label) for label in labels}
        self.rng = random.Random("euic")

    def deal(self, topics: Sequence[str], label_counts: range, sizes: Sequence[int]) -> Experience | None:
        """A task, named after its cluster, or None if none of `topics` has enough texts left."""
        shares = {count: sum(ceil(size / count) for size in sizes) for count in label_counts}
        options = {name: found for name in topics if (found := self._candidates(name, shares))}
        if not options:
            return None
        # A cluster weighs as much as it has labels to offer, so that all labels recur about equally often.
        weights = [len(candidates[max(candidates)]) for candidates in options.values()]
        (name,) = self.rng.choices(list(options), weights)
        count = self.rng.choice(list(options[name]))
        labels = self.rng.sample(options[name][count], count)
        train, dev, test = ([self.unused[labels[i % count]].pop() for i in range(size)] for size in sizes)
        return Experience(name, train, dev, test)

    def _candidates(self, cluster: str, shares: Mapping[int, int]) -> dict[int, list[str]]:
        """For each size of task that the cluster can still fill, the labels that can give their share."""
        stocked = {
            count: [label for label in self.clusters[cluster] if len(self.unused[label]) >= share]
            for count, share in shares.items()
        }
        return {count: labels for count, labels in stocked.items() if len(labels) >= count}
