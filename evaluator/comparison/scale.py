"""The unit of a difference: points for a score from 0 to 1, and else the scorer's own."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, log10
from typing import Self

from ..reports.base import Record
from ..reports.model import Report
from ..reports.numbers import points, score


@dataclass(frozen=True, slots=True)
class Scale:
    width: float = 1.0  # how far two scores can lie apart

    @classmethod
    def of(cls, reports: Iterable[Report], metric: str) -> Self:
        """A user's scorer has no stated range, so its scores stand for one."""
        beyond = [report for report in reports if not report.is_share(metric)]
        scores = [result.of(metric) or 0.0 for report in beyond for result in report.results]
        return cls(max([1.0, *scores]) - min([0.0, *scores]))

    @property
    def in_points(self) -> bool:
        return round(self.width, 9) == 1

    @property
    def title(self) -> str:
        return "Points" if self.in_points else "Difference"

    @property
    def legend(self) -> str:
        return "A point is 0.01." if self.in_points else "Differences are in the scorer's own unit."

    def figure(self, difference: float) -> str:
        if self.in_points:
            return points(difference)
        return ("+" if difference > 1e-12 else "") + score(difference)

    def amount(self, difference: float) -> str:
        return self.figure(difference) + " points" * self.in_points

    def interval(self, low: float | None, high: float | None) -> str:
        if low is None or high is None:
            return "–"
        ends = self.figure(low), self.figure(high)
        # Rounding must not show a point, nor a 0 that the interval leaves out.
        if ends[0] == ends[1] or (low * high > 0 and self.figure(0) in ends):
            unit = 100 if self.in_points else 1
            finest = unit * min(filter(None, (abs(low), abs(high), (high - low) / 2)), default=1)
            digits = max(1, ceil(-log10(finest)))
            ends = f"{unit * low:+.{digits}f}", f"{unit * high:+.{digits}f}"
        return " to ".join(ends)


class Scaled(Record):
    """A record that holds differences of scores."""

    score_range: float = 1.0

    @property
    def scale(self) -> Scale:
        return Scale(self.score_range)
