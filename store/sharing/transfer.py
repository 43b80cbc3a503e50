"""`snapshot export` and `import`: every format, to and from every place.

A format is one row of `FORMATS`, at the end of this file.
"""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ...traffic.errors import CheckFailed, InputError
from ...traffic.progress import Progress
from ...traffic.upstream import Upstream
from ..files import scratch_beside, write_lines
from ..folder import Folder, is_name
from ..reference import Reference
from ..schema import SUFFIX, not_a_snapshot
from ..snapshot import Snapshot
from ..userfiles.text import read_text
from ..verify import screen, verified
from ..writer import Written, arrive, base_name, placed, seal
from . import har, jsonl, pages_json, remotes
from .leaks import first_leaks

STDOUT = "-"

_log = logging.getLogger("ragsnap")
_SQLITE = b"SQLite format 3\0"
_MOST_LEAKS = 20
_USUAL_SPELLING = pages_json.Spelling()


@dataclass(frozen=True)
class _Export:
    """A snapshot on its way to a file, a folder or stdout."""

    snapshot: Snapshot
    target: str
    local: Mapping[str, Upstream]
    suffix: str

    def write_text(self, lines: Iterable[str], prefix: str = "") -> Written:
        """Write a text format. In a folder, the file is named by `prefix` and the id."""
        snapshot_id = self.snapshot.id()
        if self.target == STDOUT:
            jsonl.print_lines(lines)
            return Written(STDOUT, snapshot_id)
        prefix = prefix or f"{base_name(self.snapshot)}-"
        path = placed(self.target, f"{prefix}{snapshot_id[:12]}{self.suffix}")
        if not _may_replace(path, snapshot_id):
            raise InputError(
                f"{path} already exists, and is no earlier export. "
                "Choose another name, or remove it."
            )
        write_lines(path, lines)
        return Written(str(path), snapshot_id)


@dataclass(frozen=True)
class _Import:
    """A file on its way into the folder of snapshots."""

    path: Path  # for a URL, that of the downloaded copy
    file_name: str
    pin: str
    name: str | None
    folder: Folder
    local: Mapping[str, Upstream]
    spelling: pages_json.Spelling
    say: Callable[[str], None]

    @cached_property
    def start(self) -> bytes:
        return _start_of(self.path)

    @cached_property
    def json(self) -> dict[str, Any]:
        """The file as one JSON object. It is empty if the file does not start like one."""
        if not jsonl.opens_with(self.start, "{"):
            return {}
        try:
            return dict(json.loads(read_text(self.path)))
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", 1)
            raise InputError(
                f"{self.path}, line {line}: this is not whole JSON. Save it again."
            ) from None

    def place(self, own_name: str = "") -> Path:
        """Name the new snapshot as the user asked, or as it calls itself, or after its file."""
        usual = own_name or Path(self.file_name).stem
        if self.name is None and not is_name(usual):
            raise InputError(f"'{usual}' cannot be a snapshot's name. Give one with --name.")
        return self.folder.place(self.name or usual)


@dataclass(frozen=True)
class Format:
    suffix: str
    detect: Callable[[_Import], bool]
    read: Callable[[_Import], Written]
    write: Callable[[_Export], Written]


def export(
    snapshot: Snapshot,
    target: str,
    format_name: str | None,
    local: Mapping[str, Upstream],
    progress: Progress,
    *,
    allow_keys: bool,
) -> Written:
    """Write a snapshot to a file, a folder, a URL, or `-` for stdout.

    If no format is named, the target's suffix chooses one.
    """
    target = _without_file_scheme(target)
    form = FORMATS[format_name] if format_name else _format_by_suffix(target)
    remote = Reference(target).is_url
    screen(snapshot)
    with snapshot.steady():
        if not allow_keys:
            _check_for_keys(snapshot, local, refuse=remote)
        if not remote:
            return form.write(_Export(snapshot, target, local, form.suffix))
        with TemporaryDirectory() as folder:
            written = form.write(_Export(snapshot, folder, local, form.suffix))
            url, new = remotes.upload(Path(written.path), target, progress)
    return Written(url, written.id, new)


def import_(
    source: str,
    name: str | None,
    folder: Folder,
    local: Mapping[str, Upstream],
    progress: Progress,
    *,
    spelling: pages_json.Spelling = _USUAL_SPELLING,
    say: Callable[[str], None] = _log.info,
) -> Written:
    """Copy a file or a URL into the folder. Its content says which format it has."""
    where, pin = Reference.parse(_without_file_scheme(source))
    file_name = remotes.file_name(where) if Reference(where).is_url else Path(where).name
    with _fetched(where, folder, progress) as path:
        job = _Import(path, file_name, pin, name, folder, local, spelling, say)
        form = _format_by_content(job)
        if spelling != _USUAL_SPELLING and form is not FORMATS["pages-json"]:
            raise InputError(
                f"{file_name} holds its own requests. Leave out --search-path, --search-param, "
                "--read-path and --read-param, which are for pages-json."
            )
        return form.read(job)


def _format_by_suffix(target: str) -> Format:
    for form in FORMATS.values():
        if target.endswith(form.suffix):
            return form
    return FORMATS["ragsnap"]


def _format_by_content(job: _Import) -> Format:
    for form in FORMATS.values():
        if form.detect(job):
            return form
    if not jsonl.opens_with(job.start, "{"):
        raise not_a_snapshot(job.path)
    raise InputError(
        f"{job.path} is not a ragsnap snapshot, a HAR (with `log`) or pages-json (with `queries`)."
    )


def _without_file_scheme(place: str) -> str:
    if not place.startswith("file://"):
        return place
    path = url2pathname(urlsplit(place).path)
    return f"{path}/" if place.endswith("/") else path  # a last slash marks a folder


@contextmanager
def _fetched(where: str, folder: Folder, progress: Progress) -> Iterator[Path]:
    if not Reference(where).is_url:
        yield Path(where).expanduser()
        return
    with (
        scratch_beside(folder.path / "download") as scratch,
        remotes.downloaded(where, scratch, progress),
    ):
        yield scratch


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(200)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _may_replace(path: Path, snapshot_id: str) -> bool:
    """Tell whether there is nothing at this path but, at most, an earlier text export."""
    start = _start_of(path) if path.is_file() else b""
    if start.startswith(_SQLITE):
        return False
    return not start or b'"ragsnap"' in start or snapshot_id[:12] in path.name


def _check_for_keys(snapshot: Snapshot, local: Mapping[str, Upstream], *, refuse: bool) -> None:
    found = first_leaks(snapshot, local, _MOST_LEAKS + 1)
    if not found:
        return
    lines = [f"{snapshot.name} holds what may be a key that no rule caught:"]
    lines += [f"  {leak}" for leak in found[:_MOST_LEAKS]]
    if len(found) > _MOST_LEAKS:
        lines.append("  and more")
    lines.append(
        "Look with `snapshot cat`. Remove it with `snapshot forget`, or declare it and `rekey`."
    )
    message = "\n".join(lines)
    if refuse:
        raise CheckFailed(f"{message} Nothing was sent; --allow-keys sends it as it is.")
    _log.warning("%s", message)


def _write_sealed(job: _Export) -> Written:
    if job.target == STDOUT:
        raise InputError("A sealed snapshot is not text. Give -o a path, or add --format jsonl.")
    return seal(job.snapshot, job.target)


def _read_snapshot(job: _Import) -> Written:
    with Snapshot(job.path) as snapshot, snapshot.steady():
        if snapshot.sealed:
            into = job.place(base_name(snapshot))
            pin = job.pin or remotes.id_in_name(job.file_name)
        else:
            into, pin = job.place(), job.pin
        return arrive(
            into,
            snapshot.upstreams(),
            verified(snapshot),
            pin=pin,
            unrecorded=snapshot.unrecorded(),
        )


def _read_har(job: _Import) -> Written:
    contents = har.imported(job.json, job.path, job.local)
    return arrive(
        job.place(),
        contents.upstreams,
        contents.exchanges,
        pin=job.pin,
        unrecorded=contents.unrecorded,
    )


def _read_pages(job: _Import) -> Written:
    notes: list[str] = []  # They hold only once the snapshot is in place.
    contents = pages_json.imported(job.json, job.path, job.spelling, notes.append)
    written = arrive(job.place(), contents.upstreams, contents.exchanges, pin=job.pin)
    job.say("\n".join(notes))
    return written


# Formats are detected in this order. Those that need only the file's first bytes come first.
FORMATS = {
    "ragsnap": Format(
        suffix=SUFFIX,
        detect=lambda job: job.start.startswith(_SQLITE),
        read=_read_snapshot,
        write=_write_sealed,
    ),
    "jsonl": Format(
        suffix=".jsonl",
        detect=lambda job: jsonl.is_jsonl(job.start),
        read=lambda job: jsonl.import_jsonl(job.path, job.place(), job.pin),
        write=lambda job: job.write_text(jsonl.export_lines(job.snapshot)),
    ),
    "har": Format(
        suffix=".har",
        detect=lambda job: "log" in job.json,
        read=_read_har,
        write=lambda job: job.write_text(har.export_lines(job.snapshot, job.local)),
    ),
    "pages-json": Format(
        suffix=".json",
        detect=lambda job: "queries" in job.json,
        read=_read_pages,
        write=lambda job: job.write_text(
            pages_json.export_lines(job.snapshot, job.local), prefix="snapshot_"
        ),
    ),
}
