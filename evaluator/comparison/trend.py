"""`ragsnap compare --trend`: one metric over time, on the cases that the reports share."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import Field

from ...traffic.errors import InputError
from ...traffic.text import count, first_few
from ..metrics.table import METRICS, metric_named
from ..reports.base import Record, Saveable
from ..reports.model import Report, Result
from ..reports.notices import Notice
from ..reports.numbers import score
from ..reports.scores import mean_of, metrics_of
from ..reports.sources import SnapshotName
from ..reports.times import instant
from ..targets.spec import TargetSpec
from .confounders import DAY, Labelled, has_metric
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
from .rescoring import sides_alike
from .scale import Scale, Scaled
from .statistics import ALPHA, Estimate, estimate, holm, p_value
from .validity import validity


class Annotation(Record):
    """Something other than the pipeline that changed at a report, or why it has no score."""

    kind: Literal["sources", "scoring", "cases", "gap"]
    words: str


class TrendChange(Estimate):
    """The change since its pipeline's last score. p is Holm-corrected over all steps."""

    verdict: Literal["better", "worse", "inconclusive", "confounded"] = "inconclusive"


class Point(Record):
    label: str
    path: str | None
    page: str | None  # the report's HTML page, as a URL relative to the trend's
    timestamp: str
    mean: float | None = None  # over the cases in common; null if one of them has no score
    cases: int = 0  # in common
    own_mean: float | None = None  # over all of the report's cases that have the metric
    own_cases: int = 0
    labelled_by: list[str] = Field(default_factory=list)  # the models that its mean rests on
    pipeline: int = 1  # Each has a line of its own.
    stretch: int | None = None  # Only the points of one stretch can be compared.
    step: TrendChange | None = None
    annotations: list[Annotation] = Field(default_factory=list, alias="marks")


class Trend(Saveable, Scaled):
    prefix = "trend"
    builder = "trend"

    metric: str
    points: list[Point]  # the oldest first
    warnings: list[str] = Field(default_factory=list)
    notices: list[Notice] = Field(default_factory=list)  # the warnings, as data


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
    """Put the reports in time order, and measure each against its pipeline's last."""
    results = [each for side in reports for each in side.report.results]
    metric = metric_named(metric, metrics_of(results)) if metric else default_metric(results)
    reports, rescored = sides_alike(reports, metric)
    width = Scale.of([side.report for side in reports], metric).width
    found = Trend(metric=metric, points=[], score_range=width)
    entries: dict[int, list[_Entry]] = defaultdict(list)
    labels = Counter(side.report.label for side in reports)
    pipelines: dict[Hashable, int] = {}
    for side in sorted(reports, key=lambda side: instant(side.report.timestamp)):
        point = _point(side, metric, pages)
        point.pipeline = pipelines.setdefault(_pipeline(side.report, labels), len(pipelines) + 1)
        found.points.append(point)
        if side.report.partial:
            words = f"The report is partial: it has {side.report.partial}."
            point.annotations.append(Annotation(kind="gap", words=words))
        elif has_metric(side.report, metric):
            able = {each.id: each for each in side.report.results if can_have(each, metric)}
            asked = {name: question(result, metric) for name, result in able.items()}
            entries[point.pipeline].append(_Entry(side, point, able, asked))
        else:
            point.annotations.append(
                Annotation(kind="gap", words=f"The report has no {metric} scores.")
            )
    if all(side.report.partial for side in reports):
        raise InputError("Every report is partial. A trend needs reports of all the cases.")
    if not entries:
        raise InputError(f"No report has {metric} scores. Choose another with --metric.")

    stretches = (each for own in entries.values() for each in _stretches(own, metric))
    for number, (stretch, common) in enumerate(stretches):
        for entry in stretch:
            entry.point.stretch = number
            _score(entry, common, metric)
    scored = [entry for own in entries.values() for entry in own if entry.point.mean is not None]
    for before, entry in pairwise(scored):
        if before.point.pipeline != entry.point.pipeline:
            continue
        confounders = validity(before.side, entry.side, metric, max_skew, accept).confounded
        _annotate_sources(before, entry, confounders)
        if before.point.stretch == entry.point.stretch:
            entry.point.step = _step(before, entry, metric, len(scored), width)
            if confounders:
                entry.point.step.verdict = "confounded"
    _judge([point.step for point in found.points if point.step])
    found.notices = [*_warnings(reports), *_left_out(scored)]
    found.notices += [Notice(code="scoring", text=text) for text in rescored]
    if METRICS[metric].grows_with_text:
        found.notices += _paid_in_text(scored)
    found.warnings = list(map(str, found.notices))
    return found


def _pipeline(report: Report, labels: Counter[str | None]) -> Hashable:
    """Tell pipelines apart by what ran, and by a label that recurs. `nightly 7` names a run."""
    settings = report.configuration
    target: object = settings.target or [settings.query_mode, settings.top_k]
    with suppress(ValueError):  # Another release may have written out other defaults.
        of_scoring = {"lightrag": {"documents"}}
        target = TargetSpec.model_validate(target).model_dump(mode="json", exclude=of_scoring)
    label = report.label if labels[report.label] > 1 else None
    return json.dumps(target, sort_keys=True), settings.setup, label


def _point(side: Labelled, metric: str, pages: Path | None) -> Point:
    results = side.report.results
    return Point(
        label=side.label,
        path=side.path,
        page=link(side.path, pages),
        timestamp=side.report.timestamp,
        labelled_by=side.report.labelled_by(metric),
        own_mean=mean_of(result.of(metric) for result in results),
        own_cases=sum(can_have(result, metric) for result in results),
    )


def _stretches(entries: list[_Entry], metric: str) -> Iterator[tuple[list[_Entry], list[str]]]:
    """Yield runs of reports that are scored alike, each with the cases that all of them ask."""
    first, *later = entries
    stretch, common = [first], list(first.questions)
    for entry in later:
        before, annotations = stretch[-1], entry.point.annotations
        if changes := _changed_cases(before, entry):
            cause = judgements_difference(before.side.report, entry.side.report) or ""
            annotations.append(Annotation(kind="cases", words=f"{cause} Cases: {changes}.".strip()))
        kept = [name for name in common if entry.questions.get(name) == before.questions[name]]
        unlike = scoring_difference(before.side.report, entry.side.report, metric)
        if unlike:
            annotations.append(Annotation(kind="scoring", words=unlike))
        elif not kept:
            annotations.append(
                Annotation(kind="cases", words="No case is left in common, so a new line starts.")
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
        point.annotations.append(Annotation(kind="gap", words=words))
    else:
        point.mean = fmean(score_of(result, metric) for result in entry.common)


def _step(before: _Entry, entry: _Entry, metric: str, steps: int, bound: float) -> TrendChange:
    pairs = zip(before.common, entry.common, strict=True)
    differences = [difference(old, new, metric) for old, new in pairs]
    step = TrendChange(**dict(estimate(differences, bound)))
    step.p = p_value(differences, among=steps)
    return step


def _left_out(scored: list[_Entry]) -> Iterator[Notice]:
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
    yield Notice(code="cases_left_out", text=words, values={"cases": len(names)})


def _paid_in_text(scored: list[_Entry]) -> Iterator[Notice]:
    for before, entry in pairwise(scored):
        if entry.point.step and entry.point.step.verdict == "better":
            sizes = text_sizes(list(zip(before.common, entry.common, strict=True)))
            if sizes and (words := more_text(sizes[1], sizes[0])):
                text = f"The gain of {entry.point.label} came with {words}."
                yield Notice(code="more_text", text=text, values={"characters": [*sizes]})


def _annotate_sources(before: _Entry, entry: _Entry, confounders: Sequence[Notice]) -> None:
    point = entry.point
    old, new = _snapshot(before.side.report), _snapshot(entry.side.report)
    words = list(map(str, confounders))
    if (old and old.id) != (new and new.id):  # A sealed copy has another name, and the same id.
        words.insert(0, f"The snapshot changed from {_named(old)} to {_named(new)}.")
    if words:
        point.annotations.append(Annotation(kind="sources", words=" ".join(words)))


def _snapshot(report: Report) -> SnapshotName | None:
    return report.sources.snapshot if report.sources else None


def _named(snapshot: SnapshotName | None) -> str:
    return f"{snapshot.name} (id {snapshot.id[:12]})" if snapshot else "none"


def _judge(steps: list[TrendChange]) -> None:
    for step, p in zip(steps, holm([step.p for step in steps]), strict=True):
        step.p = p
        if p < ALPHA and step.verdict != "confounded":
            step.verdict = "better" if step.delta > 0 else "worse"


def _warnings(reports: Sequence[Labelled]) -> Iterator[Notice]:
    if unknown := [*dict.fromkeys(side.label for side in reports if side.report.sources is None)]:
        text = f"The sources of {first_few(unknown)} are unknown, so no change in them is marked."
        yield Notice(code="unknown_sources", text=text, values={"reports": [*unknown]})
    if estimated := [side.label for side in reports if side.report.approximate]:
        text = f"The scores of {first_few(estimated)} rest on approximate answers."
        yield Notice(code="approximate", text=text, values={"reports": [*estimated]})
