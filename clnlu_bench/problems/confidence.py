"""How far confidences can be trusted, and how well they tell requests that a model was never taught."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import ceil

BINS = 15


def auroc(known: Sequence[float], unknown: Sequence[float]) -> float:
    """The chance, in percent, that a known request has the higher confidence. A tie counts half."""
    rising = sorted(unknown)
    return 50 * sum(bisect_left(rising, each) + bisect_right(rising, each) for each in known) / len(known) / len(rising)


def calibration_error(judged: Sequence[tuple[float, bool]]) -> float:
    """From confidences and whether each was right: the expected calibration error of Guo et al. 2017, in points."""
    gaps = [0.0] * (BINS + 1)
    for confidence, is_right in judged:
        gaps[max(1, ceil(confidence * BINS))] += confidence - is_right
    return 100 * sum(map(abs, gaps)) / len(judged)
