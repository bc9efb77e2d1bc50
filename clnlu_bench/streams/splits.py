"""Seeded ways to divide utterances, which give the same parts on every machine."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from clnlu_bench.data.utterance import Utterance

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def shuffled(items: Iterable[Item], seed: str) -> list[Item]:
    result = list(items)
    random.Random(seed).shuffle(result)
    return result


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items under each key, all in the order in which they come."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_intent(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    return grouped(utterances, lambda utterance: utterance.intent or "")


def hold_out_dev(utterances: Sequence[Utterance]) -> tuple[list[Utterance], list[Utterance]]:
    """Train and dev data. Dev is a tenth, drawn first from texts that occur once and so are not in train."""
    counts = Counter(utterance.text for utterance in utterances)
    drawn = sorted(shuffled(utterances, "dev"), key=lambda utterance: counts[utterance.text] > 1)
    size = len(drawn) // 10
    return shuffled(drawn[size:], "train"), drawn[:size]


def rarest_labels(labels: Sequence[Sequence[str]]) -> list[str]:
    """Of each utterance's labels, the one that the fewest have. It is empty where there is none."""
    counts = Counter(label for own in labels for label in own)
    return [min(own, key=lambda label: (counts[label], label), default="") for own in labels]
