"""Notices when a snapshot is replaced under the proxy.

Recording only adds to a file. So a file that was written to is the same snapshot as long as it has
its inode, its rules and every good exchange that it had. Anything else is another file.
"""

import os
import sqlite3
import threading
import time
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ...traffic.errors import CheckFailed, DamagedSnapshot, InputError, RagsnapError
from ..lock import lock_file
from ..rows import Stored
from ..schema import LINE, WITH_NOTES, connect, reading
from ..short_reads import key_ranges

# The hashes of these lines are each answer's `Stored.digest`.
_GOOD_LINES = f"""
    SELECT CAST(group_concat({LINE}, '') AS BLOB)
    FROM exchanges {WITH_NOTES} WHERE key >= ? AND key < ? AND NOT provisional
"""
_FAILED_KEYS = "SELECT key FROM exchanges WHERE key >= ? AND key < ? AND provisional"
# These tell apart two files that have the same good answers.
_DETAILS = (
    "SELECT hex(group_concat(recorded_at"
    " || CASE WHEN provisional THEN status || hex(body) || headers ELSE 0 END"
    " || quote(milliseconds) || quote(utc_offset) || quote(versions) || quote(runs)"
    " || quote(microsecond)))"
    f" FROM exchanges {WITH_NOTES} WHERE key >= ? AND key < ?",
    "SELECT group_concat(rowid) FROM bodies WHERE hash >= ? AND hash < ?",
)
_QUICK_SCAN_BYTES = 64 << 20
_STAT_SECONDS = 0.0005


class Replaced(CheckFailed):
    """The file is not the one that the run started with."""


class _Stamp(NamedTuple):
    device: int
    inode: int
    size: int
    modified: int
    changed: int


class _Body(NamedTuple):
    rowid: int
    hash: bytes


@dataclass(frozen=True, slots=True)
class _Contents:
    rules: set[tuple[str, str]]
    marks: "array[int]"  # eight bytes of each good answer's digest
    failed_keys: set[bytes]
    details: bytes  # a hash


def _mark(digest: bytes) -> int:
    return int.from_bytes(digest[:8])


def _data_version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA data_version").fetchall()[0][0])


def _contents(db: sqlite3.Connection) -> _Contents:
    marks, details = array("Q"), sha256()
    failed_keys: set[bytes] = set()
    for bounds in key_ranges(32):
        [(text,)] = db.execute(_GOOD_LINES, bounds).fetchall()
        lines = (text or b"").splitlines(keepends=True)
        marks.extend(_mark(sha256(line).digest()) for line in lines)
        failed_keys.update(key for (key,) in db.execute(_FAILED_KEYS, bounds))
        for sql in _DETAILS:
            details.update(repr(db.execute(sql, bounds).fetchall()).encode())
    rules = set(db.execute("SELECT name, rules FROM upstreams"))
    return _Contents(rules, marks, failed_keys, details.digest())


def _has_key(db: sqlite3.Connection, key: bytes) -> bool:
    return bool(db.execute("SELECT 1 FROM exchanges WHERE key = ? LIMIT 1", (key,)).fetchall())


class FileWatch:
    """Each check raises `Replaced` for another file, and so does every check after that."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._name = os.fspath(path)
        self._lock_file = lock_file(path)
        self._replaced = False
        self._found_untouched = 0.0
        self._writing = False
        self._commits = 0  # counts our own
        self._comparing = threading.Lock()
        self.recording = False
        with ExitStack() as on_failure:
            # The first connection is for the event loop, and never waits. The second may.
            self._db = on_failure.enter_context(closing(connect(path)))
            self._witness = on_failure.enter_context(closing(connect(path)))
            # The file was in these states at the last quick check and at the last whole one.
            self._glanced = self._compared = self._stat()
            with reading(path):
                self._version = _data_version(self._db)
                self._compared_version = _data_version(self._witness)
                self._last_body = self._find_last_body()
                is_small = self._compared.size <= _QUICK_SCAN_BYTES
                self._known = _contents(self._db) if is_small else None
            self._db.execute("PRAGMA busy_timeout=0")
            on_failure.pop_all()
        self._noted = array("Q")  # the marks of our own answers since the last comparison
        self._learning = threading.Thread(target=self._learn, name="ragsnap-watch", daemon=True)
        self._learning.start()

    def _learn(self) -> None:
        """Scan a large file beside the first requests, so that its size does not delay them."""
        if self._known is not None:
            return
        opened = self._compared
        with self._comparing, suppress(RagsnapError), self._reading():
            found = _contents(self._witness)
            if self._stamp() != opened and not (self._commits or self._lock_file.exists()):
                raise self.error()
            self._known = found

    def close(self) -> None:
        if self._learning.is_alive():
            self._witness.interrupt()
        self._db.close()
        with self._comparing:
            self._witness.close()

    def stop_recording(self) -> None:
        if not self._replaced:  # or else the error keeps the advice that fits its runs
            self.recording = False

    def error(self) -> Replaced:
        self._replaced = True
        mode = "record" if self.recording else "replay"
        return Replaced(
            f"{self._path} was replaced or removed while this run was using it. "
            f"Run `ragsnap mode {mode}` to go on with what is there now."
        )

    def _stat(self) -> _Stamp:
        try:
            stat = os.stat(self._name)  # noqa: PTH116 (each request comes by here)
        except (FileNotFoundError, NotADirectoryError):
            raise self.error() from None
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from None
        return _Stamp(stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    def _stamp(self) -> _Stamp:
        stamp, known = self._stat(), self._compared
        if self._replaced or stamp.inode != known.inode or stamp.device != known.device:
            raise self.error()
        return stamp

    def untouched(self, *, since_compared: bool = False) -> bool:
        """Tell, with one system call, whether nobody else has written since the last check."""
        known = self._compared if since_compared else self._glanced
        return self._stamp() == known or self._writing

    def untouched_lately(self) -> bool:
        """Like `untouched`, but a busy proxy shares one system call among its cached answers."""
        now = time.perf_counter()
        if now - self._found_untouched > _STAT_SECONDS or self._replaced:
            if not self.untouched():
                return False
            self._found_untouched = now
        return True

    def another_records(self) -> bool:
        return not self.recording and self._lock_file.exists()

    def glance(self) -> bool:
        """Tell quickly whether the change looks like a commit. This may raise `Busy`.

        Beside a recorder the file changes too often to compare all of it each time.
        """
        stamp = self._stamp()
        with self._reading():
            self._db.execute("PRAGMA shrink_memory")  # Cached pages may be those of the old file.
            if self._last_body is not None:
                sql = "SELECT 1 FROM bodies WHERE rowid = ? AND hash = ?"
                if not self._db.execute(sql, self._last_body).fetchall():
                    raise self.error()
            self._last_body = self._find_last_body()
            before, self._version = self._version, _data_version(self._db)
        if before == self._version:
            return False
        self._glanced = stamp
        return True

    def compare(self) -> None:
        """Check that the file holds all that it held. This scans, and may wait for a commit."""
        self._learning.join()
        with self._comparing:
            commits, was_writing = self._commits, self._writing
            stamp, known = self._stamp(), self._known
            if known is None:
                raise self.error()
            marks = {*known.marks, *self._noted}
            with self._reading(), closing(connect(self._path)) as db:
                version = _data_version(self._witness)
                found = _contents(db)
                committed = _data_version(self._witness) != self._compared_version
                mended = known.failed_keys - found.failed_keys
                keeps_keys = all(_has_key(db, key) for key in mended)
            if not (keeps_keys and known.rules <= found.rules and marks.issubset(found.marks)):
                raise self.error()
            if was_writing or commits != self._commits:
                return  # Our own commit overlapped the scan, and has noted what it added.
            # Under our lock, nobody else adds an answer.
            if self.recording and len(found.marks) > len(marks):
                raise self.error()
            # A copy may have the same header, and SQLite would then keep its cached pages.
            if not committed and found != known:
                raise self.error()
            self._known, self._compared_version = found, version
            del self._noted[:]
            self._glanced = self._compared = stamp

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """A file that could be read and now cannot is most likely halfway through a copy."""
        try:
            with reading(self._path):
                yield
        except (DamagedSnapshot, InputError):
            raise self.error() from None

    def _find_last_body(self) -> _Body | None:
        rows = self._db.execute("SELECT rowid, hash FROM bodies ORDER BY 1 DESC LIMIT 1").fetchall()
        return _Body(*rows[0]) if rows else None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """What happens to the file inside is our own commit."""
        self._writing = True
        self._commits += 1
        try:
            yield
        finally:
            self._writing = False
            with suppress(Replaced):
                self._glanced = self._compared = self._stamp()
        self._stamp()  # An answer that went into a removed file is not stored.

    def note(self, stored: Stored) -> None:
        """Expect an answer that we have recorded to stay in the file."""
        if not stored.provisional:
            self._noted.append(_mark(stored.digest))
