"""Finds the reports behind a named file or folder, and the snapshot behind a report."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path, PureWindowsPath

from pydantic import Field, ValidationError

from ...proxy.config import Config
from ...store.folder import Folder
from ...store.forget import id_if_readable
from ...store.snapshot import Snapshot
from ...store.userfiles.text import read_text
from ...traffic.errors import InputError, RagsnapError
from ...traffic.text import count, printable
from .base import Record
from .load import load_versions
from .model import Report
from .reruns import reruns
from .times import instant

_log = logging.getLogger("ragsnap")
_OTHER_RESULTS = ("compare_", "diff_", "drift_", "experiment_", "trend_")


@dataclass(frozen=True, slots=True)
class Saved:
    path: Path
    report: Report


class _Version(Record):
    path: str


class _Overview(Record):
    versions: list[_Version]
    live_reports: list[str] = Field(default_factory=list)

    def files(self, folder: Path) -> list[Path]:
        """An experiment writes its reports into one folder. This reads either kind of slash."""
        names = *(version.path for version in self.versions), *self.live_reports
        return [folder / PureWindowsPath(name).name for name in names]


def json_files(folder: Path) -> list[Path]:
    """Return every saved result below a folder."""
    return sorted(file for file in folder.rglob("[!.]*.json") if file.is_file())


def is_other_result(file: Path) -> bool:
    """Tell by its name whether a file is a comparison or the like, and no version's report."""
    return file.name.startswith(_OTHER_RESULTS)


def reports_in(folder: Path, but: Sequence[Path] = ()) -> Iterator[tuple[Path, list[Report]]]:
    """Yield each file below a folder with its reports, and name those that cannot be read."""
    for file in json_files(folder):
        if not is_other_result(file) and not any(map(file.samefile, but)):
            try:
                yield file, load_versions(file)
            except InputError as error:
                _log.warning("Left out: %s", error)


def without_superseded(
    folder: Path, reports: Mapping[Path, Sequence[Report]], wanted: Sequence[Path]
) -> list[Path]:
    """Put its rerun in the place of each wanted file that is from an incomplete run, and say so."""
    runs = [(path, each[0]) for path, each in reports.items() if len(each) == 1]
    runs.sort(key=lambda run: instant(run[1].timestamp))
    later = reruns(runs, list(_experiments_in(folder)))
    for path in filter(later.__contains__, wanted):
        (report,) = reports[path]
        fault = "belongs to an incomplete experiment"
        if report.errored or report.partial:
            errored = report.errored and count(len(report.errored), "errored case")
            fault = f"has {errored or report.partial}"
        _log.warning("Left out: %s %s, and was run again as %s.", path, fault, later[path].name)
    return list(dict.fromkeys(later.get(path, path) for path in wanted))


def _experiments_in(folder: Path) -> Iterator[list[Path]]:
    for file in folder.rglob("experiment_*.json"):
        with suppress(ValidationError, InputError):  # Its reports then stand each for itself.
            yield _Overview.model_validate_json(read_text(file)).files(file.parent)


def _current_in(folder: Path) -> list[tuple[Path, list[Report]]]:
    reports = dict(reports_in(folder))
    return [(path, reports[path]) for path in without_superseded(folder, reports, list(reports))]


def find_reports(paths: Sequence[Path]) -> list[Saved]:
    """Load reports, those in folders, and those that a comparison or an experiment is about."""
    found: dict[Path, list[Saved]] = {}
    for path in paths:
        for file, reports in _current_in(path) if path.is_dir() else _named_by(path):
            found[file.resolve()] = [Saved(file, report) for report in reports]
    if not found:
        raise InputError(
            f"{', '.join(map(str, paths))} holds no report. `ragsnap eval` writes one."
        )
    return [saved for each in found.values() for saved in each]


def _named_by(path: Path) -> Iterator[tuple[Path, list[Report]]]:
    try:
        overview = _Overview.model_validate_json(read_text(path) if path.exists() else "")
    except ValidationError:
        yield path, load_versions(path)
        return
    for file in overview.files(path.parent):
        if not file.is_file():
            raise InputError(
                f"{path} is about the report {file.name}, which is not beside it. "
                "Copy it there, or name the versions' reports themselves."
            )
        yield file, load_versions(file)


def snapshots_near(path: Path, config: Config, *folders: Path) -> list[Path]:
    """Return the files among which the snapshot of the report at `path` is looked for."""
    near = config.snapshots, Path(), path.parent, path.parent.parent / "snapshots", *folders
    files: dict[Path, Path] = {}
    for folder in near:
        for file in Folder(folder).files():
            files.setdefault(file.resolve(), file)
    return list(files.values())


def snapshot_of(report: Report, files: Iterable[Path], *, exact: bool = False) -> Path | None:
    """Return the file with the report's id, or else one that holds every one of its answers.

    An id changes whenever more is recorded or merged into a snapshot. To share some answers proves
    nothing: two recordings of one web share most of theirs.
    """
    named = report.sources.snapshot if report.sources else None
    if named is None:
        return None
    # An export has the id in its name, and unlike its working copy it cannot change.
    likeliest = sorted(
        files, key=lambda file: (named.id[:12] not in file.stem, file.stem != named.name)
    )
    holding = [] if exact else [file for file in likeliest if _holds_all(file, report)]
    if len(holding) == 1:  # This saves reading the whole file for its id.
        return holding[0]
    same = (file for file in holding or likeliest if id_if_readable(file) == named.id)
    return next(same, holding[0] if holding else None)


def find_snapshots(reports: Sequence[Saved], config: Config, named: Sequence[str]) -> list[Path]:
    """Return the snapshots that the user names, and those that the reports were made on."""
    found = [config.folder.find(name) for name in named]
    facts = {}
    for each in reports:
        if used := each.report.sources and each.report.sources.snapshot:
            file = snapshot_of(each.report, snapshots_near(each.path, config))
            if file and file not in found and id_if_readable(file) != used.id:
                fact = f"has changed since. Texts are taken from {file}, which has all its answers"
                facts[used.name, used.id] = each.path, fact
            elif not file and not named:
                fact = "is not here, so texts may be missing. Name it with --snapshot"
                facts[used.name, used.id] = each.path, fact
            found += filter(None, [file])
    for (name, _), (path, fact) in facts.items():
        _log.warning("%s", printable(f"The snapshot '{name}' of {path} {fact}."))
    return list(dict.fromkeys(found))


def snapshot_name(report: Report) -> str:
    snapshot = report.sources and report.sources.snapshot
    return f"the snapshot '{snapshot.name}' (id {snapshot.id[:12]})" if snapshot else "a snapshot"


def answers_held(snapshot: Snapshot, report: Report) -> Iterator[bool]:
    """Tell, for each stored answer that a report used, whether it is in its place."""
    for upstream in report.sources.upstreams.values() if report.sources else ():
        for request, digest in upstream.answers.items():
            place = place_of(snapshot, request, digest)
            yield place is not None and request.endswith(f".{place[1]}")


def place_of(snapshot: Snapshot, request: str, digest: str) -> tuple[bytes, int] | None:
    """Find the key and position of a report's answer, even if a merge has renumbered it."""
    prefix, _, then = request.partition(".")

    def is_at(position: int) -> bool:
        row = snapshot.peek(key, position)
        line = row.line.replace(f" {row.position} ", f" {then} ", 1) if row else ""
        return row is not None and sha256(line.encode()).hexdigest().startswith(digest)

    try:
        key = snapshot.key(prefix)
        if is_at(int(then)):
            return key, int(then)
        moved = (each.position for each in snapshot.variants(key))
        return next(((key, position) for position in moved if is_at(position)), None)
    except (InputError, ValueError, OverflowError):
        return None


def _holds_all(file: Path, report: Report) -> bool:
    """A report that lists no answer is held by no snapshot, and not by all of them."""
    try:
        with Snapshot(file) as snapshot:
            held = answers_held(snapshot, report)
            return next(held, False) and all(held)
    except RagsnapError:
        return False
