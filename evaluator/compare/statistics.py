"""What paired differences between scores allow one to say. See docs/comparing.md."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil, floor, fsum, sqrt
from statistics import stdev
from typing import Any

from ..reports.record import Record

ALPHA = 0.05
FEWEST_MOVES = 6  # with five, even a unanimous result has p = 2/32

_SEED = 2026
_RESAMPLES = 9999
_CELLS = 2_000_000  # of one batch of resamples


class Estimate(Record):
    delta: float
    low: float
    high: float
    p: float


def estimate(differences: Sequence[float], bound: float = 1.0) -> Estimate:
    """Return the mean, its sign-flip randomisation test, and the 95% interval that inverts it.

    Unlike a t-interval, this one agrees with the test on a dozen cases that are mostly ties.
    `bound` is the largest difference that is possible.
    """
    import numpy as np

    # Sorted, so that the order of the cases does not reach the result.
    values = np.sort(np.round(np.asarray(differences, dtype=float), 12))
    moved = values[values != 0]  # a tie is the same under either sign

    # Flipping a subset rejects a shift exactly when its mean lies beyond the shift (Hartigan 1969).
    means = _subset_means(values)
    outside = floor(ALPHA / 2 * (len(means) + 1))
    if outside:
        low, high = float(means[outside - 1]), float(means[-outside])
    else:
        low, high = -bound, bound
    delta = round(fsum(differences) / len(values), 12) + 0.0  # the addition turns -0.0 into 0.0
    return Estimate(delta=delta, low=low, high=high, p=_p_value(moved))


def _subset_means(values: Any) -> Any:
    """Return the means of the non-empty subsets of the values, in ascending order."""
    import numpy as np

    means = []
    for batch in _subsets(len(values)):
        filled = batch[batch.any(axis=1)]
        means.append(np.einsum("ij,j->i", filled, values) / filled.sum(axis=1))
    return np.sort(np.concatenate(means)).round(12)


def _subsets(number: int) -> Iterator[Any]:
    """Yield matrices with a subset in each row: all subsets if they are few, or else a sample."""
    import numpy as np

    if 2**number <= _RESAMPLES + 1:
        # Row n holds the binary digits of n.
        yield (np.arange(1, 2**number)[:, None] >> np.arange(number)) & 1
        return
    toss = _coins()
    batch = max(1, _CELLS // number)
    for start in range(0, _RESAMPLES, batch):
        yield toss(min(batch, _RESAMPLES - start), number)


def _coins() -> Callable[[int, int], Any]:
    """Return a seeded source of matrices of 0 and 1."""
    import numpy as np

    random = np.random.default_rng(_SEED)

    def toss(rows: int, columns: int) -> Any:
        packed = random.integers(0, 256, (rows, ceil(columns / 8)), dtype=np.uint8)
        return np.unpackbits(packed, axis=1, count=columns)

    return toss


def _p_value(moved: Any) -> float:
    from scipy import stats

    def total(sample: Any, axis: int) -> Any:
        return sample.sum(axis).round(9)  # so that a third and a third tie with two thirds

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
    sampled = stats.monte_carlo_test(moved, flipped, total, n_resamples=_RESAMPLES, batch=batch)
    return float(sampled.pvalue)


def detectable(differences: Sequence[float]) -> float:
    """Estimate the smallest true change that these cases would show four times in five."""
    from scipy.stats import t

    number = len(differences)
    if number < FEWEST_MOVES:
        return 1.0
    standard_errors = float(t.ppf(1 - ALPHA / 2, number - 1) + t.ppf(0.8, number - 1))
    size = standard_errors * stdev(differences) / sqrt(number)
    moves = sum(value != 0 for value in differences)
    if moves < FEWEST_MOVES:
        # So few moves say little of the noise: this share of all cases could move unseen.
        size = max(size, 1 - ALPHA ** (1 / number))
    return min(size, 1.0)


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
