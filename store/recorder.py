"""Commits exchanges in groups: whatever arrives during one commit goes into the next."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiosqlite

from ..traffic.errors import WriteFailed
from ..traffic.messages import Exchange
from .codec import StoredUpstream
from .files import cannot_write
from .format import BUSY_SECONDS, uri
from .writing import QUICK, statements


@dataclass(frozen=True, slots=True)
class _Waiting:
    exchange: Exchange
    upstream: StoredUpstream
    done: asyncio.Future[None]


class Recorder:
    def __init__(self, path: Path, db: aiosqlite.Connection, before_write: Callable[[bytes], None]) -> None:
        self._path = path
        self._db = db
        self._before_write = before_write
        self._waiting: list[_Waiting] = []
        self._task: asyncio.Task[None] | None = None
        self.committing = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, before_write: Callable[[bytes], None]) -> Self:
        """The caller holds the `WriteLock`. `before_write` is told each key just before it changes."""
        try:
            db = await aiosqlite.connect(uri(path, "rw"), uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        except sqlite3.Error as error:
            raise cannot_write(path, error) from None
        try:
            # Not WAL: people copy the file by hand, and a copy without its log would lack commits.
            await db.executescript(
                "PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL; PRAGMA trusted_schema=OFF;"
                "BEGIN IMMEDIATE; DELETE FROM meta WHERE 0; ROLLBACK"  # fails now if the file is read-only
            )
        except sqlite3.Error as error:
            await db.close()
            raise cannot_write(path, error) from None
        return cls(path, db, before_write)

    async def write(self, exchange: Exchange, upstream: StoredUpstream) -> None:
        """Returns once the exchange is on disk."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(exchange, upstream, done))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        await asyncio.shield(done)

    async def _drain(self) -> None:
        while self._waiting:
            async with self.committing:
                batch, self._waiting = self._waiting, []
                try:
                    await self._commit(batch)
                except Exception as error:
                    with suppress(sqlite3.Error):
                        await self._db.rollback()
                    gone = getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED"
                    moved = WriteFailed(f"{self._path} was moved or removed. Run `ragsnap mode record` to go on.")
                    for waiting in batch:
                        waiting.done.set_exception(moved if gone else cannot_write(self._path, error))
                else:
                    for waiting in batch:
                        waiting.done.set_result(None)
        self._task = None

    async def _commit(self, batch: list[_Waiting]) -> None:
        for waiting in batch:
            self._before_write(waiting.exchange.key)
        upstreams = {waiting.upstream.name: waiting.upstream for waiting in batch}
        await self._db.execute("BEGIN IMMEDIATE")
        for sql, rows in statements([waiting.exchange for waiting in batch], upstreams.values(), QUICK):
            await self._db.executemany(sql, rows)
        await self._db.commit()

    async def close(self) -> None:
        if self._task is not None:
            await self._task
        await self._db.close()
