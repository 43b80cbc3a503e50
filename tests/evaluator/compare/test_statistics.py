import numpy as np
import pytest
from scipy import stats

from ragsnap.evaluator.compare.statistics import ALPHA, detectable, estimate, holm

TRIALS = 1000


def differences(random, cases, gain):
    """Draw changes in recall of three documents, in easy and hard cases, with the mean `gain`."""
    ease = random.uniform(0.1, 0.8, cases)
    return list((random.binomial(3, ease + gain) - random.binomial(3, ease)) / 3)


@pytest.mark.parametrize("cases", [12, 100])
def test_equal_versions_are_seldom_called_different(cases):
    random = np.random.default_rng(cases)
    found = [estimate(differences(random, cases, 0)) for _ in range(TRIALS)]
    assert sum(each.p < ALPHA for each in found) <= 0.065 * TRIALS


def test_the_interval_covers_the_true_delta():
    random = np.random.default_rng(1)
    found = [estimate(differences(random, 100, 0.05)) for _ in range(TRIALS)]
    assert sum(each.low <= 0.05 <= each.high for each in found) >= 0.92 * TRIALS


def test_on_smooth_data_it_agrees_with_the_t_test_in_any_order():
    values = np.random.default_rng(2).normal(0.03, 0.2, 200)
    found, reference = estimate(list(values)), stats.ttest_1samp(values, 0)
    assert (found.low, found.high) == pytest.approx(reference.confidence_interval(), abs=0.002)
    assert found.p == pytest.approx(reference.pvalue, abs=0.02)
    assert estimate(list(values[::-1])) == found


@pytest.mark.parametrize("wins", range(13))
def test_on_a_dozen_cases_the_interval_agrees_with_the_exact_test(wins):
    found = estimate([1.0] * wins + [0.0] * (12 - wins))
    assert found.p == pytest.approx(min(1, 2 / 2**wins))
    assert (found.low > 0) == (found.p < ALPHA) == (wins >= 6)


def test_sums_that_are_equal_on_paper_tie():
    thirds = [1, 1, 1, 1, 2, 2, -2, -1, 3]
    assert estimate([n / 3 for n in thirds]).p == estimate([n / 4 for n in thirds]).p


def test_few_cases_or_few_moves_claim_little():
    assert (estimate([0.5] * 3).low, estimate([0.5]).high, detectable([0.5] * 3)) == (-1, 1, 1)
    assert detectable([0.0] * 100) == pytest.approx(0.03, abs=0.001)


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
