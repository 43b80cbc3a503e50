"""Finds a project's reports and snapshots wherever they lie, and from whichever of its folders."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ...store.schema import SUFFIX
from ...traffic.text import first_few
from ..reports.find import json_files

_log = logging.getLogger("ragsnap")
MOST_FOLDERS = 20_000
MOST_OPENED = 20_000  # JSON files. A corpus may have millions.
_MOST_IN_ONE = 2_000  # so that a corpus leaves some of that to the folders after it
_ENDS = 65_536  # bytes that are read at each end of a file
_TOPS = ("ragsnap.yaml", "ragsnap.yml", "pyproject.toml", "snapshots")
_FOREIGN = {".git", ".hg", ".svn", ".tox", ".nox", "__pycache__", "node_modules", "site-packages"}
_OF_FOREIGN = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}
_OUR_NAME = re.compile(r"(ragcheck|experiment|compare|trend|diff|drift)_.*\d{8}_\d{6}")
_OUR_KEYS = re.compile(
    rb'"(ragsnapVersion|testCasesPath|liveReports)"\s*:|"formatVersion":\s*\d+,\s*"gate"'
)


@dataclass(slots=True)
class Project:
    roots: list[Path]
    reports: list[Path] = field(default_factory=list)
    snapshots: list[Path] = field(default_factory=list)

    def __str__(self) -> str:
        return " and ".join(map(str, self.roots))


def search(folders: Sequence[Path], near: Iterable[Path] = ()) -> Project:
    """Search the projects of the working folder and of those `near`.

    In `folders`, which are meant for reports, every JSON file counts as one.
    """
    starts = list(dict.fromkeys(each.resolve() for each in [Path(), *near]))
    tops = list(dict.fromkeys(top for start in starts for top in _tops(start)))
    every = dict.fromkeys([*tops, *(each.resolve() for each in folders if each.is_dir())])
    project = Project([each for each in every if not every.keys() & set(each.parents)])
    reports = {file.resolve(): file for folder in folders for file in json_files(folder)}
    left, unsearched = MOST_OPENED, list[Path]()
    for folder, names in _walk(tops, unsearched):
        project.snapshots += [_nearby(folder / name) for name in names if name.endswith(SUFFIX)]
        files = [folder / name for name in names if name.lower().endswith(".json")]
        unnamed = [file for file in files if not _OUR_NAME.match(file.name)]
        opened = unnamed
        if len(unnamed) > min(left, _MOST_IN_ONE):
            opened = [file for file in unnamed if "baseline" in file.name.lower()]
            unsearched.append(folder)
        left = max(0, left - len(opened))
        for file in {*files} - {*unnamed} | {*filter(_reads_like_ours, opened)}:
            reports.setdefault(file.resolve(), _nearby(file))
    if unsearched:
        _log.warning(
            "Reports may have been overlooked in %s: too large, or not readable. "
            "If there are any, name their folder.",
            first_few(map(_nearby, unsearched), 3),
        )
    project.reports = sorted(reports.values())
    return project


def _tops(start: Path) -> list[Path]:
    """Return the folder, its project and its repository. A home folder is neither of the last."""
    too_wide = Path.home().resolve(), Path(start.anchor)
    above = [each for each in (start, *start.parents) if each not in too_wide]
    repository = [each for each in above if _has(each, [".git"])][:1]
    inside = [each for each in above if all(map(each.is_relative_to, repository))]
    project = [each for each in inside if _has(each, _TOPS)][:1]
    return [start, *project, *repository]


def _has(folder: Path, names: Iterable[str]) -> bool:
    return any(os.access(folder / name, os.F_OK) for name in names)


def _walk(tops: Sequence[Path], unsearched: list[Path]) -> Iterator[tuple[Path, list[str]]]:
    """Yield folders with their files' names, shallow ones first, so that the limit costs least."""
    waiting, seen = deque(tops), set(tops)

    def note(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            unsearched.append(Path(error.filename))

    for _ in range(MOST_FOLDERS):
        if not waiting:
            return
        folder = waiting.popleft()
        if folder not in tops and _has(folder, _OF_FOREIGN):
            continue
        for _, below, names in islice(os.walk(folder, onerror=note), 1):
            yield folder, names
            new = {(folder / name).resolve() for name in below if name not in _FOREIGN} - seen
            seen |= new
            waiting += sorted(new)
    unsearched += waiting


def _reads_like_ours(file: Path) -> bool:
    try:
        if not file.is_file():  # a broken link, or a pipe that would never end
            return False
        with file.open("rb") as stream:
            head = stream.read(_ENDS)
            stream.seek(max(len(head), file.stat().st_size - _ENDS))
            # Without the zeros, UTF-16 reads as UTF-8 does.
            return _OUR_KEYS.search((head + stream.read()).replace(b"\0", b"")) is not None
    except OSError:
        return True  # Loading it says why it cannot be read.


def _nearby(path: Path) -> Path:
    return Path(os.path.relpath(path)) if path.anchor == Path.cwd().anchor else path
