"""Intervals, the paired test and shared ranks. All are closed forms, so a report needs no random numbers."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

# Student's t from scipy.special, because importing scipy.stats would slow every `clnlu run` by a second.
from scipy.special import stdtr, stdtrit

from clnlu_bench.problems.tally import Counts

ALPHA = 0.05
Array = NDArray[np.float64]
Ranked = TypeVar("Ranked")


class Estimate(NamedTuple):
    """A mean over seeds. `margin` is half its 95% interval, which one seed does not have."""

    mean: float
    margin: float | None
    seeds: int


class Difference(NamedTuple):
    """A mean difference and its two-sided p-value, which is None where nothing could be tested."""

    mean: float
    p: float | None
    seeds: int


def estimate(values: Sequence[float]) -> Estimate:
    count, mean = len(values), fmean(values)
    if count == 1:
        return Estimate(mean, None, 1)
    return Estimate(mean, float(stdtrit(count - 1, 1 - ALPHA / 2)) * _mean_variance(values) ** 0.5, count)


def influence(pools: Sequence[Sequence[Counts]]) -> Array:
    """How far each utterance moves the mean of the pools' F1, by the delta method. Shape [utterances].

    The squares add up to that mean's sampling variance. For intents, F1 over these counts is accuracy.
    """
    moves = []
    for pool in pools:
        hits, predicted, gold = np.array(pool, dtype=float).reshape(-1, 3).T
        spans, size = max((predicted + gold).sum(), 1), len(hits)
        move = 200 * (hits - hits.sum() / spans * (predicted + gold)) / spans
        moves.append(move * math.sqrt(size / max(size - 1, 1)) / len(pools))
    return np.concatenate(moves)


def paired_test(by_seed: Sequence[float], by_utterance: Array | None = None) -> Difference:
    """Test whether paired differences are zero, taking both seeds and test utterances as samples.

    `by_utterance` is the difference of two rows' `influence`, as a mean over the seeds. The two variances
    add up, and Welch and Satterthwaite's rule gives the degrees of freedom.
    """
    count, mean = len(by_seed), fmean(by_seed)
    parts = [(_mean_variance(by_seed), count - 1)] if count > 1 else []
    if by_utterance is not None and len(by_utterance) > 1:
        parts.append((float(np.square(by_utterance).sum()), len(by_utterance) - 1))
    if not parts:
        return Difference(mean, None, count)
    variance = sum(part for part, _ in parts)
    if variance < 1e-20:
        return Difference(mean, float(abs(mean) < 1e-9), count)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts)
    return Difference(mean, 2 * float(stdtr(freedom, -abs(mean) / variance**0.5)), count)


def holm(differences: Iterable[Difference]) -> list[Difference]:
    """Correct a family of tests for their number (Holm 1979)."""
    corrected = list(differences)
    tested = sorted((each.p, index) for index, each in enumerate(corrected) if each.p is not None)
    floor = 0.0
    for position, (p, index) in enumerate(tested):
        floor = min(1, max(floor, p * (len(tested) - position)))
        corrected[index] = corrected[index]._replace(p=floor)
    return corrected


def is_gain(difference: Difference) -> bool:
    return difference.p is not None and difference.p < ALPHA and difference.mean > 0


def shared_ranks(rows: Sequence[Ranked], compare: Callable[[Ranked, Ranked], Difference]) -> list[int]:
    """Rank rows that come best first. A rank is shared down to the first row that its leader beats."""
    ranks: list[int] = []
    while len(ranks) < len(rows):
        leader, *rest = rows[len(ranks) :]
        beaten = [is_gain(each) for each in holm(compare(leader, other) for other in rest)]
        ranks += [len(ranks) + 1] * (1 + [*beaten, True].index(True))
    return ranks


def pareto_front(points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The (cost, score) points that no other matches on one and beats on the other, cheapest first."""
    front: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or score > front[-1][1]:
            front.append((cost, score))
    return front


def _mean_variance(values: Sequence[float]) -> float:
    mean, count = fmean(values), len(values)
    return math.fsum((value - mean) ** 2 for value in values) / (count * (count - 1))
