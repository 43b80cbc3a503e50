"""`snapshot export` and `import`: every format, to and from every place."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ...traffic.credentials import leaks
from ...traffic.errors import CheckFailed, InputError
from ...traffic.progress import Progress
from ...traffic.upstream import Upstream
from ..files import opens_with, read_text, scratch_beside, write_lines
from ..folder import Folder, is_name
from ..reference import Reference
from ..schema import SUFFIX, not_a_snapshot
from ..snapshot import Snapshot
from ..verify import screen, verified
from ..writer import Written, arrive, base_name, placed, seal
from . import har, jsonl, pages_json, remotes

_log = logging.getLogger("ragsnap")
_SUFFIXES = {"ragsnap": SUFFIX, "jsonl": ".jsonl", "har": ".har", "pages-json": ".json"}
_SQLITE = b"SQLite format 3\0"
_MOST_LEAKS = 20


def _local(place: str) -> str:
    return (
        url2pathname(urlsplit(place).path) + "/" * place.endswith("/")
        if place.startswith("file://")
        else place
    )


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(200)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _check_for_keys(snapshot: Snapshot, *, refuse: bool) -> None:
    found = list(
        islice(
            (leak for exchange in snapshot.exchanges() for leak in leaks(exchange)), _MOST_LEAKS + 1
        )
    )
    if found:
        listed = [*map(str, found[:_MOST_LEAKS]), *["and more"] * (len(found) > _MOST_LEAKS)]
        message = "\n  ".join(
            [f"{snapshot.name} holds what may be a key that no rule caught:", *listed]
        )
        message += "\nLook with `snapshot cat`. Remove it with `snapshot forget`, or declare it and `rekey`."
        if refuse:
            raise CheckFailed(f"{message} Nothing was sent; --allow-keys sends it as it is.")
        _log.warning("%s", message)


def export(
    snapshot: Snapshot,
    target: str,
    form: str | None,
    local: Mapping[str, Upstream],
    progress: Progress,
    *,
    allow_keys: bool,
) -> Written:
    """`target` is a file, a folder, a URL, or `-` for stdout. With no `form`, its suffix decides."""
    target = _local(target)
    form = form or next(
        (name for name, suffix in _SUFFIXES.items() if target.endswith(suffix)), "ragsnap"
    )
    remote = Reference(target).is_url
    screen(snapshot)
    with snapshot.steady():
        if not allow_keys:
            _check_for_keys(snapshot, refuse=remote)
        if not remote:
            return _write(snapshot, target, form, local)
        with TemporaryDirectory() as folder:
            written = _write(snapshot, folder, form, local)
            url, new = remotes.upload(Path(written.path), target, progress)
    return Written(url, written.id, new)


def _write(snapshot: Snapshot, target: str, form: str, local: Mapping[str, Upstream]) -> Written:
    if form == "ragsnap":
        if target == "-":
            raise InputError(
                "A sealed snapshot is not text. Give -o a path, or add --format jsonl."
            )
        return seal(snapshot, target)
    snapshot_id = snapshot.id()
    lines = {
        "jsonl": jsonl.export_lines(snapshot),
        "har": har.export_lines(snapshot, local),
        "pages-json": pages_json.export_lines(snapshot, local),
    }[form]
    if target == "-":
        sys.stdout.buffer.writelines(line.encode("utf-8", "backslashreplace") for line in lines)
        return Written(target, snapshot_id)
    stem = "snapshot_" if form == "pages-json" else f"{base_name(snapshot)}-"
    path = placed(target, f"{stem}{snapshot_id[:12]}{_SUFFIXES[form]}")
    start = _start_of(path) if path.is_file() else b""
    earlier_export = not start.startswith(_SQLITE) and (
        b'"ragsnap"' in start or snapshot_id[:12] in path.name
    )
    if start and not earlier_export:
        raise InputError(
            f"{path} already exists, and is no earlier export. Choose another name, or remove it."
        )
    write_lines(path, lines)
    return Written(str(path), snapshot_id)


@contextmanager
def _fetched(where: str, folder: Folder, progress: Progress) -> Iterator[Path]:
    if not Reference(where).is_url:
        yield Path(where).expanduser()
        return
    with scratch_beside(folder.path / "download") as scratch:
        remotes.download(where, scratch, progress)
        with remotes.speaking_of(remotes.shown(where), scratch):
            yield scratch


def import_(
    source: str, name: str | None, folder: Folder, local: Mapping[str, Upstream], progress: Progress
) -> Written:
    """The file's content, and not its name, says which format it has."""
    where, pin = Reference.parse(_local(source))
    file_name = remotes.file_name(where) if Reference(where).is_url else Path(where).name
    stem = Path(file_name).stem

    def place(usual: str) -> Path:
        if name is None and not is_name(usual):
            raise InputError(f"'{usual}' cannot be a snapshot's name. Give one with --name.")
        return folder.place(name or usual)

    with _fetched(where, folder, progress) as path:
        start = _start_of(path)
        if start.startswith(_SQLITE):
            with Snapshot(path) as snapshot, snapshot.steady():
                pin = pin or (remotes.id_in_name(file_name) if snapshot.sealed else "")
                into = place(base_name(snapshot) if snapshot.sealed else stem)
                return arrive(into, snapshot.upstreams(), verified(snapshot), pin=pin)
        if jsonl.is_jsonl(start):
            return jsonl.import_jsonl(path, place(stem), pin)
        if not opens_with(start, b"{"):
            raise not_a_snapshot(path)
        try:
            data = json.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {getattr(error, 'lineno', 1)}: this is not whole JSON. Save it again."
            ) from None
        if "log" not in data and "queries" not in data:
            raise InputError(
                f"{path} is not a ragsnap snapshot, a HAR (with `log`) or pages-json (with `queries`)."
            )
        read = (
            har.imported(data, path, local)
            if "log" in data
            else pages_json.imported(data, path, "search")
        )
        return arrive(place(stem), *read, pin=pin)
