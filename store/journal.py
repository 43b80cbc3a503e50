"""Deals with the journal that a killed recorder leaves beside a snapshot.

SQLite pairs a journal with a file by name alone, and would roll it into a file that was restored
meanwhile. So the rollback is first tried on a copy, and the two results are compared.
"""

import filecmp
import logging
import secrets
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from ..traffic.errors import DamagedSnapshot, InputError, WriteFailed
from .lock import WriteLock
from .packing.bodies import BODY, PackedBody, base_hash, unpack
from .schema import BUSY_SECONDS, FORMAT_1_COLUMNS, READ_ERRORS, GuardedConnection, check, uri

_log = logging.getLogger("ragsnap")

_HALF_WRITTEN = """
    SELECT 1 FROM exchanges WHERE body NOT IN (SELECT hash FROM bodies)
        OR request_body NOT IN (SELECT hash FROM bodies)
        OR upstream NOT IN (SELECT name FROM upstreams)
    UNION ALL SELECT 1 FROM upstreams WHERE name NOT IN (SELECT upstream FROM exchanges)
"""


def recover(path: Path) -> None:
    """Roll back an interrupted commit, or set its journal aside if the file is whole without it."""
    file = path.resolve()
    journal = Path(f"{file}-journal")
    if not journal.exists() or not _is_hot(file):
        return
    try:
        with WriteLock(journal, wait=BUSY_SECONDS):
            if _is_hot(file):  # or else another process was quicker
                _settle(file, journal)
    except (OSError, WriteFailed) as error:
        raise InputError(
            f"A recording into {path} was interrupted, and cannot be rolled back here. Copy it and "
            f"{journal.name} to a folder that you can write to. ({error})"
        ) from None


def _is_hot(file: Path) -> bool:
    """Tell whether SQLite would roll the journal back. That of a live recorder is not hot."""
    try:
        _touch(file, "ro", wait=0)
    except sqlite3.Error as error:
        return error.sqlite_errorname == "SQLITE_READONLY_ROLLBACK"
    return False


def _touch(file: Path, mode: str, wait: float = BUSY_SECONDS) -> None:
    """Read from the file, which in mode `rw` rolls back a hot journal."""
    with closing(sqlite3.connect(uri(file, mode), uri=True, timeout=wait)) as db:
        db.execute("PRAGMA schema_version")


def _settle(file: Path, journal: Path) -> None:
    whole = _is_whole(file)
    with TemporaryDirectory(prefix=".", suffix=".tmp", dir=file.parent) as folder:
        trial = Path(folder, "trial")
        shutil.copyfile(file, trial)
        shutil.copyfile(journal, f"{trial}-journal")
        belongs = _rollback_mends(file, trial, whole=whole)
    if belongs:
        _touch(file, "rw")
    elif whole:
        aside = journal.rename(f"{journal}.{secrets.token_hex(4)}.stale")
        _log.warning(
            "%s is whole and was left as it is. The journal of an interrupted recording lay beside "
            "it, and was renamed to %s. Delete that, unless you kept the file it was written for.",
            file,
            aside.name,
        )
    else:
        raise DamagedSnapshot(
            f"{file} is damaged, and {journal.name} does not mend it. Both were left as they are. "
            "Get a new copy of the file."
        )


def _rollback_mends(file: Path, trial: Path, *, whole: bool) -> bool:
    try:
        _touch(trial, "rw")
    except sqlite3.DatabaseError:
        return False
    if filecmp.cmp(file, trial, shallow=False):  # The commit had not reached the file.
        return True
    # A commit never shortens a file.
    if trial.stat().st_size > file.stat().st_size or not _is_whole(trial):
        return False
    if not whole:
        return True
    # Half a commit can look whole, having lost exchanges that were moving between pages. It still
    # has every body and rule, since those are only added. Another version of the file does not.
    with closing(_as_it_is(file)) as db:
        db.execute("ATTACH ? AS trial", (uri(trial, "ro"),))

        def lacks(rows: str, one: str = "main", of_other: str = "trial") -> bool:
            sql = f"{rows.format(of_other)} EXCEPT {rows.format(one)}"
            return db.execute(sql).fetchone() is not None

        exchanges = f"SELECT {FORMAT_1_COLUMNS} FROM {{}}.exchanges"
        # So can an upgrade that reached the file without the exchange that it came with.
        [(format_now,)] = db.execute("PRAGMA main.user_version")
        [(format_before,)] = db.execute("PRAGMA trial.user_version")
        only_upgraded = format_now > format_before and not lacks(exchanges, "trial", "main")
        return (
            (only_upgraded or lacks(f"{exchanges} WHERE NOT provisional"))
            and not lacks("SELECT rowid, hash FROM {}.bodies")
            and not lacks("SELECT * FROM {}.upstreams")
        )


def _as_it_is(file: Path) -> sqlite3.Connection:
    """Open a file without regard to its journal."""
    return sqlite3.connect(f"{uri(file, 'ro')}&immutable=1", uri=True, factory=GuardedConnection)


def _is_whole(file: Path) -> bool:
    try:
        with closing(_as_it_is(file)) as db:
            check(db, file)
            (pages,) = db.execute("PRAGMA page_count").fetchone()
            (page_size,) = db.execute("PRAGMA page_size").fetchone()
            for digest, size, data in db.execute("SELECT hash, size, data FROM bodies"):
                built_on = base_hash(data)
                base = db.execute(BODY, [built_on]).fetchone() if built_on else None
                unpack(digest, size, data, PackedBody(*base) if base else None)
            return (
                file.stat().st_size == pages * page_size
                and db.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
                and db.execute(_HALF_WRITTEN).fetchone() is None
            )
    except (*READ_ERRORS, DamagedSnapshot):
        return False
