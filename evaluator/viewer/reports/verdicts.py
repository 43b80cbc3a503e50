"""What `ragsnap compare` says of the reports here. It is worked out once for each set of files."""

from dataclasses import dataclass
from typing import Literal

from ....traffic.errors import InputError
from ...comparison.confounders import DAY, Labelled, requests_in_common
from ...comparison.judge_check import models_behind
from ...comparison.trend import Trend, trend
from ...comparison.validity import validity
from ...comparison.verdict import ComparisonReport, compare
from ...judgements.sample import Sample
from ...reports.model import Report
from ..workspace import Workspace, state_of
from .catalogue import ListedReport, labelled, states


@dataclass(frozen=True, slots=True)
class Compared:
    found: ComparisonReport
    sources: Literal["same", "differing", "unproven"]
    confounders: list[str]  # An invalid verdict does not list these among its reasons.
    requests_in_common: int
    has_sample: bool
    sample_fault: str  # why the sample's file could not be used


def compared(
    workspace: Workspace, first: ListedReport, second: ListedReport, metric: str
) -> Compared:
    def judge() -> Compared:
        a, b = labelled(workspace, first, second)
        sample, fault = _sample_for(workspace, [a.report, b.report], metric)
        found = compare([a, b], metric, sample=sample)
        facts = requests_in_common(a.report, b.report), sample is not None, fault
        if confounders := validity(a, b, metric, DAY, accept=()).confounded:
            return Compared(found, "differing", list(map(str, confounders)), *facts)
        snapshot = _frozen_in(a.report)
        is_same = snapshot is not None and snapshot == _frozen_in(b.report)
        return Compared(found, "same" if is_same else "unproven", [], *facts)

    graded = workspace.sample.exists() and state_of(workspace.sample)
    return workspace.cached(("compared", states(first, second), metric, graded), judge)


def _sample_for(
    workspace: Workspace, reports: list[Report], metric: str
) -> tuple[Sample | None, str]:
    """Return the sample if a model's grades are behind the metric, or why it cannot be read."""
    try:
        return (workspace.read_sample() if models_behind(reports, metric) else None), ""
    except InputError as error:
        return None, str(error)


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
