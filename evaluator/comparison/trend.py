"""`ragsnap compare --trend`: one metric over time, on the cases that the reports share."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil, floor
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import Field

from ...traffic.errors import InputError
from ...traffic.text import count, first_few
from ..metrics.table import METRICS, metric_named
from ..reports.base import Record, Saveable
from ..reports.model import Report, Result
from ..reports.numbers import points, score
from ..reports.scores import mean_of, metrics_of
from ..reports.sources import SnapshotName
from .confounders import DAY, Labelled, doubts, has_metric
from .files import instant, time_of
from .leaderboard import link
from .pairs import (
    can_have,
    default_metric,
    difference,
    is_regraded,
    judgements_difference,
    more_text,
    question,
    score_of,
    scoring_difference,
    text_sizes,
)
from .statistics import ALPHA, Estimate, estimate, holm, p_value


class Mark(Record):
    """Something other than the pipeline that changed at a report, or why it has no score."""

    kind: Literal["sources", "scoring", "cases", "gap"]
    words: str


class TrendChange(Estimate):
    """The change since the last report with a score. p is Holm-corrected over all steps."""

    verdict: Literal["better", "worse", "inconclusive", "confounded"] = "inconclusive"

    @property
    def interval(self) -> str:
        return f"{points(self.low)} to {points(self.high)}"


class Point(Record):
    label: str
    path: str | None
    page: str | None  # the report's HTML page, as a URL relative to the trend's
    timestamp: str
    mean: float | None = None  # over the cases in common; null if one of them has no score
    cases: int = 0  # in common
    own_mean: float | None = None  # over all of the report's cases that have the metric
    own_cases: int = 0
    stretch: int | None = None  # Only the points of one stretch can be compared.
    step: TrendChange | None = None
    marks: list[Mark] = Field(default_factory=list)

    @property
    def when(self) -> str:
        """Show the time in UTC, since times in several zones would seem out of order."""
        return f"{instant(self.timestamp):%Y-%m-%d %H:%M}" if time_of(self.timestamp) else "unknown"

    @property
    def share(self) -> str:
        if self.cases == self.own_cases:
            return f"{self.cases:,}"
        return f"{self.cases:,} of {self.own_cases:,}"


class Trend(Saveable):
    prefix = "trend"
    template = "trend"

    metric: str
    points: list[Point]  # the oldest first
    warnings: list[str] = Field(default_factory=list)

    @property
    def summary(self) -> str:
        title, reports = METRICS[self.metric].in_sentence, count(len(self.points), "report")
        stretches = {point.stretch: point.cases for point in self.points if point.cases}
        if len(stretches) == 1:
            (cases,) = stretches.values()
            return f"The {title} of {reports}, on the {count(cases, 'case')} in common."
        return (
            f"The {title} of {reports}, in {len(stretches)} stretches that cannot be compared "
            "with one another. Each is scored on the cases that its reports have in common."
        )

    @property
    def axis(self) -> tuple[float, float]:
        """Return the tenths that enclose every mean, for a chart's scale."""
        means = [point.mean for point in self.points if point.mean is not None] or [0, 1]
        low, high = floor(10 * min(means) - 0.1), ceil(10 * max(means) + 0.1)
        return max(low, 0) / 10, min(high, max(10, ceil(10 * max(means)))) / 10


@dataclass(frozen=True, slots=True)
class _Entry:
    """A report that has the metric, with its point."""

    side: Labelled
    point: Point
    results: dict[str, Result]  # those that can have the metric
    questions: dict[str, Hashable]
    common: list[Result] = field(default_factory=list)  # those that its whole stretch has


def trend(
    reports: Sequence[Labelled],
    metric: str | None = None,
    *,
    max_skew: float = DAY,
    accept: Collection[str] = (),
    pages: Path | None = None,
) -> Trend:
    """Put the reports in time order, and measure each against the one before it."""
    results = [each for side in reports for each in side.report.results]
    metric = metric_named(metric, metrics_of(results)) if metric else default_metric(results)
    found = Trend(metric=metric, points=[])
    entries = []
    for side in sorted(reports, key=lambda side: instant(side.report.timestamp)):
        point = _point(side, metric, pages)
        found.points.append(point)
        if has_metric(side.report, metric):
            able = {each.id: each for each in side.report.results if can_have(each, metric)}
            asked = {name: question(result, metric) for name, result in able.items()}
            entries.append(_Entry(side, point, able, asked))
        else:
            point.marks.append(Mark(kind="gap", words=f"The report has no {metric} scores."))
    if not entries:
        raise InputError(f"No report has {metric} scores. Choose another with --metric.")

    for number, (stretch, common) in enumerate(_stretches(entries, metric)):
        for entry in stretch:
            entry.point.stretch = number
            _score(entry, common, metric)
    scored = [entry for entry in entries if entry.point.mean is not None]
    for before, entry in pairwise(scored):
        confounders = doubts(before.side, entry.side, metric, max_skew, accept).confounded
        _mark_sources(before, entry, confounders)
        if before.point.stretch == entry.point.stretch:
            entry.point.step = _step(before, entry, metric, len(scored))
            if confounders:
                entry.point.step.verdict = "confounded"
    _judge([point.step for point in found.points if point.step])
    found.warnings = [*_warnings(reports), *_left_out(scored)]
    if metric == "text_recall":
        found.warnings += _paid_in_text(scored)
    return found


def _point(side: Labelled, metric: str, pages: Path | None) -> Point:
    results = side.report.results
    return Point(
        label=side.label,
        path=side.path,
        page=link(side.path, pages),
        timestamp=side.report.timestamp,
        own_mean=mean_of(result.of(metric) for result in results),
        own_cases=sum(can_have(result, metric) for result in results),
    )


def _stretches(entries: list[_Entry], metric: str) -> Iterator[tuple[list[_Entry], list[str]]]:
    """Yield runs of reports that are scored alike, each with the cases that all of them ask."""
    first, *later = entries
    stretch, common = [first], list(first.questions)
    for entry in later:
        before, marks = stretch[-1], entry.point.marks
        if changes := _changed_cases(before, entry):
            cause = judgements_difference(before.side.report, entry.side.report) or ""
            marks.append(Mark(kind="cases", words=f"{cause} Cases: {changes}.".strip()))
        kept = [name for name in common if entry.questions.get(name) == before.questions[name]]
        unlike = scoring_difference(before.side.report, entry.side.report, metric)
        if unlike:
            marks.append(Mark(kind="scoring", words=unlike))
        elif not kept:
            marks.append(
                Mark(kind="cases", words="No case is left in common, so a new line starts.")
            )
        if unlike or not kept:
            yield stretch, common
            stretch, common = [entry], list(entry.questions)
        else:
            stretch.append(entry)
            common = kept
    yield stretch, common


def _changed_cases(before: _Entry, after: _Entry) -> str:
    old, new = before.questions, after.questions
    changed = [name for name in new if name in old and new[name] != old[name]]
    reports = before.side.report, after.side.report
    regraded = {
        name for name in changed if is_regraded(before.results[name], after.results[name], *reports)
    }
    changes = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "edited": [name for name in changed if name not in regraded],
        "graded differently": [name for name in changed if name in regraded],
    }
    return "; ".join(
        f"{len(names):,} {verb} ({first_few(names)})" for verb, names in changes.items() if names
    )


def _score(entry: _Entry, common: list[str], metric: str) -> None:
    point = entry.point
    point.cases = len(common)
    entry.common.extend(entry.results[name] for name in common)
    if errored := [result for result in entry.common if result.error is not None]:
        words = (
            f"{count(len(errored), 'case')} errored, such as {errored[0].id}: {errored[0].error}"
        )
        point.marks.append(Mark(kind="gap", words=words))
    else:
        point.mean = fmean(score_of(result, metric) for result in entry.common)


def _step(before: _Entry, entry: _Entry, metric: str, steps: int) -> TrendChange:
    pairs = zip(before.common, entry.common, strict=True)
    differences = [difference(old, new, metric) for old, new in pairs]
    step = TrendChange(**dict(estimate(differences)))
    step.p = p_value(differences, among=steps)
    return step


def _left_out(scored: list[_Entry]) -> Iterator[str]:
    """Name the cases that the means leave out, and the mean that this moves most."""
    names: dict[str, None] = {}
    for entry in scored:
        common = {result.id for result in entry.common}
        names |= dict.fromkeys(name for name in entry.results if name not in common)
    if not names:
        return
    words = (
        f"The means leave out {count(len(names), 'case')} that not every report asks and grades "
        f"alike ({first_few(list(names))})."
    )
    point = max(
        (entry.point for entry in scored),
        key=lambda point: abs((point.mean or 0) - (point.own_mean or 0)),
    )
    here, own = score(point.mean), score(point.own_mean)
    if here != own:
        words += f" So {point.label} has {here} here, and {own} in its own report."
    yield words


def _paid_in_text(scored: list[_Entry]) -> Iterator[str]:
    for before, entry in pairwise(scored):
        if entry.point.step and entry.point.step.verdict == "better":
            sizes = text_sizes(list(zip(before.common, entry.common, strict=True)))
            if sizes and (words := more_text(sizes[1], sizes[0])):
                yield f"The gain of {entry.point.label} came with {words}."


def _mark_sources(before: _Entry, entry: _Entry, confounders: list[str]) -> None:
    point = entry.point
    old, new = _snapshot(before.side.report), _snapshot(entry.side.report)
    words = list(confounders)
    if (old and old.id) != (new and new.id):  # A sealed copy has another name, and the same id.
        words.insert(0, f"The snapshot changed from {_named(old)} to {_named(new)}.")
    if words:
        point.marks.append(Mark(kind="sources", words=" ".join(words)))


def _snapshot(report: Report) -> SnapshotName | None:
    return report.sources.snapshot if report.sources else None


def _named(snapshot: SnapshotName | None) -> str:
    return f"{snapshot.name} (id {snapshot.id[:12]})" if snapshot else "none"


def _judge(steps: list[TrendChange]) -> None:
    for step, p in zip(steps, holm([step.p for step in steps]), strict=True):
        step.p = p
        if p < ALPHA and step.verdict != "confounded":
            step.verdict = "better" if step.delta > 0 else "worse"


def _warnings(reports: Sequence[Labelled]) -> Iterator[str]:
    if unknown := [side.label for side in reports if side.report.sources is None]:
        yield f"The sources of {first_few(unknown)} are unknown, so no change in them is marked."
    if estimated := [side.label for side in reports if side.report.approximate]:
        yield f"The scores of {first_few(estimated)} rest on approximate answers."
