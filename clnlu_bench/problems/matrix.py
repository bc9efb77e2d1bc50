"""Metrics of the sparse matrix R[i][j], the score on slice j after step i."""

from collections.abc import Mapping, Sequence
from statistics import fmean


def retention(slices: Sequence[tuple[int | None, Mapping[int, float]]], step: int) -> dict[str, float]:
    """`forgetting`, `bwt` and `fwt`, from the step that learned each slice and its scores by step.

    Forgetting is the best earlier score minus the present one (Chaudhry et al. 2018), counted from the step
    that learned the slice. Backward transfer is the present score minus the score at that step (Lopez-Paz
    and Ranzato 2017). Both are means over the earlier slices, and need all of them to be scored at this step.
    Forward transfer is the mean score, one step before it was learned, of each slice that has arrived since the base.
    """
    ahead = [scores[start - 1] for start, scores in slices if start and start <= step and start - 1 in scores]
    forward = {"fwt": fmean(ahead)} if ahead else {}
    earlier = [(start, scores) for start, scores in slices if start is not None and start < step and start in scores]
    if not earlier or not all(step in scores for _, scores in earlier):
        return forward
    lost = (max(s for at, s in scores.items() if start <= at < step) - scores[step] for start, scores in earlier)
    return {
        "forgetting": fmean(lost),
        "bwt": fmean(scores[step] - scores[start] for start, scores in earlier),
    } | forward
