"""What saved reports need of a snapshot. Where a report does not say, it needs everything."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pydantic import Field, ValidationError

from ...store.snapshot import Snapshot
from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ..reports.base import Record
from ..reports.find import is_other_result, json_files, place_of
from ..reports.load import load_versions
from ..reports.model import Report
from ..reports.sources import SnapshotName, answered
from .project import Project

_log = logging.getLogger("ragsnap")
KEY_DIGITS = 16  # of a key, in a report's list of answers


@dataclass(frozen=True, slots=True)
class Needs:
    """The little of a report that clearing up goes by, so that many fit into memory."""

    path: Path
    label: str | None
    snapshot: SnapshotName | None
    answers: dict[str, str]  # the start of each answer's digest, by `KEY.POSITION`
    requests: frozenset[str]  # the starts of keys
    upstreams: frozenset[str]  # those whose needed requests are not known
    everything: str | None  # why it needs the whole snapshot, if it does
    is_judged: bool
    runs_code: bool  # its target is a function or a command
    unscored: int  # cases that errored, and so may not have made all their requests
    is_baseline: bool  # it was saved as one, or somebody gave the file a name of its own

    @property
    def is_empty(self) -> bool:
        """Tell whether it had no answer at all, as when every request missed."""
        return not (self.answers or self.upstreams or self.everything)

    def __str__(self) -> str:
        return f"{self.path} ({self.label})" if self.label else str(self.path)

    def held(self, snapshot: Snapshot) -> Iterator[bool]:
        """Tell, for each answer that the report used, whether the snapshot has it."""
        return (place_of(snapshot, *each) is not None for each in self.answers.items())

    def is_served_by(self, snapshot: Snapshot, snapshot_id: str) -> bool:
        """Tell whether this is the report's snapshot, or one that has all its answers."""
        if self.snapshot is not None and self.snapshot.id == snapshot_id:
            return True
        return bool(self.answers) and all(self.held(snapshot))


def needs_of(path: Path, report: Report) -> Needs:
    sources = report.sources
    upstreams = sources.upstreams if sources else {}
    answers = {key: digest for each in upstreams.values() for key, digest in each.answers.items()}
    steps = [step for result in report.results for step in result.steps or ()]
    keys = [*answers, *(key for step in steps for key in (step.key, *step.items))]
    return Needs(
        path=path,
        label=report.label,
        snapshot=sources.snapshot if sources else None,
        answers=answers,
        requests=frozenset(key[:KEY_DIGITS] for key in keys),
        # What was live has no entry, and yet `reproduce` looks for it in the snapshot.
        upstreams=frozenset(
            name
            for name, each in upstreams.items()
            if each.counts.get("live") or (answered(each.counts) and not each.answers)
        ),
        everything=_why_everything(report, lists_answers=bool(answers)),
        is_judged=report.configuration.judge is not None,
        runs_code=not {"lightrag", "http"} & set(report.configuration.target or ()),
        unscored=len(report.errored),
        is_baseline=report.without_text or not path.name.startswith(f"{report.prefix}_"),
    )


def _why_everything(report: Report, *, lists_answers: bool) -> str | None:
    if report.approximate:
        return "its approximate answers are ranked among all searches and pages"
    sources = report.sources
    used_none = sources and not sources.snapshot and (sources.observed or not sources.counts)
    got_none = sources and sources.observed and sources.counts and not answered(sources.counts)
    is_known = lists_answers or used_none or got_none
    return None if is_known else "it does not say which answers it used"


class _Part(Record):
    path: str | None = None


class _About(Record):
    """A comparison, an experiment or a trend, each of which is about other reports."""

    versions: list[_Part] = Field(default_factory=list)
    points: list[_Part] = Field(default_factory=list)
    live_reports: list[str] = Field(default_factory=list)
    frozen_reports: list[str] = Field(default_factory=list)

    @property
    def names(self) -> list[str | None]:
        parts = [part.path for part in self.versions + self.points]
        return [*parts, *self.live_reports, *self.frozen_reports]


def kept_reports(paths: Sequence[Path]) -> list[Needs]:
    """Load the named reports and those that they are about. One that is missing is an error."""
    files: dict[Path, Path] = {}
    for path in paths:
        for named in json_files(path) if path.is_dir() else [path]:
            files |= {file.resolve(): file for file in _reports_behind(named)}
    if not files:
        raise InputError(
            f"{', '.join(map(str, paths))} holds no report. `ragsnap reports` lists them."
        )
    return [needs_of(file, report) for file in files.values() for report in load_versions(file)]


def _names_in(path: Path) -> list[str | None]:
    try:
        return _About.model_validate_json(read_text(path) if path.exists() else "").names
    except ValidationError:
        return []


def _places(path: Path, name: str) -> list[Path]:
    """The folder may have moved, even from Windows. If there are two files, both count."""
    places = path.parent / PureWindowsPath(name).name, Path(name)
    return [file for place in places if (file := _without_mode(place)).is_file()]


def parts_of(path: Path) -> set[Path]:
    """Return those of the reports behind an experiment, a comparison or a trend that are there."""
    with suppress(InputError):
        return {file.resolve() for name in _names_in(path) if name for file in _places(path, name)}
    return set()


def _reports_behind(path: Path) -> Iterator[Path]:
    names = _names_in(path)
    if not names and path.name.startswith(("diff_", "drift_")):
        _log.warning("%s compares snapshots and is no report, so it keeps nothing.", path)
    elif not names:
        yield path
    for name in names:
        if not name:
            raise InputError(f"{path} does not name the reports that it is about. Name them too.")
        if not (files := _places(path, name)):
            raise InputError(
                f"{path} is about the report {name}, which is neither there nor beside it, so "
                "what it needs is unknown. Copy that report back, or keep only the others."
            )
        yield from files


def _without_mode(path: Path) -> Path:
    file, mark, _ = path.name.rpartition(".json#")
    return path.with_name(f"{file}.json") if mark and not path.exists() else path


@dataclass(slots=True)
class AtStake:
    """The reports that were found, and so all that is known to need a snapshot."""

    where: str
    reports: list[Needs] = field(default_factory=list)
    experiments: dict[Path, set[Path]] = field(default_factory=dict)  # each with its reports
    unreadable: list[str] = field(default_factory=list)  # why, for each such file


def reports_at_stake(project: Project) -> AtStake:
    found = AtStake(str(project))
    for file in project.reports:
        try:
            found.reports += [needs_of(file, report) for report in load_versions(file)]
        except InputError as error:
            parts = parts_of(file)
            if parts and not file.name.startswith(("compare_", "trend_")):
                found.experiments[file] = parts
            elif not parts and not is_other_result(file):
                found.unreadable.append(str(error))
    return found
