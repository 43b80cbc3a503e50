"""Finds, labels and orders the reports that `ragsnap compare` is given."""

import logging
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from ...traffic.errors import InputError
from ..reports.find import reports_in, without_superseded
from ..reports.load import load_versions
from ..reports.model import Report
from ..reports.times import instant, time_of
from .confounders import Labelled

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class _File:
    path: Path
    reports: list[Report]  # one for each query mode

    @property
    def written(self) -> datetime | None:
        return time_of(self.reports[0].timestamp)

    @property
    def instant(self) -> datetime:
        return instant(self.reports[0].timestamp)

    def versions(self) -> list[Labelled]:
        versions = []
        for report in self.reports:
            label = report.label or self.path.stem
            if len(self.reports) > 1 or self.path.suffix.startswith(".json#"):
                label = f"{label} {report.configuration.query_mode}"
            versions.append(Labelled(label, report, str(self.path)))
        return versions


def load_reports(paths: Sequence[Path]) -> list[Labelled]:
    """Load and label the reports. A folder gives those inside it, oldest first."""
    files: list[_File] = []
    for path in paths:
        if path.is_dir():
            files += _to_compare(path, files)
        else:
            files.append(_File(path, load_versions(path)))
    found = [version for file in files for version in file.versions()]
    if len(found) < 2:
        raise InputError(
            "A comparison needs two reports or more. Name their JSON files, or a folder of them."
        )
    if len(found) > len(files):
        _log.warning(
            "Each query mode in a report counts as a version, and all are compared with %s. "
            "To choose one mode of a report, name it as in 'REPORT.json#hybrid'.",
            found[0].label,
        )
    times = Counter(version.label for version in found)
    return [
        replace(version, label=f"{version.label} (#{number})")
        if times[version.label] > 1
        else version
        for number, version in enumerate(found, 1)
    ]


def load_history(paths: Sequence[Path]) -> list[Labelled]:
    """Load the reports of a trend, oldest first, wherever they were named."""
    files: list[_File] = []
    for path in paths:
        files += _inside(path, files) if path.is_dir() else [_File(path, load_versions(path))]
    if len(files) < 2:
        raise InputError(
            "A trend needs two reports or more. Name their JSON files, or a folder of them."
        )
    for file in files:
        if len(file.reports) > 1:
            mode = file.reports[0].configuration.query_mode
            raise InputError(
                f"{file.path} holds several query modes, and a trend follows one. "
                f"Name each report with its mode, as in {shlex.quote(f'{file.path}#{mode}')}."
            )
    ordered = _oldest_first(files, "To place it, correct `timestamp` in the file.")
    return [version for file in ordered for version in file.versions()]


def _inside(folder: Path, known: Sequence[_File]) -> list[_File]:
    named = [file.path for file in known if file.path.exists()]
    return [_File(path, reports) for path, reports in reports_in(folder, but=named)]


def _to_compare(folder: Path, known: Sequence[_File]) -> list[_File]:
    """A rerun takes the place of the run that it supersedes, so the baseline stays the baseline."""
    named = [file.path for file in known if file.path.exists()]
    everything = dict(reports_in(folder))
    unnamed = [path for path in everything if not any(map(path.samefile, named))]
    mend = "To choose the baseline, name it before the folder."
    ordered = _oldest_first([_File(path, everything[path]) for path in unnamed], mend)
    kept = without_superseded(folder, everything, [file.path for file in ordered])
    return [_File(path, everything[path]) for path in kept if path in unnamed]


def _oldest_first(files: Sequence[_File], mend: str) -> list[_File]:
    """Sort by the instant, and warn wherever the order rests on less than that."""
    ordered = sorted(files, key=lambda file: file.instant)
    any_zone = any(file.written and file.written.tzinfo for file in files)
    for file in ordered:
        if file.written is None:
            _log.warning("%s has no readable timestamp, so it comes last. %s", file.path, mend)
        elif any_zone and file.written.tzinfo is None:
            _log.warning("%s has no time zone, so it is read as UTC. %s", file.path, mend)
    if len(ordered) > 1 and ordered[0].written and ordered[0].instant == ordered[1].instant:
        first, second = ordered[0].path, ordered[1].path
        _log.warning("%s and %s are equally old, so they go by name. %s", first, second, mend)
    return ordered
