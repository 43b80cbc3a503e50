"""Defines the file's tables, and opens a file that may be anything."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from ..traffic import limits
from ..traffic.errors import CheckFailed, DamagedSnapshot, InputError, RagsnapError, WriteFailed

SUFFIX = ".ragsnap"
APPLICATION_ID = 0x52534E50  # "RSNP"
FORMAT_VERSION = 3  # of new files; an older file gets it when it is first recorded into
BUSY_SECONDS = 60.0

# A file is compared with this text, so not even its spacing may change.
_COMMON_TABLES = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE upstreams (name TEXT PRIMARY KEY, preset TEXT, rules TEXT NOT NULL)"
    " WITHOUT ROWID",
    "CREATE TABLE bodies (hash BLOB PRIMARY KEY NOT NULL, size INTEGER NOT NULL,"
    " data BLOB NOT NULL)",
)
_EXCHANGES = (
    "CREATE TABLE exchanges (key BLOB NOT NULL, position INTEGER NOT NULL, upstream TEXT NOT NULL,"
    " method TEXT NOT NULL, target BLOB NOT NULL, request_headers TEXT NOT NULL,"
    " request_body BLOB NOT NULL, status INTEGER NOT NULL, headers TEXT NOT NULL,"
    " body BLOB NOT NULL, chunks TEXT, provisional INTEGER NOT NULL, recorded_at INTEGER NOT NULL,"
    "{} PRIMARY KEY (key, position)) WITHOUT ROWID"
)
_SHORTCUTS = ("fingerprint BLOB", "outline BLOB")  # See `traffic.shortcuts`.
# The columns that each format added to `exchanges`.
_ADDED = {
    1: (),
    2: ("milliseconds INTEGER", "utc_offset INTEGER", "versions TEXT"),
    3: ("runs TEXT", "context TEXT", "microsecond INTEGER", *_SHORTCUTS),
}
# A query that is to use the second index must repeat this condition.
IS_OUTLINED = "outline IS NOT x'01'"
_INDEXES = (  # of format 3
    "CREATE INDEX by_fingerprint ON exchanges (fingerprint) WHERE fingerprint IS NOT NULL",
    f"CREATE INDEX by_outline ON exchanges (upstream, outline) WHERE {IS_OUTLINED}",
)


def _added(after: int, up_to: int = FORMAT_VERSION) -> list[str]:
    return [column for version in range(after + 1, up_to + 1) for column in _ADDED[version]]


_SCHEMAS: dict[int, tuple[str, ...]] = {
    version: (*_COMMON_TABLES, _EXCHANGES.format("".join(f" {c}," for c in _added(1, version))))
    for version in _ADDED
}
_SCHEMAS[3] += _INDEXES
SCHEMA = _SCHEMAS[FORMAT_VERSION]


def upgrade(version: int) -> list[str]:
    """Return the SQL that gives a file today's format. It rewrites no row, so it is quick."""
    columns = [f"ALTER TABLE exchanges ADD COLUMN {column}" for column in _added(version)]
    return [*columns, *_INDEXES, f"PRAGMA user_version={FORMAT_VERSION}"] if columns else []


FORMAT_1_COLUMNS = (
    "key, position, upstream, method, target, request_headers, request_body, status, headers,"
    " body, chunks, provisional, recorded_at"
)
_NOTES = [column.partition(" ")[0] for column in _added(1) if column not in _SHORTCUTS]
NOTE_COLUMNS = ", ".join(_NOTES)
# Joined to `exchanges`, this gives an older table the columns that it lacks, as nulls, and leaves
# the others as they are. So one query reads every format, even if a recorder upgrades the file.
WITH_NOTES = f"NATURAL LEFT JOIN (SELECT {', '.join(f'NULL AS {name}' for name in _NOTES)})"

_FIELDS = (
    "lower(hex(key)) || ' ' || position || ' ' || status || ' ' || lower(hex(body))"
    " || ' ' || headers || coalesce(' ' || context, '')"
)
# All that an answer is. `Stored.digest` is its hash, and `rows.stored_form` has it in Python.
LINE = f"{_FIELDS} || char(10)"
# The id is a hash over these. Marks count where they choose among the answers to a request.
ID_LINE = (
    f"{_FIELDS} || CASE WHEN runs NOT NULL AND EXISTS (SELECT 1 FROM exchanges other"
    " WHERE other.key = exchanges.key AND other.position = 1) THEN ' ' || runs ELSE '' END"
    " || char(10)"
)

# A row of `meta` with this and a place as its name says that a recording went there directly.
UNRECORDED = "unrecorded "
NOTE_UNRECORDED = f"INSERT OR IGNORE INTO meta VALUES ('{UNRECORDED}' || ?, '')"


class Busy(CheckFailed):
    """Another connection is committing."""


class Interrupted(CheckFailed):
    """A recorder died in mid-commit after this connection was opened. See `journal.recover`."""


def damaged(path: Path, what: object) -> DamagedSnapshot:
    return DamagedSnapshot(f"{path} is damaged: {what}. Get a new copy of the file.")


def not_a_snapshot(path: Path) -> InputError:
    return InputError(
        f"{path} is not a ragsnap snapshot. `ragsnap snapshot list` shows those that are."
    )


def read_error(path: Path, error: Exception) -> RagsnapError:
    """Explain an error from SQLite, or from a value of the wrong type, to the user."""
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith("SQLITE_BUSY"):
        return Busy(f"{path} is locked by another program. Close that program and try again.")
    if code == "SQLITE_READONLY_ROLLBACK":
        return Interrupted(
            f"A recording into {path} was interrupted. Try again; that rolls its last commit back."
        )
    if code == "SQLITE_NOTADB":
        return not_a_snapshot(path)
    if code.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY")):
        return InputError(
            f"Cannot read {path} ({error}). Check the permissions of the file and its folder."
        )
    return damaged(path, error)


def write_error(path: Path, error: Exception) -> WriteFailed:
    """Explain a failed write, with the mend that fits its cause."""
    code = getattr(error, "sqlite_errorname", "")
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):  # The second is a quota or a size limit.
        mend = "Free some space."
    elif code.startswith("SQLITE_BUSY"):
        mend = "Close the other program that has the file open."
    elif code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
        mend = "Check the permissions of the file and its folder."
    else:
        mend = "`ragsnap snapshot verify` checks the file."
    return WriteFailed(f"Cannot write {path}: {error}. {mend}")


READ_ERRORS = (sqlite3.Error, ValueError, TypeError, AttributeError, RecursionError)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise read_error(path, error) from None


def uri(path: PurePath, mode: str) -> str:
    """Return the URI under which SQLite opens a file in the mode `ro` or `rw`.

    `Path.as_uri` would make the server of a Windows share the URI's authority, which SQLite
    refuses. Here the authority is empty, and `//server/share` is part of the path.
    """
    if not path.is_absolute():
        path = Path(path).absolute()
    location = quote(os.fsencode(path.as_posix()), safe="/:")
    if not location.startswith("/"):  # It starts with a drive letter.
        location = f"/{location}"
    return f"file://{location}?mode={mode}"


class GuardedConnection(sqlite3.Connection):
    """A connection that is set up as SQLite advises for a file from elsewhere."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 2 * limits.BODY_BYTES + limits.MIB)
        self.executescript(
            "PRAGMA trusted_schema=OFF; PRAGMA cell_size_check=ON; PRAGMA mmap_size=0"
        )


def connect(path: Path) -> sqlite3.Connection:
    """Open a file for reading, and check that it is a snapshot."""
    from .journal import recover  # That module opens files with the help of this one.

    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    with reading(path):
        recover(path)
        db = sqlite3.connect(
            uri(path, "ro"),
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=GuardedConnection,
        )
        try:
            check(db, path)
        except BaseException:
            db.close()
            raise
    return db


def format_of(path: Path) -> int:
    """Return the format that this file has, which may be older than `FORMAT_VERSION`."""
    with closing(connect(path)) as db, reading(path):
        return int(db.execute("PRAGMA user_version").fetchone()[0])


def check(db: sqlite3.Connection, path: Path) -> None:
    """Raise unless the file has the tables of a snapshot, in a format that we read."""
    if db.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise not_a_snapshot(path)
    db.execute("BEGIN")  # so that no writer changes the format or the size meanwhile
    version = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer snapshot format {version}, and this ragsnap reads up to format "
            f"{FORMAT_VERSION}. Upgrade ragsnap."
        )
    found = dict(
        db.execute("SELECT sql, type || ' ' || name FROM sqlite_master WHERE sql NOT NULL")
    )
    (pages,) = db.execute("PRAGMA page_count").fetchone()
    (page_size,) = db.execute("PRAGMA page_size").fetchone()
    cut_short = path.stat().st_size < pages * page_size
    db.execute("COMMIT")
    if cut_short:
        raise damaged(path, "its end is missing")
    if version not in _SCHEMAS:
        raise damaged(path, f"there is no snapshot format {version}")
    if extra := [name for sql, name in found.items() if sql not in _SCHEMAS[version]]:
        raise damaged(path, f"it holds {extra[0]!r}, which ragsnap did not write")
    if len(found) < len(_SCHEMAS[version]):
        raise damaged(path, "a table is missing")
