"""Commits exchanges in groups: whatever arrives during one commit goes into the next."""

import asyncio
import sqlite3
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from ...traffic.errors import RagsnapError
from ...traffic.messages import Exchange
from ...traffic.upstream import StoredUpstream
from .. import codec
from ..rows import Stored, stored_form
from ..schema import BUSY_SECONDS, NOTE_UNRECORDED, upgrade, uri, write_error
from ..writer import Packed, statements
from .held import Held
from .watch import FileWatch

# A thread would fight the event loop for the GIL after each hash, so it pays only for more bytes.
_PACKED_ON_LOOP_BYTES = 48 * 1024

MarkColumn = Literal["versions", "runs"]

# The journal is not WAL: people copy the file by hand, and a copy without its log would lack
# commits. The empty transaction fails at once if the file is read-only.
_PREPARE = """
    PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL; PRAGMA trusted_schema=OFF;
    BEGIN IMMEDIATE; DELETE FROM meta WHERE 0; ROLLBACK
"""


@dataclass(frozen=True, slots=True)
class _NewExchange:
    packed: Packed
    stored: Stored
    replaces_failure: bool


@dataclass(frozen=True, slots=True)
class _NewMarks:
    key: bytes
    column: MarkColumn
    by_position: Mapping[int, str | None]  # its values


@dataclass(frozen=True, slots=True)
class _Unrecorded:
    places: Collection[str]


_Change = _NewExchange | _NewMarks | _Unrecorded


@dataclass(frozen=True, slots=True)
class _Waiting:
    change: _Change
    committed: asyncio.Future[None]


def _connect(path: Path) -> tuple[sqlite3.Connection, Held]:
    """Return a connection that can write, and what the file holds."""
    with ExitStack() as on_failure:
        db = sqlite3.connect(
            uri(path, "rw"),
            uri=True,
            timeout=BUSY_SECONDS,
            isolation_level="IMMEDIATE",  # A group's first statement also begins it.
            cached_statements=0,  # A cached statement would keep the bodies bound to it.
            check_same_thread=False,
        )
        on_failure.callback(db.close)
        db.executescript(_PREPARE)
        held = Held(db)
        on_failure.pop_all()
    return db, held


class Recorder:
    """Writes to a snapshot whose `WriteLock` the caller holds."""

    def __init__(
        self,
        path: Path,
        thread: ThreadPoolExecutor,
        db: sqlite3.Connection,
        held: Held,
        turn: asyncio.Lock,
        watch: FileWatch,
        before_write: Callable[[bytes], None],
    ) -> None:
        self._path = path
        self._db = db
        self._thread = thread
        self.held = held
        self._turn = turn
        self._watch = watch
        self._before_write = before_write
        self._has_committed = False
        self._waiting: list[_Waiting] = []
        self._task: asyncio.Task[None] | None = None

    @classmethod
    async def open(
        cls, path: Path, turn: asyncio.Lock, watch: FileWatch, before_write: Callable[[bytes], None]
    ) -> Self:
        """Open the file. Each commit holds `turn`, and first tells `before_write` its keys."""
        thread = ThreadPoolExecutor(1, "ragsnap-recorder")  # No commit queues behind other work.
        try:
            db, held = await asyncio.wrap_future(thread.submit(_connect, path))
        except sqlite3.Error as error:
            thread.shutdown()
            raise write_error(path, error) from None
        return cls(path, thread, db, held, turn, watch, before_write)

    async def write(
        self, exchange: Exchange, upstream: StoredUpstream, *, replaces_failure: bool
    ) -> Stored:
        """Store an exchange, and return once it is on disk."""
        if len(exchange.request.body) + len(exchange.answer.body) <= _PACKED_ON_LOOP_BYTES:
            packed = Packed(exchange, upstream)
        else:
            packed = await asyncio.to_thread(Packed, exchange, upstream)
        stored = stored_form(exchange, packed.answer_hash)
        await self._submit(_NewExchange(packed, stored, replaces_failure))
        return stored

    async def set_marks(
        self, key: bytes, column: MarkColumn, marks: Mapping[int, tuple[str, ...]]
    ) -> None:
        """Set the marks at these positions of a request, and return once they are on disk."""
        values = {position: codec.dump_marks(each) for position, each in marks.items()}
        await self._submit(_NewMarks(key, column, values))

    async def note_unrecorded(self, places: Collection[str]) -> None:
        await self._submit(_Unrecorded(places))

    async def _submit(self, change: _Change) -> None:
        committed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(change, committed))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        await committed

    async def _drain(self) -> None:
        while self._waiting:
            failure = None
            async with self._turn:
                group, self._waiting = self._waiting, []
                try:
                    if not self._watch.untouched():
                        await asyncio.to_thread(self._watch.compare)
                    with self._watch.writing():
                        await self._commit([each.change for each in group])
                except Exception as error:
                    failure = error
            for each in group:
                if each.committed.cancelled():
                    continue
                if failure is None:
                    each.committed.set_result(None)
                else:
                    each.committed.set_exception(self._explained(failure))
        self._task = None

    async def _commit(self, changes: list[_Change]) -> None:
        exchanges = [change for change in changes if isinstance(change, _NewExchange)]
        group = [exchange.packed for exchange in exchanges]
        marks = [change for change in changes if isinstance(change, _NewMarks)]
        for key in [*(packed.key for packed in group), *(change.key for change in marks)]:
            self._before_write(key)
        for packed in group:
            self.held.add(packed)
        # One trip for the whole transaction: each would wait for its turn on a busy event loop.
        await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, changes)
        for exchange in exchanges:
            self._watch.note(exchange.stored)

    def _transact(self, changes: list[_Change]) -> None:
        db = self._db
        exchanges = [change for change in changes if isinstance(change, _NewExchange)]
        try:
            if not self._has_committed:  # An older format is kept until something is recorded.
                self._upgrade()
            for packed in [each.packed for each in exchanges if each.replaces_failure]:
                sql = "DELETE FROM exchanges WHERE provisional AND key = ? AND position = ?"
                db.execute(sql, (packed.key, packed.position))
            for sql, values in statements([each.packed for each in exchanges]):
                db.execute(sql, values)
            for change in changes:
                if isinstance(change, _NewMarks):
                    self._update(change)
                elif isinstance(change, _Unrecorded):
                    db.executemany(NOTE_UNRECORDED, [(each,) for each in change.places])
            db.commit()
            self._has_committed = True
        except Exception:
            with suppress(sqlite3.Error):
                db.rollback()
            raise

    def _upgrade(self) -> None:
        self._db.execute("BEGIN IMMEDIATE")  # ALTER would not begin a transaction.
        [(found,)] = self._db.execute("PRAGMA user_version")
        for sql in upgrade(found):
            self._db.execute(sql)

    def _update(self, change: _NewMarks) -> None:
        sql = f"UPDATE exchanges SET {change.column} = ? WHERE key = ? AND position = ?"
        rows = [(marks, change.key, position) for position, marks in change.by_position.items()]
        self._db.executemany(sql, rows)

    def _explained(self, error: Exception) -> RagsnapError:
        if isinstance(error, RagsnapError):
            return error
        if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED":
            return self._watch.error()
        return write_error(self._path, error)

    async def close(self) -> None:
        """Commit what is waiting, and end the thread."""
        try:
            if self._task is not None:
                await self._task
        finally:
            self._thread.shutdown()
            self._db.close()
