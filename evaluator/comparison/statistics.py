"""What paired differences between scores allow one to say. See docs/explanation/statistics.md."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from math import ceil, floor, fsum, lgamma, log, log1p, sqrt
from statistics import NormalDist, fmean
from typing import Any

from ..reports.base import Record

ALPHA = 0.05
POWER = 0.8

_JUST_PAST_ZERO = 0.001  # of the scores' range: the tenth of a point that reports print
_SEED = 2026
_RESAMPLES = 9999
_RESAMPLES_A_TEST = 200
_CELLS = 2_000_000  # of one batch of resamples


class Estimate(Record):
    delta: float
    low: float
    high: float
    p: float


def estimate(differences: Sequence[float], bound: float = 1.0, among: int = 1) -> Estimate:
    """Return the mean, its sign-flip randomisation test, and a 95% interval that agrees with it.

    `bound` is the largest difference that is possible. If this is one of `among` estimates, p and
    the interval are corrected so that all hold at once (Bonferroni).
    """
    values = _ordered(differences)
    delta = round(fsum(differences) / len(values), 12) + 0.0  # the addition turns -0.0 into 0.0
    p = min(1.0, among * p_value(differences, among))
    ends = *_sign_flip_interval(values, bound, among), *_padded_interval(values, bound, among)
    low, high = min(ends), max(ends)

    # The test settles the sign, and says nothing of the size, so an end moves only just past 0.
    least = min(_JUST_PAST_ZERO * bound, abs(delta) / 2)
    if p >= ALPHA:
        low, high = min(low, 0.0), max(high, 0.0)
    elif delta > 0:
        low = max(low, least)
    else:
        high = min(high, -least)
    return Estimate(delta=delta, low=low, high=high, p=p)


def _sign_flip_interval(values: Any, bound: float, among: int) -> tuple[float, float]:
    """Invert the test. This knows only the moves that were seen, so equal ones give it no width."""
    # Flipping a subset rejects a shift exactly when its mean lies beyond the shift (Hartigan 1969).
    means = _subset_means(values, max(_RESAMPLES, _RESAMPLES_A_TEST * among))
    outside = floor(ALPHA / among / 2 * (len(means) + 1))
    return (float(means[outside - 1]), float(means[-outside])) if outside else (-bound, bound)


def _padded_interval(values: Any, bound: float, among: int) -> tuple[float, float]:
    """Allow for moves too rare to have been seen, by adding pseudo-cases at +bound and -bound.

    There are z² in all, about four, so that where no case moved this is Wilson's limit each way.
    """
    z = NormalDist().inv_cdf(1 - ALPHA / among / 2)
    cases, shares = len(values) + z**2, values / bound
    mean = fsum(shares) / cases
    variance = (fsum(shares**2) + z**2) / cases - mean**2
    margin = z * sqrt(variance / cases)
    return bound * max(mean - margin, -1.0), bound * min(mean + margin, 1.0)


def _ordered(differences: Sequence[float]) -> Any:
    """Sort the differences, so that the order of the cases does not reach the result."""
    import numpy as np

    return np.sort(np.round(np.asarray(differences, dtype=float), 12))


def _subset_means(values: Any, resamples: int) -> Any:
    """Return the means of the non-empty subsets of the values, in ascending order."""
    import numpy as np

    means = []
    for batch in _subsets(len(values), resamples):
        filled = batch[batch.any(axis=1)]
        means.append(np.einsum("ij,j->i", filled, values) / filled.sum(axis=1))
    return np.sort(np.concatenate(means)).round(12)


def _subsets(number: int, resamples: int) -> Iterator[Any]:
    """Yield matrices with a subset in each row: all subsets if they are few, or else a sample."""
    import numpy as np

    if 2**number <= resamples + 1:
        # Row n holds the binary digits of n.
        yield (np.arange(1, 2**number)[:, None] >> np.arange(number)) & 1
        return
    toss = _coins()
    batch = max(1, _CELLS // number)
    for start in range(0, resamples, batch):
        yield toss(min(batch, resamples - start), number)


def _coins() -> Callable[[int, int], Any]:
    """Return a seeded source of matrices of 0 and 1."""
    import numpy as np

    random = np.random.default_rng(_SEED)

    def toss(rows: int, columns: int) -> Any:
        packed = random.integers(0, 256, (rows, ceil(columns / 8)), dtype=np.uint8)
        return np.unpackbits(packed, axis=1, count=columns)

    return toss


def p_value(differences: Sequence[float], among: int = 1) -> float:
    """Test by flipping signs whether the mean difference could be zero.

    `among` is the number of tests that p will be corrected for.
    """
    import numpy as np

    values = _ordered(differences)
    moved = values[values != 0]  # a tie is the same under either sign
    if len(moved) < 2:
        return 1.0
    observed = moved.sum().round(9)  # so that a third and a third tie with two thirds

    def sampled(resamples: int) -> float:
        """The observed signs count as one more draw, or as the one that `_subsets` leaves out."""
        draws = as_low = as_high = 1
        for flips in _subsets(len(moved), resamples):
            totals = (moved.sum() - 2 * np.einsum("ij,j->i", flips, moved)).round(9)
            draws += len(totals)
            as_low += int((totals <= observed).sum())
            as_high += int((totals >= observed).sum())
        return min(1.0, 2 * min(as_low, as_high) / draws)

    # No sampled p is below 2 / resamples, which hundreds of tests would correct to over ALPHA.
    p, enough = sampled(_RESAMPLES), _RESAMPLES_A_TEST * among
    is_exact = 2 ** len(moved) <= _RESAMPLES
    return sampled(enough) if not is_exact and enough > _RESAMPLES and p < 10 / _RESAMPLES else p


def fewest_moves(comparisons: int = 1) -> int:
    """Return how many cases must move for a verdict, if all move the same way: six or more."""
    moves = 1
    while comparisons * 2 / 2**moves >= ALPHA:
        moves += 1
    return moves


def detectable(differences: Sequence[float], comparisons: int = 1) -> float:
    """Return the smallest true change that gets a verdict four times in five, or 1 if none does.

    A change is hardest to show when it falls on few cases, which each go from 0 to 1 or
    back. The figure is for such a change, on top of noise as large as these differences, and
    at the level that Holm's method sets when none of the other comparisons is significant.
    """
    cases = len(differences)
    if cases < fewest_moves(comparisons):
        return 1.0
    noise = fmean(value**2 for value in differences)
    power = _power(cases, noise, ALPHA / comparisons)
    low, high = 0.0, 1.0
    while high - low > 1e-6:
        middle = (low + high) / 2
        low, high = (middle, high) if power(middle) < POWER else (low, middle)
    return high


def _power(cases: int, noise: float, level: float) -> Callable[[float], float]:
    """Return the chance of a verdict as a function of the true change, for scores of 0 or 1.

    On such scores the randomisation test is the sign test, so the chance is a binomial sum.
    `noise` is the share of cases that move, up or down, between equal versions.
    """
    import numpy as np

    log_factorials = np.array([lgamma(number + 1) for number in range(cases + 1)])

    def binomial(tries: int, chance: float) -> Any:
        """Return the probability of each number of successes."""
        chance, wins = min(max(chance, 1e-300), 1 - 1e-16), np.arange(tries + 1)
        ways = log_factorials[tries] - log_factorials[wins] - log_factorials[tries - wins]
        return np.exp(ways + wins * log(chance) + (tries - wins) * log1p(-chance))

    @cache
    def losses_without_a_verdict(moves: int) -> int:
        return int(np.searchsorted(binomial(moves, 0.5).cumsum(), level / 2))

    def power(change: float) -> float:
        moving = min(1.0, noise + change)
        losing = (moving - change) / 2 / moving
        chances = binomial(cases, moving)
        return fsum(
            chances[moves] * binomial(moves, losing)[: losses_without_a_verdict(moves)].sum()
            for moves in np.flatnonzero(chances > 1e-12).tolist()
        )

    return power


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust the p-values so that the chance of any false finding among them stays at ALPHA."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    smallest_first = sorted(range(len(p_values)), key=lambda index: p_values[index])
    for place, index in enumerate(smallest_first):
        remaining = len(p_values) - place
        highest = max(highest, remaining * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted
