"""`ragsnap reports`: what tells the reports of a folder apart."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from pydantic import Field, ValidationError

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import count, first_few
from ..comparison.verdict import ComparisonReport
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.find import is_other_result
from ..reports.load import load_versions
from ..reports.model import JudgementsUsed, Report, model_labelled
from ..reports.numbers import score
from ..reports.sources import SnapshotName
from ..reports.times import instant, time_of
from ..workflows.experiment_report import ExperimentReport
from .needs import needs_of, parts_of
from .remove import Holdings

_log = logging.getLogger("ragsnap")


class ReportRow(Record):
    path: str
    kind: str  # evaluation, experiment, comparison, trend, drift or diff
    timestamp: str  # the file's, if the report has none
    label: str = ""
    metric: str | None = None
    scores: dict[str, float | None] = Field(default_factory=dict)  # by a metric's key
    verdicts: list[str] = Field(default_factory=list)  # of each later version against the first
    model_labelled: dict[str, list[str]] = Field(default_factory=dict)  # by a metric's key
    cases: int | None = None
    errored: int = 0
    is_partial: bool = False
    snapshots: list[SnapshotName] = Field(default_factory=list)
    sources: str = ""
    missing: list[str] = Field(default_factory=list)  # snapshots whose answers no file here has
    judgements: JudgementsUsed | None = None

    @property
    def date(self) -> str:
        return f"{instant(self.timestamp):%Y-%m-%d %H:%M}"

    @property
    def result(self) -> str:
        """Give the score by the report's own metric, with all that qualifies it."""
        if self.metric is None:
            return ""
        facts = METRICS[self.metric]
        figure = first_few(self.verdicts, 3) or score(self.scores.get(facts.key))
        remarks = [
            model_labelled(self.model_labelled.get(facts.key, ())),
            f"{self.errored:,} errored" if self.errored else "",
            "partial" if self.is_partial else "",
        ]
        return ", ".join(filter(None, [f"{facts.title} {figure}", *remarks]))

    @property
    def sources_here(self) -> str:
        words = self.sources
        for name in self.missing:
            named = rf"(?<!\S){re.escape(name)}(@\w+)?(?=,|$)"
            words, marked = re.subn(named, r"\g<0> MISSING", words)
            words += "" if marked else f", {name} MISSING"
        return words

    @property
    def judged_by(self) -> str:
        used = self.judgements
        return f"{used.path} ({count(used.grades, 'grade')}, {used.hash[:8]})" if used else ""


def listed_reports(files: Iterable[Path], holdings: Holdings) -> list[ReportRow]:
    """List saved results, oldest first, and name what cannot be read."""
    rows: list[ReportRow] = []
    for file in files:
        try:
            rows += _rows(file, holdings)
        except InputError as error:
            _log.warning("Left out: %s", error)
    missing = {Path(row.path).resolve(): row.missing for row in rows}
    for row in (each for each in rows if each.kind == "experiment"):
        parts = parts_of(path := Path(row.path)) & missing.keys()
        row.missing = sorted({name for part in parts for name in missing[part]})
        if not parts and row.snapshots[0].id not in map(holdings.id_of, holdings.near(path)):
            row.missing = [row.snapshots[0].name]
    return sorted(rows, key=lambda row: instant(row.timestamp))


def _rows(file: Path, holdings: Holdings) -> list[ReportRow]:
    """Go by what a file holds, since a report may have been given any name."""
    try:
        return list(_evaluations(file, holdings))
    except InputError:
        if is_other_result(file):
            return [_other(file, file.name.partition("_")[0])]
        with suppress(InputError):
            return [_other(file, ExperimentReport.prefix)]
        raise


def _missing(file: Path, report: Report, holdings: Holdings) -> list[str]:
    needs = needs_of(file, report)
    if needs.snapshot is None or not (needs.answers or needs.everything):
        return []
    is_here = any(holdings.serves(each, needs, surely=False) for each in holdings.near(file))
    return [] if is_here else [needs.snapshot.name]


def _time(file: Path, stated: str = "") -> str:
    """Go by the report, or else by the local time in its name, which outlasts a checkout."""
    if time_of(stated):
        return stated
    try:
        written = datetime.strptime(file.stem[-15:], "%Y%m%d_%H%M%S").astimezone()
    except (ValueError, OverflowError, OSError):
        written = datetime.fromtimestamp(file.stat().st_mtime).astimezone()
    return written.isoformat(timespec="seconds")


def _evaluations(file: Path, holdings: Holdings) -> Iterator[ReportRow]:
    reports = load_versions(file)
    for report in reports:
        metric, sources = report.configuration.metric, report.sources
        yield ReportRow(
            path=f"{file}#{report.configuration.query_mode}" if reports[1:] else str(file),
            kind="evaluation",
            timestamp=_time(file, report.timestamp),
            label=report.label or "",
            metric=metric if metric in report.metrics else next(iter(report.metrics), metric),
            scores={METRICS[name].key: report.summary.of(name) for name in report.metrics},
            model_labelled=report.model_labelled,
            cases=len(report.results),
            errored=len(report.errored),
            is_partial=report.partial is not None,
            snapshots=[sources.snapshot] if sources and sources.snapshot else [],
            sources=_sources(report),
            missing=_missing(file, report, holdings),
            judgements=report.judgements,
        )


def _named(snapshot: SnapshotName) -> str:
    """Name a snapshot with its id, which a sealed copy's name has already."""
    short = snapshot.id[:12]
    return snapshot.name if snapshot.name.endswith(short) else f"{snapshot.name}@{short}"


def _sources(report: Report) -> str:
    sources = report.sources
    if sources is None:
        return "unknown"
    if sources.snapshot is None or sources.mode == "live":
        is_replayed = sources.counts.get("hit") or sources.counts.get("recorded")
        return "an unknown snapshot" if is_replayed else "live"
    remarks = {
        "partly live": sources.counts.get("live") or sources.live_hosts,
        "approximate": report.approximate,
    }
    return ", ".join([_named(sources.snapshot), *(word for word in remarks if remarks[word])])


def _other(file: Path, prefix: str) -> ReportRow:
    if prefix not in (ExperimentReport.prefix, ComparisonReport.prefix):
        return ReportRow(path=str(file), kind=prefix, timestamp=_time(file), label=prefix)
    model = ExperimentReport if prefix == ExperimentReport.prefix else ComparisonReport
    try:
        report = model.model_validate_json(read_text(file))
    except ValidationError:
        raise InputError(f"{file} is damaged. Restore it, or run its command again.") from None
    models = [name for each in report.versions for name in each.labelled_by.get(report.metric, ())]
    row = ReportRow(
        path=str(file),
        kind="comparison",
        timestamp=_time(file),
        label=first_few((each.label for each in report.versions), 3),
        metric=report.metric,
        verdicts=[each.verdict for each in report.comparisons],
        model_labelled={METRICS[report.metric].key: sorted(set(models))} if models else {},
        cases=max((each.total_cases for each in report.comparisons), default=None),
        is_partial=any(each.partial for each in report.comparisons),
    )
    if isinstance(report, ExperimentReport):
        row.kind, row.timestamp = "experiment", _time(file, report.timestamp)
        row.snapshots = [SnapshotName(name=report.snapshot, id=report.snapshot_id)]
        row.sources = _named(row.snapshots[0])
        if report.live_snapshot not in (None, report.snapshot):
            row.sources += f", now {report.live_snapshot}"
    return row
