"""Keeps a snapshot's texts in the cache folder, so that a search need not read every exchange."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from hashlib import sha256
from operator import add
from pathlib import Path
from typing import NamedTuple

from ...traffic.content.texts import Texts
from ...traffic.errors import WriteFailed
from ...traffic.messages import MICROSECONDS, Exchange
from ...traffic.progress import Progress, no_progress
from ..documents import texts_of
from ..forget import index_folder
from ..schema import BUSY_SECONDS, uri
from ..snapshot import Snapshot
from .query import SearchQuery, plain

_VERSION = 2  # Raise it when the tables change, or what `texts_of` or `plain` give.
_SCHEMA = """
    PRAGMA synchronous=NORMAL;
    CREATE TABLE IF NOT EXISTS covered (state TEXT);
    CREATE TABLE IF NOT EXISTS exchanges (
        number INTEGER PRIMARY KEY AUTOINCREMENT, moment INTEGER, key BLOB, position INTEGER,
        provisional INTEGER, digest BLOB UNIQUE, upstream TEXT, is_whole INTEGER
    );
    CREATE INDEX IF NOT EXISTS binary ON exchanges (upstream) WHERE NOT is_whole;
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(
        text, upstream, content='', columnsize=0, tokenize='trigram case_sensitive 1'
    );
"""
_IN_A_COMMIT = 500  # exchanges; an interrupted build goes on from its last commit
_LATE_SECONDS = 600  # What is older than this when it appears was merged in, and not recorded.
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class _Row(NamedTuple):
    moment: int
    key: bytes
    position: int
    provisional: bool
    digest: bytes


class FullTextIndex:
    """It finds what `hits.search` finds. No connection stays open, so `forget` can remove it."""

    def __init__(self, snapshot: Path) -> None:
        self._snapshot = snapshot
        name = sha256(os.fsencode(snapshot.resolve())).hexdigest()[:32]
        self.path = index_folder() / f"words-{_VERSION}-{name}.sqlite"

    def update(self, progress: Progress = no_progress) -> None:
        """Add what was recorded since the last call. After any other change, start anew."""
        with self._explained():
            try:
                if self._extend(progress):
                    return
            except sqlite3.DatabaseError as error:
                if not error.sqlite_errorname.startswith(_DAMAGED):
                    raise
            self.path.unlink(missing_ok=True)
            self._extend(progress)

    def found(self, query: SearchQuery, upstream: str | None, most: int) -> list[tuple[bytes, int]]:
        """Return the key and position of the first exchanges that hold the words."""
        wanted = f"text: ({' OR '.join(_phrase(_padded(form)) for form in query.forms)})"
        if upstream is not None:
            wanted += f" AND upstream: {_phrase(_tag(upstream))}"
        sql = (
            "SELECT moment, key, position FROM words CROSS JOIN exchanges ON number = words.rowid"
            " WHERE words MATCH ? ORDER BY words.rowid LIMIT ?"
        )
        with self._explained(), self._opened() as db:
            # What a merge or a slow commit brought in late is a little out of order.
            return [row[1:] for row in sorted(db.execute(sql, (wanted, most)))]

    def binary(self, upstream: str | None) -> int:
        """Count the exchanges with a body that gave no text."""
        sql = (
            "SELECT count(*) FROM exchanges WHERE NOT is_whole AND upstream = coalesce(?, upstream)"
        )
        with self._explained(), self._opened() as db:
            return int(db.execute(sql, (upstream,)).fetchone()[0])

    def _opened(self) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(uri(self.path, "rw"), uri=True, timeout=BUSY_SECONDS))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise WriteFailed(
                f"The search index {self.path} cannot be used: {error}. Search again. If that "
                "fails too, remove the file, free some space or set RAGSNAP_CACHE to another "
                "folder. `ragsnap snapshot search` needs no index."
            ) from None

    def _extend(self, progress: Progress) -> bool:
        """Return False if adding to the index cannot make it right."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)
        # The index is opened first. So if `forget` replaces the snapshot that is being read, it
        # also removes the very file that is being written.
        with self._opened() as db:
            db.executescript(_SCHEMA)
            facts = self._snapshot.stat()
            state = f"{facts.st_ino} {facts.st_mtime_ns} {facts.st_size}"
            if db.execute("SELECT state FROM covered").fetchall() == [(state,)]:
                return True
            with Snapshot(self._snapshot) as snapshot:
                new = _lacking(db, set(_rows(snapshot)))
                if new is None:
                    return False
                _add(db, snapshot, new, progress)
            db.execute("DELETE FROM covered")
            db.execute("INSERT INTO covered VALUES (?)", (state,))
            db.commit()
        return True


def _rows(snapshot: Snapshot) -> Iterator[_Row]:
    lines_of = lru_cache(1)(lambda key: "".join(snapshot.lines(key)).split("\n"))
    for entry in snapshot.entries():
        line = "".join(lines_of(entry.key)[entry.position : entry.position + 1])
        digest = sha256(f"{entry.moment} {line}".encode()).digest()[:16]
        yield _Row(entry.moment, entry.key, entry.position, entry.provisional, digest)


def _lacking(db: sqlite3.Connection, present: set[_Row]) -> list[_Row] | None:
    """Drop the failures that were replaced, and return what is new, in the order of recording."""
    indexed = set(map(_Row._make, db.execute(f"SELECT {', '.join(_Row._fields)} FROM exchanges")))
    gone, new = indexed - present, sorted(present - indexed)
    keys = {row.key for row in present}
    if any(not row.provisional or row.key not in keys for row in gone):
        return None
    if new and indexed and new[0].moment < max(indexed).moment - _LATE_SECONDS * MICROSECONDS:
        return None
    db.executemany("DELETE FROM exchanges WHERE digest = ?", [(row.digest,) for row in gone])
    return new


def _add(db: sqlite3.Connection, snapshot: Snapshot, rows: list[_Row], progress: Progress) -> None:
    @lru_cache(16)
    def sequence(key: bytes) -> dict[int, Exchange]:
        return {exchange.position: exchange for exchange in snapshot.exchanges(key)}

    for done, row in enumerate(rows):
        progress("Indexing", done, len(rows))
        exchange = sequence(row.key).get(row.position)
        if exchange is None:  # A recorder has just replaced it, which the next update sees.
            continue
        texts, upstream = texts_of(exchange), exchange.request.upstream
        added = db.execute(
            "INSERT OR IGNORE INTO exchanges VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (*row, upstream, texts.is_whole),
        )
        if added.rowcount:  # or else a second viewer was quicker
            db.execute(
                "INSERT INTO words (rowid, text, upstream) VALUES (?, ?, ?)",
                (added.lastrowid, _document(texts), _tag(upstream)),
            )
        if (done + 1) % _IN_A_COMMIT == 0:
            db.commit()


def _document(texts: Texts) -> str:
    """Join the texts with line breaks, which no query has.

    Trigrams cannot find one or two characters, so each of those follows once, padded to three.
    """
    text = "\n".join(map(plain, [*texts.request, *texts.answer]))
    short = {*text, *map(add, text, text[1:])}
    return f"{text}\n" + "".join(_padded(each) for each in short if each == each.strip())


def _padded(text: str) -> str:
    return text.ljust(3, "\n")


def _tag(upstream: str) -> str:
    return f"<{upstream.encode().hex()}>"


def _phrase(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
