"""What an experiment saves."""

from pydantic import Field

from ..comparison.attribution import Attribution
from ..comparison.verdict import ComparisonReport
from ..reports.spending import Spending


class ExperimentReport(ComparisonReport):
    """The comparison of an experiment, and what it found on today's sources."""

    prefix = "experiment"
    builder = "experiment"

    timestamp: str = ""
    snapshot: str
    snapshot_id: str
    live_snapshot: str | None = None
    live_reports: list[str] = Field(default_factory=list)  # each version's, on that snapshot
    # Each version's on the frozen snapshot, if that is confounded and the verdicts are today's.
    frozen_reports: list[str] = Field(default_factory=list)
    command: list[str] = Field(default_factory=list)  # as in a version's report
    attributions: list[Attribution]
    problems: list[str]  # why there is no attribution, though one was asked for
    spending: Spending

    @property
    def failed(self) -> bool:
        return super().failed or bool(self.problems)
