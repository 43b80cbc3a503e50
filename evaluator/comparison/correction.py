"""A judge's differences, corrected by people's on a random part of the same cases.

This is prediction-powered inference with a tuned weight (PPI++; Angelopoulos, Duchi and Zrnic
2023). See docs/explanation/statistics.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from statistics import NormalDist, fmean

from .statistics import ALPHA, POWER, Estimate, estimate

# With fewer graded cases than these, nothing is assumed about the others.
_FEWEST_GRADED = 5
_NORMAL = NormalDist()


@dataclass(frozen=True, slots=True)
class Observed:
    """A figure from -1 to 1 for each case, which is the people's wherever that is known."""

    settled: Sequence[float]  # no grade of the judge's bears on these
    graded: Sequence[tuple[float, float]]  # the judge's and the people's, on a random sample
    ungraded: Sequence[float]  # the judge's, on the rest

    @property
    def known(self) -> list[float]:
        return [*self.settled, *(people for _, people in self.graded)]

    @property
    def cases(self) -> int:
        return len(self.settled) + len(self.graded) + len(self.ungraded)

    def weight(self) -> float:
        """Say how far to trust the judge, from 0 to 1: the slope of people's figures on its own."""
        judge, people = (fmean(side) for side in zip(*self.graded, strict=True))
        # One pseudo-case of agreement gives a slope where the judge's figures are all alike.
        together = 1 + fsum((ours - judge) * (theirs - people) for ours, theirs in self.graded)
        spread = 1 + fsum((ours - judge) ** 2 for ours, _ in self.graded)
        return min(max(together / spread, 0.0), 1.0)

    def mean(self) -> float:
        """Estimate the mean that people would find if they graded every case."""
        rest = fmean(self.ungraded) if self.ungraded else 0.0
        if self.graded:
            weight = self.weight()
            rest = weight * rest + fmean(people - weight * judge for judge, people in self.graded)
        total = fsum(self.known) + len(self.ungraded) * min(max(rest, -1.0), 1.0)
        return round(total / self.cases, 12) + 0.0


def corrected(seen: Observed) -> Estimate:
    """Return the corrected mean, with an interval for both the choice of cases and the judge."""
    if not seen.ungraded or len(seen.graded) < _FEWEST_GRADED:
        return _at_worst(seen)
    z = _NORMAL.inv_cdf(1 - ALPHA / 2)
    both = _normal(seen, 0.0), _normal(seen, z**2)
    low = max(min(centre - z * error for centre, error in both), -1.0)
    high = min(max(centre + z * error for centre, error in both), 1.0)
    scores = [centre / max(error, 1e-12) for centre, error in both]
    p = 2 * _NORMAL.cdf(-max(min(scores), -max(scores), 0.0))
    delta = seen.mean()
    return Estimate(delta=delta, low=min(low, delta), high=max(high, delta), p=p)


def detectable_by(found: Estimate, comparisons: int) -> float:
    """Return the true change that so wide an interval shows four times in five."""
    error = (found.high - found.low) / 2 / _NORMAL.inv_cdf(1 - ALPHA / 2)
    return min(1.0, error * (_NORMAL.inv_cdf(1 - ALPHA / comparisons / 2) + _NORMAL.inv_cdf(POWER)))


def _at_worst(seen: Observed) -> Estimate:
    """Let every ungraded case go wholly one way, and then the other."""
    if not seen.ungraded:
        return estimate(seen.known)
    least, most = (estimate([*seen.known, *[end] * len(seen.ungraded)]) for end in (-1.0, 1.0))
    p = max(least.p, most.p) if least.delta * most.delta > 0 else 1.0
    return Estimate(delta=seen.mean(), low=least.low, high=most.high, p=p)


def _normal(seen: Observed, padding: float) -> tuple[float, float]:
    """Return a centre and its standard error, with `padding` pseudo-cases at +1 and -1.

    In the sample, these stand for errors of the judge's that are too rare to have been seen.
    """
    graded, ungraded, weight = len(seen.graded), len(seen.ungraded), seen.weight()
    # What each graded case says of the mean of the ungraded ones.
    typical = fmean(seen.ungraded)
    guesses = [people + weight * (typical - judge) for judge, people in seen.graded]
    rest = fsum(guesses) / (graded + padding)
    scatter = (fsum(guess**2 for guess in guesses) + padding) / (graded + padding) - rest**2
    scatter *= graded / (graded - 2)  # The weight and the mean were fitted to these cases.
    of_judge = max(scatter, 0.0) * (1 / (graded + padding) + 1 / ungraded) * ungraded**2

    cases = seen.cases + padding
    centre = (fsum(seen.known) + ungraded * rest) / cases
    unseen = (fsum(people**2 for _, people in seen.graded) + padding) / (graded + padding)
    squares = fsum(value**2 for value in seen.known) + ungraded * unseen + padding
    of_cases = max(squares / cases - centre**2, 0.0) / cases
    return centre, sqrt(of_cases + of_judge / cases**2)
