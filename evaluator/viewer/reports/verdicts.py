"""What `ragsnap compare` says of the reports here. It is worked out once for each set of files."""

from dataclasses import dataclass
from typing import Literal

from ...compare.confounders import DAY, Labelled, doubts, requests_in_common
from ...compare.trend import Trend, trend
from ...compare.verdict import Standings, compare
from ...metrics import Metric
from ...reports.measures import UsageTable
from ...reports.model import Report
from ..pages import link
from ..place import Place
from .catalogue import Entry, labelled, states


@dataclass(frozen=True, slots=True)
class Compared:
    standings: Standings
    sources: Literal["same", "differing", "unproven"]
    confounders: list[str]  # An invalid verdict does not list these among its reasons.
    requests_in_common: int

    @property
    def usage_table(self) -> UsageTable:
        """A stands above B, as in the scores beside it."""
        return UsageTable([(version.label, version.usage) for version in self.standings.versions])


def compared(place: Place, first: Entry, second: Entry, metric: Metric) -> Compared:
    def judge() -> Compared:
        a, b = labelled(place, first, second)
        standings = compare([a, b], metric)
        in_common = requests_in_common(a.report, b.report)
        if confounders := doubts(a, b, metric, DAY, accept=()).confounded:
            return Compared(standings, "differing", confounders, in_common)
        snapshot = _frozen_in(a.report)
        is_same = snapshot is not None and snapshot == _frozen_in(b.report)
        return Compared(standings, "same" if is_same else "unproven", [], in_common)

    return place.cached(("compared", states(first, second), metric), judge)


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


def trend_of(place: Place, entries: list[Entry], metric: Metric | None) -> Trend:
    def follow() -> Trend:
        sides = [Labelled(each.label, place.report(each.name), each.name) for each in entries]
        found = trend(sides, metric)
        for point in found.points:
            point.page = link("/reports/one", report=point.path)
        return found

    return place.cached(("trend", states(*entries), metric), follow)
