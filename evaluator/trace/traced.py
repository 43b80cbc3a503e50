"""Opens a report together with the snapshot that holds its answers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ...proxy.config import Config
from ...store.folder import Folder
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError, suggestion
from ...traffic.text import printable
from ..present.step import snapshot_name, why_no_steps
from ..reports.load import load_report
from ..reports.model import Report, Result
from ..reports.usage import Usage
from .outcomes import DocumentOutcome, fates
from .steps import Scenes, TraceStep, snapshot_among

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Trajectory:
    """All that is known of one case."""

    result: Result
    scenes: list[TraceStep]
    fates: list[DocumentOutcome]
    usage: Usage | None


@dataclass(frozen=True, slots=True)
class Traced:
    report: Report
    results: list[Result]  # those that were asked for
    scenes: Scenes

    def trajectories(self) -> Iterator[Trajectory]:
        """Read one case at a time, since the bodies of all may not fit in memory."""
        settings = self.report.configuration
        for result in self.results:
            scenes = self.scenes.of(result)
            usage = Usage.of([result.steps or ()], 1, settings.repeats, self.report.sources)
            yield Trajectory(result, scenes, fates(result, scenes, settings.match), usage)


@contextmanager
def traced(path: Path, case: str | None, snapshot: str | None, config: Config) -> Iterator[Traced]:
    """Open one case of a report, or all of them. Warn of whatever their stories will lack."""
    report = load_report(path)
    results = report.results if case is None else [_named(case, report, path)]
    if not any(result.steps for result in report.results):
        _log.warning(printable(f"{path} has no steps: {why_no_steps(report, report.results)}"))
    file = _given(snapshot, report, config) if snapshot else _found(report, path, config)
    with Snapshot(file) if file else nullcontext() as opened:
        yield Traced(report, results, Scenes(report, opened, config.upstreams))


def _named(case: str, report: Report, path: Path) -> Result:
    results = report.by_id()
    if case not in results:
        message = f"{path} has no case '{case}'. {suggestion(case, results)}"
        raise InputError(printable(f"{message} Without CASE, all are listed."))
    return results[case]


def _needs_snapshot(report: Report) -> bool:
    return any(step.is_stored for result in report.results for step in result.steps or ())


def _given(name: str, report: Report, config: Config) -> Path:
    file = config.folder.find(name)
    Snapshot(file).close()  # A file that is no snapshot gets its own error.
    if _needs_snapshot(report) and not snapshot_among([file], report):
        fault = f"{file} does not hold this report's answers, which are in {snapshot_name(report)}."
        raise InputError(printable(fault))
    return file


def _found(report: Report, path: Path, config: Config) -> Path | None:
    if not _needs_snapshot(report):
        return None
    folders = config.snapshots, Path(), path.parent, path.parent.parent / "snapshots"
    files = {file.resolve() for folder in folders for file in Folder(folder).files()}
    file = snapshot_among(sorted(files), report)
    if file is None:
        lack = (
            f"The answers are in {snapshot_name(report)}, and no file in {config.snapshots}/, "
            "in this folder or beside the report holds them. Give its path with --snapshot."
        )
        _log.warning(printable(lack))
    return file
