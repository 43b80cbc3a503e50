"""What paired differences between scores allow one to say. docs/comparing.md explains the methods."""

from collections.abc import Callable, Sequence
from math import floor, fsum, sqrt
from statistics import stdev
from typing import Any

from ..reports.model import Record

ALPHA = 0.05
FEWEST_MOVES = 6  # with five, even a unanimous result has p = 2/32

_SEED = 20_26
_RESAMPLES = 9999
_CELLS = 2_000_000  # of one batch of resamples


class Estimate(Record):
    delta: float
    low: float
    high: float
    p: float


def estimate(differences: Sequence[float], bound: float = 1.0) -> Estimate:
    """The mean, a sign-flip randomisation test of it, and the 95% interval that inverts that test.

    Unlike a t-interval, this one agrees with the test on a dozen cases whose differences are mostly 0.
    `bound` is the largest difference that is possible.
    """
    import numpy as np

    # Sorted, so that the order of the cases does not reach the result.
    values = np.sort(np.round(np.asarray(differences, dtype=float), 12))
    number, moved = len(values), values[values != 0]  # a tie is the same under either sign

    # Flipping a subset rejects a shift exactly when the subset's mean lies beyond it (Hartigan 1969).
    if 2**number <= _RESAMPLES + 1:
        batches = iter([(np.arange(1, 2**number)[:, None] >> np.arange(number)) & 1])
    else:
        toss, batch = _coins(), max(1, _CELLS // number)
        batches = (
            toss(min(batch, _RESAMPLES - start), number) for start in range(0, _RESAMPLES, batch)
        )
    filled = (subsets[subsets.any(axis=1)] for subsets in batches)
    means = np.sort(
        np.concatenate([np.einsum("ij,j->i", s, values) / s.sum(axis=1) for s in filled])
    ).round(12)
    outside = floor(ALPHA / 2 * (len(means) + 1))
    low, high = (float(means[outside - 1]), float(means[-outside])) if outside else (-bound, bound)
    return Estimate(
        delta=round(fsum(differences) / number, 12) + 0.0, low=low, high=high, p=_p_value(moved)
    )


def _coins() -> Callable[[int, int], Any]:
    """A seeded source of matrices of 0 and 1."""
    import numpy as np

    random = np.random.default_rng(_SEED)
    return lambda rows, columns: np.unpackbits(
        random.integers(0, 256, (rows, -(-columns // 8)), dtype=np.uint8), axis=1, count=columns
    )


def _p_value(moved: Any) -> float:
    from scipy import stats

    def total(sample: Any, axis: int) -> Any:
        return sample.sum(axis).round(9)  # so that a third and a third tie with two thirds

    def flipped(*, size: tuple[int, ...]) -> Any:
        return moved * (1 - 2 * toss(*size).view("int8"))

    if len(moved) < 2:
        return 1.0
    if 2 ** len(moved) <= _RESAMPLES:
        return float(
            stats.permutation_test(
                (moved,), total, permutation_type="samples", n_resamples=_RESAMPLES
            ).pvalue
        )
    # The same test by sampling. `permutation_test` can do that too, but draws each sample in Python.
    toss, batch = _coins(), max(1, _CELLS // len(moved))
    return float(
        stats.monte_carlo_test(moved, flipped, total, n_resamples=_RESAMPLES, batch=batch).pvalue
    )


def detectable(differences: Sequence[float]) -> float:
    """About the smallest true change that so many cases, this noisy, would show four times in five."""
    from scipy.stats import t

    number = len(differences)
    if number < FEWEST_MOVES:
        return 1.0
    size = (
        float(t.ppf(1 - ALPHA / 2, number - 1) + t.ppf(0.8, number - 1))
        * stdev(differences)
        / sqrt(number)
    )
    if sum(map(bool, differences)) < FEWEST_MOVES:
        # So few moves say little of the noise: this share of all cases could move and none be among these.
        size = max(size, 1 - ALPHA ** (1 / number))
    return min(size, 1.0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at ALPHA."""
    adjusted = [1.0] * len(p_values)
    highest = 0.0
    for place, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        adjusted[index] = highest = min(
            1.0, max(highest, (len(p_values) - place) * p_values[index])
        )
    return adjusted
