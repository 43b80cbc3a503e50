from functools import cache

import numpy as np
import pytest
from scipy import stats

from ragsnap.evaluator.comparison.statistics import (
    ALPHA,
    _sign_flip_interval,
    _subsets,
    detectable,
    estimate,
    holm,
    p_value,
)

SHORT_AND_LONG = [200, pytest.param(1000, marks=pytest.mark.stress)]


def differences(random, cases, gain):
    """Draw changes in recall of three documents, in easy and hard cases, with the mean `gain`."""
    ease = random.uniform(0.1, 0.8, cases)
    return list((random.binomial(3, ease + gain) - random.binomial(3, ease)) / 3)


@cache
def _p_of_sorted(values):
    return p_value(values)


def has_verdict(values, comparisons=1):
    """Run the test as `compare` does, when the other comparisons show nothing."""
    p = _p_of_sorted(tuple(sorted(value for value in values if value)))
    return holm([p] + [1.0] * (comparisons - 1))[0] < ALPHA


@pytest.mark.parametrize("trials", SHORT_AND_LONG)
@pytest.mark.parametrize("cases", [12, 100])
def test_equal_versions_are_seldom_called_different(cases, trials):
    random = np.random.default_rng(cases)
    assert sum(has_verdict(differences(random, cases, 0)) for _ in range(trials)) <= 0.065 * trials


@pytest.mark.parametrize("trials", SHORT_AND_LONG)
def test_the_interval_covers_the_true_delta(trials):
    random = np.random.default_rng(1)
    found = [estimate(differences(random, 100, 0.05)) for _ in range(trials)]
    assert sum(each.low <= 0.05 <= each.high for each in found) >= 0.92 * trials


def changed(random, cases, change, documents, noise):
    """Draw changes in recall with the mean `change`, which falls on whole cases.

    In each other case, each document is gained or lost by chance with the probability `noise`.
    """
    chance = random.choice([-1, 0, 1], (cases, documents), p=[noise / 2, 1 - noise, noise / 2])
    return np.where(random.random(cases) < change, 1.0, chance.mean(axis=1))


def share_shown(cases, documents, noise, comparisons, trials, scale=1.0):
    """Take the figure from two equal versions, then see how often such a change gets a verdict."""
    random = np.random.default_rng([cases, documents, comparisons])
    shown = 0
    for _ in range(trials // 10):
        figure = detectable(changed(random, cases, 0, documents, noise), comparisons)
        for _ in range(10):
            values = changed(random, cases, scale * figure, documents, noise)
            shown += has_verdict(values, comparisons)
    return shown / trials


@pytest.mark.parametrize("cases", [12, 32, 100])
@pytest.mark.parametrize(
    ("documents", "noise", "comparisons"), [(1, 0, 1), (1, 0.2, 4), (3, 0.2, 1)]
)
def test_a_change_that_could_have_been_shown_is_shown(cases, documents, noise, comparisons):
    assert share_shown(cases, documents, noise, comparisons, trials=200) >= 0.75


@pytest.mark.stress
@pytest.mark.parametrize("cases", [12, 32, 100])
@pytest.mark.parametrize(("documents", "noise"), [(1, 0), (1, 0.1), (1, 0.4), (3, 0.1), (3, 0.4)])
@pytest.mark.parametrize("comparisons", [1, 4])
def test_it_is_shown_under_any_noise(cases, documents, noise, comparisons):
    assert share_shown(cases, documents, noise, comparisons, trials=1000) >= 0.75


@pytest.mark.parametrize("cases", [12, 32, 100])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_change_a_quarter_smaller_is_missed_too_often(cases, noise):
    assert share_shown(cases, 1, noise, 1, trials=100, scale=0.75) < 0.75


def test_on_smooth_data_it_agrees_with_the_t_test_in_any_order():
    values = np.random.default_rng(2).normal(0.03, 0.2, 200)
    found, reference = estimate(list(values)), stats.ttest_1samp(values, 0)
    inverted = _sign_flip_interval(np.sort(values), 1, 1)
    assert inverted == pytest.approx(reference.confidence_interval(), abs=0.002)
    assert (found.low, found.high) == pytest.approx(inverted, abs=0.01)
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
    assert detectable([0.0] * 6) < 1 == detectable([0.0] * 6, comparisons=2)
    assert stats.binom.sf(5, 100, detectable([0.0] * 100)) == pytest.approx(0.8, abs=0.001)


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def total(sample, axis):
    return sample.sum(axis).round(9)


@pytest.mark.parametrize("seed", range(20))
def test_an_exact_p_value_and_the_ends_of_its_interval_are_scipys(seed):
    def exact(sample):
        test = stats.permutation_test((sample,), total, permutation_type="samples")
        return test.pvalue

    random = np.random.default_rng(seed)
    values = np.array(differences(random, random.integers(7, 13), 0.15))
    found = estimate(list(values))
    assert found.p == pytest.approx(exact(values), abs=1e-12)
    low, high = _sign_flip_interval(np.sort(values), 1, 1)
    assert found.low - 1e-9 <= low and high <= found.high + 1e-9
    for end, outwards in ((low, -1e-6), (high, 1e-6)):
        assert exact(values - end - outwards) <= ALPHA < exact(values - end)


@pytest.mark.parametrize("cases", [30, 300])
def test_a_sampled_p_value_is_scipys_on_the_same_draws(cases):
    values = np.sort(np.random.default_rng(cases).normal(0.02, 0.2, cases)).round(12)
    signs = 1 - 2 * np.concatenate(list(_subsets(cases, 9999))).astype(int)
    reference = stats.monte_carlo_test(values, lambda size: values * signs, total, n_resamples=9999)
    assert p_value(values) == pytest.approx(reference.pvalue, abs=1e-12)


@pytest.mark.parametrize(("cases", "moved"), [(12, 0), (40, 8), (100, 100), (3000, 600)])
def test_the_change_that_can_be_shown_has_the_power_that_scipy_gives(cases, moved):
    change = detectable([1.0] * moved + [0.0] * (cases - moved))
    moving, moves = min(1, moved / cases + change), np.arange(1, cases + 1)
    most_losses = stats.binom.ppf(ALPHA / 2, moves, 0.5) - 1
    verdicts = stats.binom.cdf(most_losses, moves, (moving - change) / 2 / moving)
    assert stats.binom.pmf(moves, cases, moving) @ verdicts == pytest.approx(0.8, abs=1e-4)
