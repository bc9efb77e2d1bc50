import numpy as np
import pytest
from scipy import stats

from clnlu_bench.problems.statistics import (
    Difference,
    estimate,
    holm,
    influence,
    paired_test,
    pareto_front,
    shared_ranks,
)
from clnlu_bench.problems.tally import Counts


def test_the_interval_is_students():
    values = [91.2, 93.0, 92.1, 92.9]
    mean, margin, seeds = estimate(values)
    interval = stats.t.interval(0.95, 3, np.mean(values), stats.sem(values))
    assert (mean - margin, mean + margin, seeds) == pytest.approx((*interval, 4))
    assert estimate([90]) == (90, None, 1)


def test_seeds_alone_give_the_paired_t_test():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 5))
    assert paired_test(list(ours - theirs)).p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert [paired_test(each).p for each in ([3], [0, 0], [2, 2])] == [None, 1, 0]


def test_one_seed_gives_the_paired_t_test_over_utterances():
    ours, theirs = (np.random.default_rng(1).random((2, 200)) < [[0.9], [0.8]]).astype(int)
    moves = [influence([[Counts(hit, 1, 1) for hit in hits]]) for hits in (ours, theirs)]
    found = paired_test([100 * (ours - theirs).mean()], moves[0] - moves[1])
    assert found.p == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


@pytest.mark.parametrize("sizes", [[400], [300, 60]])
def test_influence_gives_the_bootstraps_standard_error(sizes):
    chance, pools, resampled = np.random.default_rng(2), [], []
    for size in sizes:
        gold = chance.integers(0, 5, size)
        hits = chance.binomial(gold, 0.8)
        counts = np.stack([hits, hits + chance.poisson(0.3, size), gold], axis=1)
        pools.append([Counts(*row) for row in counts])
        sums = counts[chance.integers(0, size, (3000, size))].sum(axis=1)
        resampled.append(200 * sums[:, 0] / sums[:, 1:].sum(axis=1))
    assert np.linalg.norm(influence(pools)) == pytest.approx(np.mean(resampled, axis=0).std(), rel=0.05)


@pytest.mark.parametrize(("by_seed", "by_utterance"), [(0, 0), (1, 0), (0, 1), (1, 1)])
def test_equal_rows_are_seldom_told_apart_whatever_their_noise(by_seed, by_utterance):
    chance, alarms = np.random.default_rng(3), 0
    for _ in range(1000):
        noise = by_seed * chance.normal(0, 0.2, (3, 1)) + by_utterance * chance.normal(size=200)
        gaps = noise + chance.normal(size=(3, 200))
        alarms += paired_test(list(gaps.mean(axis=1)), (gaps.mean(axis=0) - gaps.mean()) / 200).p < 0.05
    assert alarms <= 80  # Welch's rule is a little bold with three seeds, as docs/reports.md says


def test_holm_keeps_the_order_and_skips_the_untested():
    found = holm(Difference(1, p, 3) for p in (0.04, None, 0.01, 0.03, 0.9))
    assert [each.p for each in found] == pytest.approx([0.09, None, 0.04, 0.09, 0.9])


def test_a_rank_is_shared_down_to_the_first_beaten_row():
    def compare(a, b):
        return Difference(a - b, 0.0001 if a - b > 1 else 0.5, 3)

    assert shared_ranks([95, 94.5, 93.8, 93, 80], compare) == [1, 1, 3, 3, 5]


def test_the_pareto_front():
    assert pareto_front([(5, 90), (1, 80), (1, 70), (3, 75), (9, 90)]) == [(1, 80), (5, 90)]
