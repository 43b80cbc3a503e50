"""The page of `ragsnap experiment`: a comparison, and how much of it the sources caused."""

from collections.abc import Iterator
from typing import NamedTuple

from ...traffic.text import period
from ..comparison.attribution import Attribution, DatedSnapshot
from ..comparison.statistics import Estimate
from ..metrics.table import METRICS
from ..reports.numbers import score
from ..workflows.experiment_report import ExperimentReport
from .blocks import (
    HTML,
    PAGES,
    Banner,
    Block,
    Column,
    Embed,
    Facts,
    Page,
    Paragraph,
    Section,
    Table,
    message,
)
from .comparison import evidence, scope, subject
from .verdict import verdicts


class _Effect(NamedTuple):
    name: str
    meaning: str
    estimate: Estimate


class _Scores(NamedTuple):
    version: str
    then: float
    now: float
    judged_then: float | None = None
    judged_now: float | None = None


def page(found: ExperimentReport) -> Page:
    when = found.timestamp and f"{found.timestamp.replace('T', ' ')} · "
    lead = Paragraph(
        f"{when}{scope(found)}. {found.scale.legend} Snapshot {found.snapshot} "
        f"(id {found.snapshot_id[:12]}); {found.spending.in_words()}.",
        "quiet",
        on=PAGES,
    )
    return Page(f"Experiment: {subject(found)}", [lead, *outcome(found), *evidence(found)])


def outcome(found: ExperimentReport) -> Iterator[Block]:
    """Yield the verdicts, and then what is left of them on today's sources."""
    yield from verdicts(found)
    if problems := [*map(message, found.problems)]:
        lead = "Pipeline and drift could not be told apart"
        later = f'"Now" is the snapshot {found.live_snapshot}.' if found.live_snapshot else ""
        yield Banner(f"{lead}." if later else lead, later, items=problems, tone="poor", aside=True)
    said = None
    for each in found.attributions:
        whose = f" {each.second}" if len(found.attributions) > 1 else ""
        dates = _snapshots(found, each)
        blocks = [*attribution(each, found.metric), dates if dates != said else None]
        said = dates
        yield Section(f"The pipeline, or the sources?{whose}", blocks, "panel")


def _snapshots(found: ExperimentReport, split: Attribution) -> Section:
    """Name the snapshot behind each date's scores. An older file has only their names."""
    frozen = None if found.frozen_reports else found.snapshot
    then, now = _named(split.snapshot_then, frozen), _named(split.snapshot_now, found.live_snapshot)
    return Section("", [Facts([("Then", then), ("Now", now)])], "dates")


def _named(snapshot: DatedSnapshot | None, name: str | None) -> str | None:
    if snapshot is None:
        return name and f"Snapshot {name}"
    when = period(snapshot.oldest, snapshot.newest)
    return f"Snapshot {snapshot.name} (id {snapshot.id[:12]})" + (when and f", recorded {when}")


def attribution(found: Attribution, metric: str) -> list[Block]:
    effects, scores = _effects(found), _scores(found)
    score_columns = [
        Column("Version", "version", kind="name"),
        Column("Then", "then", score),
        Column("Now", "now", score),
    ]
    if found.judged:
        score_columns += [
            Column("Judged then", "judged_then", score),
            Column("Judged now", "judged_now", score),
        ]
    effect_columns = [
        Column("Effect", "name", kind="name"),
        Column(found.scale.title, "estimate.delta", found.scale.figure),
        Column("95% interval", "estimate", lambda each: found.scale.interval(each.low, each.high)),
        Column("Meaning", "meaning", kind="text"),
    ]
    tables = [Table(scores, score_columns), Table(effects, effect_columns)]
    figures = Section("", [Section("", [table]) for table in tables])
    chart = {"found": found, "effects": effects, "metric": METRICS[metric].title}
    blocks = [Paragraph(message(found.claim)), Section("", [Embed("attribution", chart, figures)])]
    if found.judged:
        shares = "; ".join(
            f"{each.version} {score(each.judged_then)} and {score(each.judged_now)}"
            for each in scores
        )
        meaning = "This is the share of the top results that the cases say anything about."
        blocks.append(Paragraph(f"Judged, then and now: {shares}. {meaning}", "quiet", on=HTML))
    return blocks


def _scores(found: Attribution) -> list[_Scores]:
    first, second = [found.first_then, found.first_now], [found.second_then, found.second_now]
    if judged := found.judged:
        first += [judged.first_then, judged.first_now]
        second += [judged.second_then, judged.second_now]
    return [_Scores(found.first, *first), _Scores(found.second, *second)]


def _effects(found: Attribution) -> list[_Effect]:
    first, second = found.first, found.second
    sources = "today's" if found.paired_now else "the frozen"
    interaction = _Effect(
        "Interaction", "how the pipeline's effect changed since", found.interaction
    )
    return [
        _Effect("Pipeline", f"{second} against {first}, on {sources} sources", found.pipeline),
        _Effect("Drift", f"{first} now against {first} then", found.drift),
        *([] if found.paired_now else [interaction]),
        _Effect("Naive", f"{second} now against {first} then", found.naive),
    ]
