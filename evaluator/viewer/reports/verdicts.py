"""What `ragsnap compare` says of the reports here. It is worked out once for each set of files."""

from dataclasses import dataclass
from typing import Literal

from ...comparison.confounders import DAY, Labelled, requests_in_common
from ...comparison.trend import Trend, trend
from ...comparison.validity import validity
from ...comparison.verdict import ComparisonReport, compare
from ...reports.model import Report
from ..workspace import Workspace
from .catalogue import ListedReport, labelled, states


@dataclass(frozen=True, slots=True)
class Compared:
    found: ComparisonReport
    sources: Literal["same", "differing", "unproven"]
    confounders: list[str]  # An invalid verdict does not list these among its reasons.
    requests_in_common: int


def compared(
    workspace: Workspace, first: ListedReport, second: ListedReport, metric: str
) -> Compared:
    def judge() -> Compared:
        a, b = labelled(workspace, first, second)
        found = compare([a, b], metric)
        in_common = requests_in_common(a.report, b.report)
        if confounders := validity(a, b, metric, DAY, accept=()).confounded:
            return Compared(found, "differing", list(map(str, confounders)), in_common)
        snapshot = _frozen_in(a.report)
        is_same = snapshot is not None and snapshot == _frozen_in(b.report)
        return Compared(found, "same" if is_same else "unproven", [], in_common)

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
        return trend(sides, metric)

    return workspace.cached(("trend", states(*entries), metric), follow)
