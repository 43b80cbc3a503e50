"""What the folder of reports holds. Each file is read once, and only a few facts are kept."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path, PureWindowsPath

from aiohttp import web

from ....store.fulltext.query import plain
from ....store.userfiles.text import read_text
from ....traffic.errors import InputError
from ....traffic.text import count
from ...comparison.confounders import Labelled, has_metric
from ...reports.find import is_other_result
from ...reports.load import load_versions
from ...reports.model import JudgementsUsed, Report
from ...reports.sources import Sources
from ...reports.summary import Summary
from ...reports.times import instant, time_of
from ...workflows.experiment_report import ExperimentReport
from ..workspace import Workspace, state_of


@dataclass(frozen=True, slots=True)
class ListedReport:
    """A report without its cases."""

    name: str
    state: Hashable  # of its file
    label: str
    written: datetime | None  # in UTC
    summary: Summary
    metrics: list[str]  # those that it can be compared by
    labels: dict[str, str]  # "model-labelled (NAME)" for each metric that is
    cases: int
    errored: int
    is_partial: bool
    sources: Sources | None
    mode: str | None  # its query mode, if the file holds several
    cases_path: str | None
    judgements: JudgementsUsed | None

    @property
    def snapshot_id(self) -> str | None:
        return self.sources.snapshot.id if self.sources and self.sources.snapshot else None

    @property
    def text(self) -> str:
        """Return what a search of the list looks in."""
        snapshot = self.sources.snapshot if self.sources else None
        of_sources = [snapshot.name, snapshot.id] if snapshot else []
        of_judgements = [self.judgements.path, self.judgements.hash] if self.judgements else []
        return " ".join([self.label, self.name, *of_sources, *of_judgements])


@dataclass(frozen=True, slots=True)
class ListedExperiment:
    name: str
    written: datetime | None  # in UTC
    report: ExperimentReport
    # The names of its versions' reports. A report that is gone is None.
    then: list[str | None]
    now: list[str | None]

    @property
    def label(self) -> str:
        first, *others = self.report.versions
        second = others[0].label if len(others) == 1 else count(len(others), "version")
        return f"{second} against {first.label}"

    @property
    def text(self) -> str:
        labels = [version.label for version in self.report.versions]
        return " ".join([*labels, self.name, self.report.snapshot, self.report.snapshot_id])


@dataclass(slots=True)
class Catalogue:
    reports: dict[str, ListedReport] = field(default_factory=dict)
    experiments: dict[str, ListedExperiment] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)  # each names its file and the cause
    other_pages: list[str] = field(default_factory=list)

    def newest_first(self, search: str = "") -> list[ListedReport | ListedExperiment]:
        """An experiment stands above its own reports, and a report without a time comes last."""
        never = datetime.min.replace(tzinfo=UTC)
        rows: list[ListedReport | ListedExperiment] = [
            *self.experiments.values(),
            *self.reports.values(),
        ]
        for word in plain(search).split():
            rows = [row for row in rows if word in plain(row.text)]
        return sorted(rows, key=lambda row: row.written or never, reverse=True)

    def experiments_with(self, *names: str) -> list[ListedExperiment]:
        return [each for each in self.experiments.values() if {*names} <= {*each.then, *each.now}]


def catalogue(workspace: Workspace) -> Catalogue:
    files, found = workspace.report_files(), Catalogue()
    experiments = {}
    for name, file in files.items():
        try:
            if file.name.startswith(f"{ExperimentReport.prefix}_"):
                experiments[name] = _experiment_report(workspace, file)
            elif is_other_result(file):
                found.other_pages.append(name)
            else:
                found.reports |= _entries(workspace, name, file)
        except (InputError, OSError) as error:
            found.unreadable.append(str(error))
    for name, each in experiments.items():
        found.experiments[name] = _experiment(name, each, found.reports)
    return found


def experiment_of(workspace: Workspace, name: str) -> ListedExperiment:
    file = workspace.report_file(name)
    return _experiment(name, _experiment_report(workspace, file), catalogue(workspace).reports)


def entry_of(workspace: Workspace, name: str) -> ListedReport:
    """Return a report's entry. A file of several query modes stands for the first of them."""
    if not name:
        raise web.HTTPBadRequest(text="The address names no report. Choose one under Reports.")
    file = workspace.report_file(name)
    file_name = name if name.endswith(file.name) else name.rpartition("#")[0]
    entries = _entries(workspace, file_name, file)
    if name == file_name:
        return next(iter(entries.values()))
    if name not in entries:
        raise web.HTTPNotFound(text=f"There is no {name}. The file holds {', '.join(entries)}.")
    return entries[name]


def labelled(workspace: Workspace, *entries: ListedReport) -> list[Labelled]:
    """Load reports for a comparison, and number those whose labels are the same."""
    labels = [entry.label for entry in entries]
    sides = []
    for number, entry in enumerate(entries, 1):
        label = entry.label if labels.count(entry.label) == 1 else f"{entry.label} (#{number})"
        sides.append(Labelled(label, workspace.report(entry.name), entry.name))
    return sides


def path_of(workspace: Workspace, entry: ListedReport) -> str:
    """Name a report as a command takes it."""
    mode = f"#{entry.mode}" if entry.mode else ""
    return f"{workspace.report_file(entry.name)}{mode}"


def states(*entries: ListedReport) -> tuple[object, ...]:
    """Return the part of a cache key that stands for these reports as they are."""
    return tuple((entry.name, entry.state) for entry in entries)


def _entries(workspace: Workspace, name: str, file: Path) -> dict[str, ListedReport]:
    state = state_of(file)

    def read() -> dict[str, ListedReport] | str:
        try:
            # Whole reports would push these entries out of the cache, in a folder of many.
            reports = load_versions(file)
        except InputError as error:
            return str(error)  # A large damaged file is not read again for each page.
        entries = [_entry(name, state, report, of_several=len(reports) > 1) for report in reports]
        return {entry.name: entry for entry in entries}

    found = workspace.cached(("entries", name, state), read)
    if isinstance(found, str):
        raise InputError(found)
    return found


def _entry(name: str, state: Hashable, report: Report, *, of_several: bool) -> ListedReport:
    label = report.label or Path(name).stem
    mode = report.configuration.query_mode if of_several else None
    return ListedReport(
        name=f"{name}#{mode}" if mode else name,
        state=state,
        label=f"{label} {mode}" if mode else label,
        written=_in_utc(report.timestamp),
        summary=report.summary,
        metrics=[metric for metric in report.known_metrics if has_metric(report, metric)],
        labels={metric: report.label_of(metric) for metric in report.metrics},
        cases=len(report.results),
        errored=len(report.errored),
        is_partial=report.partial is not None,
        sources=report.sources and report.sources.model_copy(update={"upstreams": {}}),
        mode=mode,
        cases_path=report.configuration.test_cases_path,
        judgements=report.judgements,
    )


def _in_utc(timestamp: str) -> datetime | None:
    return instant(timestamp) if time_of(timestamp) else None


def _experiment_report(workspace: Workspace, file: Path) -> ExperimentReport:
    return workspace.cached(("experiment", state_of(file)), partial(_read, file))


def _read(file: Path) -> ExperimentReport:
    mend = (
        "Restore the file, or run the experiment again: without --record or --live it only "
        "replays. Its versions' own reports can still be compared under Reports."
    )
    try:
        report = ExperimentReport.model_validate_json(read_text(file))
    except ValueError:
        raise InputError(
            f"{file} is damaged, or is not what `ragsnap experiment` writes. {mend}"
        ) from None
    if not 0 < len(report.comparisons) == len(report.versions) - 1:
        raise InputError(f"{file} does not compare each of its versions with the first. {mend}")
    if any(report.metric not in version.means for version in report.versions):
        raise InputError(f"{file} lacks the {report.metric} of a version. {mend}")
    return report


def _experiment(
    name: str, report: ExperimentReport, reports: dict[str, ListedReport]
) -> ListedExperiment:
    def beside(path: str | None) -> str | None:
        """Its reports were saved in its own folder, which may have moved, even from Windows."""
        folder, slash, _ = name.rpartition("/")
        file = folder + slash + PureWindowsPath(path or "").name
        return file if file in reports else None

    then = [beside(path) for path in report.frozen_reports]
    then = then or [beside(version.path) for version in report.versions]
    now = [beside(path) for path in report.live_reports]
    # An older file has no time of its own, and reports of one second are dated a second apart.
    times = [_in_utc(report.timestamp), *(reports[each].written for each in then + now if each)]
    written = max(filter(None, times), default=None)
    return ListedExperiment(name, written, report, then, now if len(now) == len(then) else [])
