"""Opens a report together with the snapshot that holds its answers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ...proxy.config import Config
from ...store.snapshot import Snapshot
from ...traffic.errors import InputError, suggestion
from ...traffic.text import printable
from ..reports.find import answers_held, snapshot_name, snapshot_of, snapshots_near
from ..reports.load import load_report
from ..reports.model import Report, Result
from .outcomes import outcomes_of
from .steps import StepReader
from .trajectory import Trajectory

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Traced:
    report: Report
    results: list[Result]  # those that were asked for
    reader: StepReader

    def trajectories(self) -> Iterator[Trajectory]:
        """Read one case at a time, since the bodies of all may not fit in memory."""
        for result in self.results:
            steps = self.reader.of(result)
            outcomes = outcomes_of(result, steps, self.report.configuration.match)
            yield Trajectory(self.report, result, steps, outcomes)


@contextmanager
def traced(path: Path, case: str | None, snapshot: str | None, config: Config) -> Iterator[Traced]:
    """Open one case of a report, or all of them. Warn if their answers cannot be read."""
    report = load_report(path)
    results = report.results if case is None else [_named(case, report, path)]
    file = _given(snapshot, report, config) if snapshot else _found(report, path, config)
    with Snapshot(file) if file else nullcontext() as opened:
        yield Traced(report, results, StepReader(report, opened, config.upstreams))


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
    with Snapshot(file) as snapshot:
        held = list(answers_held(snapshot, report))
    if _needs_snapshot(report) and not any(held):
        fault = f"{file} does not hold this report's answers, which are in {snapshot_name(report)}."
        raise InputError(printable(fault))
    if not all(held) and not snapshot_of(report, [file], exact=True):
        lack = (
            f"{file} is not {snapshot_name(report)}: it lacks {held.count(False):,} of the "
            f"report's {len(held):,} answers. The steps that got those cannot be read."
        )
        _log.warning(printable(lack))
    return file


def _found(report: Report, path: Path, config: Config) -> Path | None:
    if not _needs_snapshot(report):
        return None
    file = snapshot_of(report, snapshots_near(path, config))
    if file is None:
        lack = (
            f"The answers are in {snapshot_name(report)}, which is not here: no file in "
            f"{config.snapshots}/, in this folder or beside the report holds them all. "
            "Give its path with --snapshot, which also reads one that has changed since."
        )
        _log.warning(printable(lack))
    return file
