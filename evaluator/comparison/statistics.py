"""What paired differences between scores allow one to say. See docs/how-to/comparing.md."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, floor, fsum
from statistics import fmean
from typing import Any

from ..reports.base import Record

ALPHA = 0.05
POWER = 0.8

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
    """Return the mean, its sign-flip randomisation test, and the 95% interval that inverts it.

    Unlike a t-interval, this one agrees with the test on a dozen cases that are mostly ties.
    `bound` is the largest difference that is possible. If this is one of `among` estimates, p and
    the interval are corrected so that all hold at once (Bonferroni).
    """
    values = _ordered(differences)

    # Flipping a subset rejects a shift exactly when its mean lies beyond the shift (Hartigan 1969).
    means = _subset_means(values, max(_RESAMPLES, _RESAMPLES_A_TEST * among))
    outside = floor(ALPHA / among / 2 * (len(means) + 1))
    if outside:
        low, high = float(means[outside - 1]), float(means[-outside])
    else:
        low, high = -bound, bound
    delta = round(fsum(differences) / len(values), 12) + 0.0  # the addition turns -0.0 into 0.0
    p = min(1.0, among * p_value(differences, among))
    return Estimate(delta=delta, low=low, high=high, p=p)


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
    from scipy import stats

    def total(sample: Any, axis: int) -> Any:
        return sample.sum(axis).round(9)  # so that a third and a third tie with two thirds

    values = _ordered(differences)
    moved = values[values != 0]  # a tie is the same under either sign
    if len(moved) < 2:
        return 1.0
    if 2 ** len(moved) <= _RESAMPLES:
        exact = stats.permutation_test(
            (moved,), total, permutation_type="samples", n_resamples=_RESAMPLES
        )
        return float(exact.pvalue)

    # This is the same test by sampling, which `permutation_test` would do in a Python loop.
    toss = _coins()

    def flipped(*, size: tuple[int, ...]) -> Any:
        signs = 1 - 2 * toss(*size).view("int8")
        return moved * signs

    batch = max(1, _CELLS // len(moved))

    def sampled(resamples: int) -> float:
        found = stats.monte_carlo_test(moved, flipped, total, n_resamples=resamples, batch=batch)
        return float(found.pvalue)

    # No sampled p is below 2 / resamples, which hundreds of tests would correct to over ALPHA.
    p, enough = sampled(_RESAMPLES), _RESAMPLES_A_TEST * among
    return sampled(enough) if enough > _RESAMPLES and p < 10 / _RESAMPLES else p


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
    from scipy.optimize import brentq

    cases = len(differences)
    if cases < fewest_moves(comparisons):
        return 1.0
    noise = fmean(value**2 for value in differences)
    power = _power(cases, noise, ALPHA / comparisons)
    return float(brentq(lambda change: power(change) - POWER, 1e-9, 1, xtol=1e-6))


def _power(cases: int, noise: float, level: float) -> Callable[[float], float]:
    """Return the chance of a verdict as a function of the true change, for scores of 0 or 1.

    On such scores the randomisation test is the sign test, so the chance is a binomial sum.
    `noise` is the share of cases that move, up or down, between equal versions.
    """
    import numpy as np
    from scipy.stats import binom

    moves = np.arange(1, cases + 1)
    most_losses = binom.ppf(level / 2, moves, 0.5) - 1  # that still leave a verdict

    def power(change: float) -> float:
        moving = min(1.0, noise + change)
        losing = (moving - change) / 2
        verdicts = binom.cdf(most_losses, moves, losing / moving)
        return float(binom.pmf(moves, cases, moving) @ verdicts)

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
