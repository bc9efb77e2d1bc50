"""How far confidences can be trusted, and how well they tell requests that a model was never taught."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from math import ceil

from clnlu_bench.data.utterance import Utterance
from clnlu_bench.problems.frame import Frame
from clnlu_bench.problems.problem import Problem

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


def confidence_figures(
    problem: Problem, labels: Iterable[str], pairs: Sequence[tuple[Utterance, Frame]], out_of_scope: Sequence[float]
) -> dict[str, float]:
    """`pairs` are what a step is scored on, and `out_of_scope` the confidences in requests that it cannot know."""
    has_intent, taught = "intent" in problem.targets, set(labels)
    judged = [(f.confidence, f.intent == u.intent if has_intent else f.tags == u.tags) for u, f in pairs]
    figures = {"calibration_error": calibration_error(judged)} if judged else {}
    if out_of_scope and (known := [f.confidence for u, f in pairs if problem.labels(u)[0] in taught]):
        figures["oos_auroc"] = auroc(known, out_of_scope)
    return figures
