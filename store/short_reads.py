"""Reads a file in short bursts, since a recorder cannot commit while SQLite's read lock is held.

Bodies are only ever added to a file. So a private copy of its other tables, which are small, is
enough to hold its state still, and the bodies can be fetched from the file at leisure.
"""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..traffic import limits
from ..traffic.errors import WriteFailed
from .schema import (
    BUSY_SECONDS,
    FORMAT_1_COLUMNS,
    NOTE_COLUMNS,
    WITH_NOTES,
    GuardedConnection,
    reading,
    uri,
)

BURST_SECONDS = 0.01  # about as long as a commit takes
SMALL_FILE_BYTES = 16 * limits.MIB  # Such a file is read in one go.

_BURSTS_IN_ONE_GO = 20
_PAUSE_SECONDS = 0.0005
_BATCH_BYTES = 4 * limits.MIB
_ROW_BYTES = 1024  # Python spends about this much on a row, beside its texts and blobs.
# The copy of `exchanges` has the newest format, since the file may be upgraded between two bursts.
_EXCHANGES = f"SELECT {FORMAT_1_COLUMNS}, {NOTE_COLUMNS} FROM main.exchanges {WITH_NOTES}"
_COPIED = {
    "meta": "SELECT * FROM main.meta",
    "upstreams": "SELECT * FROM main.upstreams",
    "exchanges": _EXCHANGES,
}
_NO_ROOM = ("SQLITE_FULL", "SQLITE_CANTOPEN", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_GETTEMPPATH")


def key_ranges(number: int = 256) -> list[tuple[bytes, bytes]]:
    """Cut the key space into slices, for a scan that lets go of the file between them."""
    step, last = 256 // number, b"\xff" * 33
    return list(pairwise([b"", *(bytes([first]) for first in range(step, 256, step)), last]))


def execute(db: sqlite3.Connection, sql: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
    """Run a statement in the next gap between commits, on a connection with no busy timeout.

    SQLite's own wait backs off to a tenth of a second, and so misses a busy recorder's short gaps.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            return db.execute(sql, values)
        except sqlite3.OperationalError as error:
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            if not busy or time.monotonic() > deadline:
                raise
        time.sleep(_PAUSE_SECONDS)


def rows_in_order(
    db: sqlite3.Connection, select: str, values: Sequence[object], order: Sequence[str]
) -> Iterator[Any]:
    """Yield a query's rows, and hold no lock while the caller has one.

    `select` ends in a WHERE clause. Its first columns are those of `order`, which are unique.
    """
    columns, marks = ", ".join(order), ", ".join("?" for _ in order)
    batch = _batch(db, f"{select} ORDER BY {columns}", values)
    rest = f"{select} AND ({columns}) > ({marks}) ORDER BY {columns}"
    reached = None
    while batch:
        last = batch[-1][: len(order)]
        if reached is not None and last <= reached:  # A damaged table could lead in a circle.
            raise ValueError("its rows are out of order")
        reached = last
        yield from batch
        batch.clear()
        batch = _batch(db, rest, [*values, *reached])


def _batch(db: sqlite3.Connection, sql: str, values: Sequence[object]) -> list[Any]:
    rows, size = [], 0
    with closing(execute(db, sql, values)) as cursor:
        deadline = time.monotonic() + BURST_SECONDS
        for row in cursor:
            rows.append(row)
            size += _ROW_BYTES + sum(len(value) for value in row if isinstance(value, (bytes, str)))
            if size > _BATCH_BYTES or time.monotonic() > deadline:
                break
    return rows


@contextmanager
def private_tables(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Hide each table but `bodies` behind a temporary copy of the same name.

    SQLite keeps the copies in memory or in a nameless file, so not even a kill leaves them behind.
    """
    try:
        with reading(path), _needing_room(path):
            _copy_tables(db)
        yield
    finally:
        with reading(path):
            _drop_copies(db)


@contextmanager
def _needing_room(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if not getattr(error, "sqlite_errorname", "").startswith(_NO_ROOM):
            raise
        raise WriteFailed(
            f"Reading {path} needs a temporary file, which cannot be written: {error}. "
            "Free some space, or set TMPDIR to another folder."
        ) from None


def _copy_tables(db: sqlite3.Connection) -> None:
    """Copy the file as it is at one moment, if it is small enough for that.

    A longer copy has all that was there at its start, and each request as it was at one moment.
    """
    execute(db, "BEGIN")
    for table, select in _COPIED.items():
        execute(db, f"CREATE TEMP TABLE {table} AS {select} WHERE 0")
    execute(db, "CREATE INDEX temp.by_key ON exchanges (key, position)")
    execute(db, "INSERT INTO temp.meta SELECT * FROM main.meta")
    at_start = {name for (name,) in execute(db, "SELECT name FROM main.upstreams")}
    bursts = _BURSTS_IN_ONE_GO if _size(db) <= SMALL_FILE_BYTES else 1
    deadline = time.monotonic() + bursts * BURST_SECONDS
    # Whatever is no blob sorts before all blobs, and a damaged key must be copied too.
    for bounds in [(float("-inf"), b""), *key_ranges()]:
        if time.monotonic() > deadline:
            execute(db, "COMMIT")  # A recorder that waits goes first.
            execute(db, "BEGIN")
            deadline = time.monotonic() + BURST_SECONDS
        execute(db, f"INSERT INTO temp.exchanges {_EXCHANGES} WHERE key >= ? AND key < ?", bounds)
    execute(db, "INSERT INTO temp.upstreams SELECT * FROM main.upstreams")
    execute(db, "COMMIT")
    # Rules arrive with an upstream's first exchange, and count for the id only together with it.
    for (name,) in execute(db, "SELECT name FROM temp.upstreams").fetchall():
        if name not in at_start:
            execute(
                db,
                "DELETE FROM temp.upstreams WHERE name = ?"
                " AND NOT EXISTS (SELECT 1 FROM temp.exchanges WHERE upstream = name)",
                (name,),
            )


def _drop_copies(db: sqlite3.Connection) -> None:
    db.rollback()
    for table in _COPIED:
        execute(db, f"DROP TABLE IF EXISTS temp.{table}")


def page_faults(db: sqlite3.Connection, path: Path) -> list[str] | None:
    """Run SQLite's check of the file's pages. Return None if commits kept disturbing it.

    That check cannot pause, so a large file is checked without a lock. A fault then counts only
    if nothing was committed meanwhile.
    """
    if _size(db) <= SMALL_FILE_BYTES:
        return _integrity_check(db)
    for _ in range(2):
        version = _version(db)
        address = f"{uri(path, 'ro')}&immutable=1"
        try:
            with closing(sqlite3.connect(address, uri=True, factory=GuardedConnection)) as unlocked:
                faults = _integrity_check(unlocked)
        except sqlite3.DatabaseError as error:
            faults = [str(error)]
        if not faults or _version(db) == version:
            return faults
    return None


def _integrity_check(db: sqlite3.Connection) -> list[str]:
    return [fault for (fault,) in execute(db, "PRAGMA main.integrity_check(5)") if fault != "ok"]


def _size(db: sqlite3.Connection) -> int:
    [(pages,)] = execute(db, "PRAGMA page_count")
    [(page_size,)] = execute(db, "PRAGMA page_size")
    return int(pages * page_size)


def _version(db: sqlite3.Connection) -> int:
    [(version,)] = execute(db, "PRAGMA data_version")
    return int(version)
