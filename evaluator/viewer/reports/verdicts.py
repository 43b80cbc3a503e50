"""What `ragsnap compare` says of the reports here. It is worked out once for each set of files."""

from dataclasses import dataclass
from typing import Literal

from ...comparison.confounders import DAY, Labelled, doubts, requests_in_common
from ...comparison.trend import Trend, trend
from ...comparison.verdict import ComparisonReport, compare
from ...present.measures import UsageTable
from ...reports.model import Report
from ..rendering import link
from ..workspace import Workspace
from .catalogue import ListedReport, labelled, states


@dataclass(frozen=True, slots=True)
class Compared:
    standings: ComparisonReport
    sources: Literal["same", "differing", "unproven"]
    confounders: list[str]  # An invalid verdict does not list these among its reasons.
    requests_in_common: int

    @property
    def usage_table(self) -> UsageTable:
        """A stands above B, as in the scores beside it."""
        return UsageTable([(version.label, version.usage) for version in self.standings.versions])


def compared(
    workspace: Workspace, first: ListedReport, second: ListedReport, metric: str
) -> Compared:
    def judge() -> Compared:
        a, b = labelled(workspace, first, second)
        standings = compare([a, b], metric)
        in_common = requests_in_common(a.report, b.report)
        if confounders := doubts(a, b, metric, DAY, accept=()).confounded:
            return Compared(standings, "differing", confounders, in_common)
        snapshot = _frozen_in(a.report)
        is_same = snapshot is not None and snapshot == _frozen_in(b.report)
        return Compared(standings, "same" if is_same else "unproven", [], in_common)

    return workspace.cached(("compared", states(first, second), metric), judge)


def _frozen_in(report: Report) -> str | None:
    """Return the id of the snapshot that gave every answer, if one did.

    A recording of the target itself does not show what that target's sources were.
    """
    sources = report.sources
    if sources is None or sources.snapshot is None or report.tests_lightrag:
        return None
    outcomes = {outcome for outcome, times in sources.counts.items() if times}
    is_frozen = bool(outcomes) and outcomes <= {"hit", "recorded"} and not sources.live_hosts
    hides_sources = any(upstream.under_test for upstream in sources.upstreams.values())
    return sources.snapshot.id if is_frozen and not hides_sources else None


def trend_of(workspace: Workspace, entries: list[ListedReport], metric: str | None) -> Trend:
    def follow() -> Trend:
        sides = [Labelled(each.label, workspace.report(each.name), each.name) for each in entries]
        found = trend(sides, metric)
        for point in found.points:
            point.page = link("/reports/one", report=point.path)
        return found

    return workspace.cached(("trend", states(*entries), metric), follow)
