"""Metrics of the sparse matrix R[i][j], the score on slice j after step i."""

from collections.abc import Iterator, Mapping
from statistics import fmean


def retention(
    matrix: Mapping[int, Mapping[str, float]], learned_at: Mapping[str, int | None]
) -> Iterator[tuple[int, dict[str, float]]]:
    """Yield `forgetting` and `bwt` for each step that scores every slice learned before it.

    Forgetting is the best earlier score minus the present one (Chaudhry et al. 2018), counted from the step
    that learned the slice. Backward transfer is the present score minus the score at that step (Lopez-Paz
    and Ranzato 2017). Both are means over the earlier slices.
    """
    first: dict[str, float] = {}
    best: dict[str, float] = {}
    for step, row in sorted(matrix.items()):
        if first and first.keys() <= row.keys():
            forgetting = fmean(best[name] - row[name] for name in first)
            yield step, {"forgetting": forgetting, "bwt": fmean(row[name] - first[name] for name in first)}
        for name, score in row.items():
            if learned_at[name] == step:
                first[name] = best[name] = score
            elif name in best:
                best[name] = max(best[name], score)
