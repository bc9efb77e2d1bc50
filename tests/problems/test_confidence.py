import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score

from clnlu_bench.problems.confidence import auroc, calibration_error


@pytest.mark.parametrize("seed", range(10))
def test_auroc_is_scikit_learns_with_ties(seed):
    chance = np.random.default_rng(seed)
    known, unknown = chance.beta(3, 1, 50).round(1), chance.beta(2, 2, 30).round(1)
    expected = 100 * roc_auc_score([1] * 50 + [0] * 30, [*known, *unknown])
    assert auroc(known.tolist(), unknown.tolist()) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(10))
def test_calibration_error_weighs_the_gaps_of_scikit_learns_curve(seed):
    chance = np.random.default_rng(seed)
    sure = np.array([0, 1, *chance.beta(3, 1, 200)])
    right = chance.random(len(sure)) < sure**2
    accuracy, confidence = calibration_curve(right, sure, n_bins=15)
    sizes = np.histogram(sure, 15, (0, 1))[0]
    expected = 100 * np.average(abs(accuracy - confidence), weights=sizes[sizes > 0])
    assert calibration_error(list(zip(sure.tolist(), right.tolist(), strict=True))) == pytest.approx(expected)
