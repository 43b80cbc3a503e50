"""Finds the reports behind a named file or folder, and the snapshots behind those."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from pydantic import Field, ValidationError

from ...proxy.config import Config
from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import printable
from ..workflows.reproduce import snapshot_of
from .base import Record
from .load import load_versions
from .model import Report

_log = logging.getLogger("ragsnap")
_OTHER_PAGES = (".", "compare_", "diff_", "drift_", "experiment_", "trend_")


@dataclass(frozen=True, slots=True)
class Saved:
    path: Path
    report: Report


class _Version(Record):
    path: str


class _Overview(Record):
    versions: list[_Version]
    live_reports: list[str] = Field(default_factory=list)


def find_reports(paths: Sequence[Path]) -> list[Saved]:
    found: dict[Path, list[Saved]] = {}
    for path in paths:
        for file, reports in _in_folder(path) if path.is_dir() else _named_by(path):
            found[file.resolve()] = [Saved(file, report) for report in reports]
    if not found:
        raise InputError(
            f"{', '.join(map(str, paths))} holds no report. `ragsnap eval` writes one."
        )
    return [saved for each in found.values() for saved in each]


def _in_folder(folder: Path) -> Iterator[tuple[Path, list[Report]]]:
    for file in sorted(folder.rglob("*.json")):
        if not file.name.startswith(_OTHER_PAGES):
            try:
                yield file, load_versions(file)
            except InputError as error:
                _log.warning("Left out: %s", error)


def _named_by(path: Path) -> Iterator[tuple[Path, list[Report]]]:
    try:
        overview = _Overview.model_validate_json(read_text(path) if path.exists() else "")
    except ValidationError:
        yield path, load_versions(path)
        return
    for name in [*(version.path for version in overview.versions), *overview.live_reports]:
        # An experiment writes its reports into one folder. This reads either kind of slash.
        file = path.parent / PureWindowsPath(name).name
        if not file.is_file():
            raise InputError(
                f"{path} is about the report {file.name}, which is not beside it. "
                "Copy it there, or name the versions' reports themselves."
            )
        yield file, load_versions(file)


def find_snapshots(reports: Sequence[Saved], config: Config, named: Sequence[str]) -> list[Path]:
    """Return the snapshots that the user names, and those that the reports were made on."""
    found = [config.folder.find(name) for name in named]
    by_name = {path.stem: path for path in config.folder.files()}
    used = {}
    for each in reports:
        if each.report.sources and (snapshot := each.report.sources.snapshot):
            used[snapshot.name, snapshot.id] = each
    for (name, _), each in used.items():
        try:
            found.append(snapshot_of(each.report, each.path, config, None))
        except InputError:
            # Recording a second version changes the id, and keeps every good answer.
            if name in by_name:
                found.append(by_name[name])
                fact = "has changed since. Texts are taken from it as it is now"
            elif named:
                continue
            else:
                fact = "is not here, so texts may be missing. Name it with --snapshot"
            _log.warning("The snapshot '%s' of %s %s.", printable(name), each.path, fact)
    return list(dict.fromkeys(found))
