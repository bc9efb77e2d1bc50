import numpy as np
import pytest

from clnlu_bench.problems import matrix as ours


def retention(matrix, learned_at):
    columns = [(at, {i: row[name] for i, row in matrix.items() if name in row}) for name, at in learned_at.items()]
    return [(step, found) for step in matrix if (found := ours.retention(columns, step))]


@pytest.mark.parametrize("seed", range(10))
def test_forgetting_and_transfer_follow_their_definitions(seed):
    size = 3 + seed
    scores = np.random.default_rng(seed).uniform(0, 100, (size, size))
    matrix = {i: {str(j): scores[i, j] for j in range(size)} for i in range(size)}
    found = dict(retention(matrix, {str(j): j for j in range(size)}))
    assert list(found) == list(range(1, size))
    for i in found:
        forgetting = (np.tril(scores)[:i, :i].max(axis=0) - scores[i, :i]).mean()
        transfer = (scores[i, :i] - scores.diagonal()[:i]).mean()
        forward = scores.diagonal(1)[:i].mean()
        assert found[i] == pytest.approx({"forgetting": forgetting, "bwt": transfer, "fwt": forward})


def test_a_sparse_matrix_has_figures_only_where_all_earlier_slices_are_scored():
    matrix = {
        1: {"a": 90, "b": 80, "rest": 5},
        2: {"c": 70},
        3: {"a": 60, "b": 85, "c": 50, "d": 99, "rest": 0},
    }
    found = dict(retention(matrix, {"a": 1, "b": 1, "c": 2, "d": 3, "rest": None}))
    assert found == {3: {"forgetting": 15, "bwt": -15}}


def test_one_step_has_nothing_to_forget():
    assert not list(retention({4: {"a": 90, "b": 80}}, {"a": 0, "b": 4}))
