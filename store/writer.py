"""Writes snapshots. Recording, import, export and merge all go through `statements`."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from ..traffic import limits
from ..traffic.bodies import as_bytes
from ..traffic.errors import InputError, RagsnapError
from ..traffic.messages import Exchange
from ..traffic.shortcuts import derive
from ..traffic.upstream import StoredUpstream
from . import codec
from .files import publish, scratch_beside
from .folder import is_name
from .packing import bases
from .packing.bodies import PackedBody
from .packing.page_fill import filling_pages
from .reference import Reference
from .schema import APPLICATION_ID, FORMAT_VERSION, NOTE_UNRECORDED, SCHEMA, SUFFIX, write_error
from .snapshot import Snapshot
from .verify import verified, verify

T = TypeVar("T")

QUICK, COMPACT = 1, 9  # zstd levels: while a client waits, and for a sealed copy

_GROUP_BYTES = 8 * limits.MIB

_MAX_VARIABLES = 999  # of one statement, which is all that SQLite takes before version 3.32

# Nobody sees a new file until it is whole and synced, so it needs no journal.
_NEW_FILE = f"""
    PRAGMA journal_mode=OFF;
    PRAGMA synchronous=OFF;
    PRAGMA application_id={APPLICATION_ID};
    PRAGMA user_version={FORMAT_VERSION};
    PRAGMA cache_size=-32000;
    BEGIN;
    {";".join(SCHEMA)};
"""


@dataclass(frozen=True, slots=True)
class Contents:
    """All that a new snapshot is to hold."""

    upstreams: Mapping[str, StoredUpstream]
    exchanges: Iterable[Exchange]
    unrecorded: Sequence[str] = ()  # the places that a recording reached around the proxy


def _with_rows(sql: str, rows: Sequence[Sequence[object]]) -> Iterator[tuple[str, list[object]]]:
    """Put many rows into one statement, in place of the `{}` in `sql`.

    `executemany` would give up the GIL for each row, and wait to get it back.
    """
    if not rows:
        return
    width = len(rows[0])
    one_row = f"({','.join('?' * width)})"
    step = _MAX_VARIABLES // width
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield sql.format(",".join([one_row] * len(part))), [value for row in part for value in row]


class Packed:
    """An exchange as the rows that hold it, with its bodies hashed and compressed."""

    def __init__(self, exchange: Exchange, upstream: StoredUpstream, level: int = QUICK) -> None:
        request, answer = exchange.request, exchange.answer
        request_body, answer_body = (
            PackedBody.of(request.body, level),
            PackedBody.of(answer.body, level),
        )
        shortcuts = exchange.shortcuts or derive(exchange.key, request, upstream)
        self.key = exchange.key
        self.position = exchange.position
        self.outline = shortcuts.outline
        self.upstream = upstream
        self.bodies = [request_body, answer_body]
        self.answer_hash = answer_body.hash
        self.row = (
            exchange.key,
            exchange.position,
            request.upstream,
            request.method,
            as_bytes(request.target),
            codec.dump_headers(request.headers),
            request_body.hash,
            answer.status,
            codec.dump_headers(answer.headers),
            answer_body.hash,
            codec.dump_chunks(answer.chunks),
            exchange.provisional,
            exchange.recorded_at,
            codec.checked_milliseconds(exchange.milliseconds),
            codec.checked_offset(exchange.utc_offset),
            codec.dump_marks(exchange.versions),
            codec.dump_marks(exchange.runs),
            codec.dump_context(exchange.context),
            codec.checked_microsecond(exchange.microsecond),
            shortcuts.fingerprint,
            shortcuts.outline,
        )


def statements(
    group: Sequence[Packed], *, fill_pages: bool = False
) -> Iterator[tuple[str, list[object]]]:
    """Yield the SQL and the values that insert a group. Run them in order, in one transaction."""
    upstreams = {each.upstream.name: each.upstream for each in group}
    rules = [(each.name, each.preset, each.rules_text) for each in upstreams.values()]
    yield from _with_rows("INSERT OR IGNORE INTO upstreams VALUES {}", rules)

    # Over an answer that is there the insert fails, so that none is ever overwritten.
    yield from _with_rows("INSERT INTO exchanges VALUES {}", [each.row for each in group])

    bodies = list({body.hash: body for each in group for body in each.bodies}.values())
    yield from _inserting(bodies, fill_pages)


def _inserting(bodies: list[PackedBody], fill_pages: bool) -> Iterator[tuple[str, list[object]]]:
    rows = filling_pages(bodies) if fill_pages else bodies
    return _with_rows("INSERT OR IGNORE INTO bodies VALUES {}", rows)


def _groups(items: Iterable[T], bodies_of: Callable[[T], list[PackedBody]]) -> Iterator[list[T]]:
    group, size = [], 0
    for each in items:
        group.append(each)
        size += sum(len(body.data) + 1024 for body in bodies_of(each))
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield group


def _whole_file(
    packed: Iterable[Packed], large: bases.LargeRequests, fill_pages: bool
) -> Iterator[tuple[str, list[object]]]:
    """Yield the statements that fill a new file. Large requests come last, on their bases."""

    def without_large_request(each: Packed) -> Packed:
        request_body, answer_body = each.bodies
        if request_body.size >= bases.SMALLEST:
            large.add(request_body)
            each.bodies = [answer_body]
        return each

    for group in _groups(map(without_large_request, packed), lambda each: each.bodies):
        yield from statements(group, fill_pages=fill_pages)
    for bodies in _groups(large.rows(), lambda body: [body]):
        yield from _inserting(bodies, fill_pages)


def build(
    scratch: Path,
    upstreams: Mapping[str, StoredUpstream],
    exchanges: Iterable[Exchange],
    *,
    name: str,
    sealed: bool = False,
    unrecorded: Iterable[str] = (),
) -> str:
    """Fill a scratch file, and return its id. Only upstreams with exchanges keep their rules."""
    level = COMPACT if sealed else QUICK
    packed = (Packed(each, upstreams[each.request.upstream], level) for each in exchanges)
    try:
        with (
            closing(sqlite3.connect(scratch, isolation_level=None, cached_statements=0)) as db,
            TemporaryFile(dir=scratch.parent) as spool,
        ):
            db.executescript(_NEW_FILE)
            db.execute("INSERT INTO meta VALUES ('name', ?)", (name,))
            if sealed:
                db.execute("INSERT INTO meta VALUES ('sealed', '1')")
            db.executemany(NOTE_UNRECORDED, [(place,) for place in sorted(unrecorded)])
            for sql, values in _whole_file(packed, bases.LargeRequests(spool), sealed):
                db.execute(sql, values)
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise write_error(scratch.parent, error) from None
    with Snapshot(scratch) as snapshot:
        return snapshot.id()


def taken(path: Path) -> InputError:
    return InputError(
        f"{path} already exists, and a snapshot is never overwritten. Choose another name."
    )


def create(
    path: Path,
    upstreams: Mapping[str, StoredUpstream] | None = None,
    exchanges: Iterable[Exchange] = (),
    unrecorded: Iterable[str] = (),
) -> str:
    """Write a new snapshot, which appears whole or not at all, and return its id."""
    if path.exists():
        raise taken(path)
    with scratch_beside(path) as scratch:
        snapshot_id = build(
            scratch, upstreams or {}, exchanges, name=path.stem, unrecorded=unrecorded
        )
        try:
            publish(scratch, path)
        except FileExistsError:
            raise taken(path) from None
    return snapshot_id


@dataclass(frozen=True, slots=True)
class Written:
    """Where a snapshot was written, and its id."""

    path: str  # or a URL
    id: str
    new: bool = True  # or the same snapshot was already there


def base_name(snapshot: Snapshot) -> str:
    """Return the snapshot's name, without the id that an export adds to the file's name."""
    name = snapshot.meta().get("name", "") if snapshot.sealed else snapshot.name
    return name if is_name(name) else "snapshot"


def placed(output: str | Path, usual_name: str) -> Path:
    """`output` is a file, or a folder in which the file gets its usual name."""
    path = Path(output).expanduser()
    return path / usual_name if path.is_dir() or str(output).endswith(("/", os.sep)) else path


def _holds(
    path: Path, snapshot_id: str, unrecorded: Sequence[str], *, sealed: bool = False
) -> bool:
    try:
        with Snapshot(path) as existing:
            verify(existing)
            is_same = existing.id() == snapshot_id and {*unrecorded} <= {*existing.unrecorded()}
            return is_same and (existing.sealed or not sealed)
    except RagsnapError:
        return False


def seal(snapshot: Snapshot, output: str | Path) -> Written:
    """Write a sealed copy, whose usual name is `<name>-<id12>.ragsnap`."""
    name = base_name(snapshot)
    with snapshot.steady():
        snapshot_id = snapshot.id()
        path = placed(output, f"{name}-{snapshot_id[:12]}{SUFFIX}")
        if path.exists():
            if not _holds(path, snapshot_id, snapshot.unrecorded(), sealed=True):
                raise taken(path)
            return Written(str(path), snapshot_id, new=False)
        with scratch_beside(path) as scratch:
            snapshot_id = build(
                scratch,
                snapshot.upstreams(),
                verified(snapshot),
                name=name,
                sealed=True,
                unrecorded=snapshot.unrecorded(),
            )
            publish(scratch, path)
    return Written(str(path), snapshot_id)


def arrive(
    path: Path,
    upstreams: Mapping[str, StoredUpstream],
    exchanges: Iterable[Exchange],
    *,
    pin: str = "",
    unrecorded: Sequence[str] = (),
    check: Callable[[str], None] = lambda _: None,
) -> Written:
    """Make a working copy, which appears only once its id has passed the pin and the check.

    It is no error if the same snapshot is already there.
    """
    with scratch_beside(path) as scratch:
        snapshot_id = build(scratch, upstreams, exchanges, name=path.stem, unrecorded=unrecorded)
        check(snapshot_id)
        Reference("The file", pin).check(snapshot_id)
        try:
            publish(scratch, path)
        except FileExistsError:
            if not _holds(path, snapshot_id, unrecorded):
                raise taken(path) from None
            return Written(str(path), snapshot_id, new=False)
    return Written(str(path), snapshot_id)
