"""The page of `ragsnap compare --trend`."""

from collections.abc import Sequence
from functools import partial
from math import ceil, floor, log10

from ...traffic.text import count
from ..comparison.scale import Scale
from ..comparison.trend import Point, Trend
from ..metrics.table import METRICS
from ..reports.model import model_labelled
from ..reports.notices import merged
from ..reports.numbers import score
from ..reports.times import instant, time_of
from .blocks import (
    HTML,
    Blocks,
    Column,
    Embed,
    Link,
    Page,
    Paragraph,
    Section,
    Span,
    Table,
    Text,
    Warnings,
    message,
)
from .verdict import pill

# The sign and the meaning of each kind of annotation.
_KINDS = {
    "sources": ("◆", "sources changed, or were not frozen"),
    "scoring": ("■", "scoring changed"),
    "cases": ("±", "cases changed"),
    "gap": ("×", "no score"),
}


def page(trend: Trend) -> Page:
    return Page(title(trend), [Paragraph(lead(trend), "quiet"), *body(trend, trend.points)])


def title(trend: Trend) -> str:
    return f"{METRICS[trend.metric].title} over time"


def lead(trend: Trend) -> str:
    labelled = model_labelled(model for point in trend.points for model in point.labelled_by)
    scores = f" The scores are {labelled}." if labelled else ""
    before = "its pipeline's last report" if _pipelines(trend)[1:] else "the report before"
    return f"{summary(trend)}{scores} A verdict is against {before}. {trend.scale.legend}"


def summary(trend: Trend) -> str:
    metric, reports = METRICS[trend.metric].in_sentence, count(len(trend.points), "report")
    stretches = {point.stretch: point.cases for point in trend.points if point.cases}
    if (pipelines := len(_pipelines(trend))) > 1:
        return (
            f"The {metric} of {reports} from {pipelines} pipelines, which differ in their target "
            "or label. Each has its own line, on the cases that its reports have in common."
        )
    if len(stretches) == 1:
        (cases,) = stretches.values()
        return f"The {metric} of {reports}, on the {count(cases, 'case')} in common."
    return (
        f"The {metric} of {reports}, in {len(stretches)} stretches that cannot be compared "
        "with one another. Each is scored on the cases that its reports have in common."
    )


def _pipelines(trend: Trend) -> list[Point]:
    """Return each one's latest point."""
    return list({point.pipeline: point for point in trend.points}.values())


def body(trend: Trend, rows: Sequence[Point]) -> Blocks:
    """Return the warnings, a chart of every point, and a table of these."""
    scale = trend.scale
    chart = {"points": trend.points, "ticks": ticks(trend), "label": summary(trend)}
    columns = [
        Column("Time (UTC)", _when, lambda when: Span(when, tone="time"), kind="text"),
        Column("Report", "label", kind="name", cell=_name),
        Column("Verdict", lambda point: point.step and point.step.verdict, pill, kind="text"),
        Column(METRICS[trend.metric].title, "mean", cell=lambda point: score(point.mean)),
        Column("Cases", "cases", cell=_cases),
        Column(scale.title, lambda point: point.step and point.step.delta, scale.figure),
        Column(
            "95% interval",
            lambda point: point.step and point.step.low,
            cell=partial(_interval, scale),
        ),
    ]
    if len(latest := _pipelines(trend)) > 1:
        columns.insert(2, Column("Pipeline", "pipeline", cell=lambda point: str(point.pipeline)))
    if any(point.annotations for point in trend.points):
        columns.append(Column("Notes", _words, kind="wide", cell=_notes))
    return [
        Warnings(merged(trend.notices)),
        Embed("trend", chart | {"kinds": _KINDS, "when": _when, "latest": latest}),
        Section("", [Table(rows, columns, look="board history")]),
    ]


def ticks(trend: Trend) -> list[float]:
    """Return a chart's scale: the tenths that enclose every mean, or wider steps beyond 0 to 1."""
    means = [point.mean for point in trend.points if point.mean is not None] or [0, 1]
    least, most = min(means), max(means)
    step = 10.0 ** (ceil(log10(max(most - least, 1))) - 1)
    low, high = floor(least / step - 0.1), ceil(most / step + 0.1)
    if least >= 0:
        low = max(low, 0)
    if least >= 0 and most <= 1:
        high = min(high, 10)
    return [round(number * step, 1) for number in range(low, high + 1)]


def _when(point: Point) -> str:
    """Show the time in UTC, since times in several zones would seem out of order."""
    return f"{instant(point.timestamp):%Y-%m-%d %H:%M}" if time_of(point.timestamp) else "unknown"


def _name(point: Point) -> Text:
    return Span(point.label, link=Link("report", point.path) if point.path else None)


def _cases(point: Point) -> str:
    own = "" if point.cases == point.own_cases else f" of {point.own_cases:,}"
    return f"{point.cases:,}{own}"


def _interval(scale: Scale, point: Point) -> str:
    return scale.interval(point.step.low, point.step.high) if point.step else ""


def _words(point: Point) -> str:
    return " ".join(each.words for each in point.annotations)


def _notes(point: Point) -> Text:
    return [
        Span(
            [
                Span(f"{_KINDS[each.kind][0]} ", "strong", f"of-{each.kind}", on=HTML),
                Span(f"{each.kind}: ", on=("console",)),
                message(each.words),
            ],
            "small",
        )
        for each in point.annotations
    ]
