"""A report's figures over many cases."""

from typing import Literal

from pydantic import Field

from ..metrics.table import METRICS
from .base import Record
from .scores import Means, Scores
from .usage import Usage

Timing = Literal["recording", "replay", "live", "mixed"]


class Ceiling(Record):
    """The best that the report's metric could be, with as many documents retrieved."""

    mean: float
    capped_test_cases: int  # those that cannot be good


class Slice(Means):
    """The figures of some cases: of all, or of those with one tag."""

    total_test_cases: int = 0
    errored_test_cases: int = 0
    # How many cases each mean is over, by the metric's name as in `textRecall`.
    scored_test_cases: dict[str, int] = Field(default_factory=dict)
    avg_retrieved_characters: float | None = None

    def cases_with(self, metric: str) -> int:
        if self.of(metric) is None:
            return 0
        every_scored_case = self.total_test_cases - self.errored_test_cases
        return self.scored_test_cases.get(METRICS[metric].key, every_scored_case)


class Summary(Slice):
    by_tag: dict[str, Slice] = Field(default_factory=dict)
    median_latency_ms: float | None = None
    latency_of: Timing | None = None
    spread: Scores | None = None  # the standard deviation of the mean over the repeats
    over_chunks: Means | None = None
    over_all_files: Means | None = None
    ceiling: Ceiling | None = None
    usage: Usage | None = None  # of the cases that did not error; null if no call was seen
