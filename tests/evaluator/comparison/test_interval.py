from functools import cache

import numpy as np
import pytest
from scipy import stats

from ragsnap.evaluator.comparison.scale import Scale
from ragsnap.evaluator.comparison.statistics import ALPHA, estimate, p_value

# The chance of each move of a case's score. All other cases stay as they are.
MOVES = {
    "few, whole, up": [{1: share} for share in (0.01, 0.028, 0.04, 0.09, 0.12)],
    "many, whole, up": [{1: share} for share in (0.28, 0.33, 0.6, 0.95)],
    "whole, both ways": [{1: 0.03, -1: 0.03}, {1: 0.02, -1: 0.1}, {1: 0.4, -1: 0.2}],
    "small, one way": [{0.1: 0.05}, {-0.1: 0.5}, {0.05: 0.95}, {1 / 3: 0.2}],
    "small, both ways": [{0.2: 0.3, -0.2: 0.3}, {1 / 3: 0.3, -1 / 3: 0.1}],
    "skewed, one way": [{0.05: 0.9, 1: 0.1}, {-0.1: 0.5, -1: 0.03}],
    "skewed, both ways": [{0.1: 0.8, -1: 0.03}, {1 / 3: 0.5, -1: 0.05}, {-0.05: 0.2, 1: 0.1}],
}


@cache
def of_sorted(values):
    return estimate(values)


def samples(moves, cases, trials):
    """Draw how many cases make each move. Sobol's points keep a short run's noise small."""
    points = stats.qmc.Sobol(len(moves), seed=cases).random(trials)
    counts, chance_left = [], 1
    for chance, quantiles in zip(moves.values(), points.T, strict=True):
        moved = stats.binom.ppf(quantiles, cases - sum(counts), min(1, chance / chance_left))
        counts.append(moved.astype(int))
        chance_left -= chance
    for drawn in zip(*counts, cases - sum(counts), strict=True):
        yield tuple(sorted(np.repeat([*moves, 0], drawn).tolist()))


def coverage(moves, cases, trials):
    truth = sum(size * chance for size, chance in moves.items())
    found = map(of_sorted, samples(moves, cases, trials))
    return np.mean([each.low <= truth <= each.high for each in found])


@pytest.mark.parametrize("trials", [128, pytest.param(4096, marks=pytest.mark.stress)])
@pytest.mark.parametrize("cases", [8, 30, 100])
@pytest.mark.parametrize("kind", MOVES)
def test_the_interval_covers_the_truth(kind, cases, trials):
    least = min(coverage(moves, cases, trials) for moves in MOVES[kind])
    print(f"{kind}, {cases} cases: {least:.1%}")
    assert least >= 0.93


@pytest.mark.parametrize("cases", [8, 30, 100])
def test_whole_gains_are_covered_however_many_cases_have_them(cases):
    gains, truths = np.arange(cases + 1), np.linspace(0.001, 0.999, 999)[:, None]
    found = [of_sorted((0.0,) * (cases - each) + (1.0,) * each) for each in gains]
    covers = ([each.low for each in found] <= truths) & (truths <= [each.high for each in found])
    assert (stats.binom.pmf(gains, cases, truths) * covers).sum(axis=1).min() >= 0.94


@pytest.mark.parametrize("seed", range(4))
def test_it_has_width_holds_the_mean_and_excludes_zero_just_with_a_verdict(seed):
    random = np.random.default_rng(seed)
    for _ in range(60):
        cases, among = random.choice([1, 2, 6, 8, 14, 30]), int(random.choice([1, 1, 6]))
        bound = random.choice([1, 2, 5000])
        sizes = random.choice([-1, -0.1, 0, 0, 1e-4, 0.1, 1 / 3, 1], random.integers(1, 5))
        values = list(bound * random.choice(sizes, cases))
        found = estimate(values, bound, among)
        assert -bound <= found.low < found.high <= bound
        assert found.low <= found.delta <= found.high
        assert found.p == min(1, among * p_value(values, among))
        assert (found.low > 0 or found.high < 0) == (found.p < ALPHA)


@pytest.mark.parametrize("cases", [8, 30, 100])
@pytest.mark.parametrize("among", [1, 2])
def test_where_no_case_moved_it_is_scipys_wilson_limit(cases, among):
    limit = stats.binomtest(0, cases).proportion_ci(1 - ALPHA / among, "wilson").high
    found = estimate([0.0] * cases, among=among)
    assert (found.low, found.high) == pytest.approx((-limit, limit))


def test_eight_whole_gains_are_no_certainty():
    found = estimate([1.0] * 8)
    assert Scale().interval(found.low, found.high) == "+25.6 to +100.0"


def test_rounding_shows_neither_a_point_nor_a_zero_that_is_excluded():
    assert Scale().interval(-0.0002, 0.0002) == "-0.02 to +0.02"
    assert Scale().interval(0.00004, 0.012) == "+0.004 to +1.200"
    assert Scale(3).interval(-0.0002, 0.0002) == "-0.0002 to +0.0002"
