"""Commits exchanges in groups: whatever arrives during one commit goes into the next."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..traffic.errors import WriteFailed
from ..traffic.messages import Exchange
from .codec import StoredUpstream
from .files import cannot_write
from .format import BUSY_SECONDS, uri
from .writing import Batch

_Waiting = tuple[Exchange, StoredUpstream, asyncio.Future[None]]


class Recorder:
    """Each group is one call in a thread. With aiosqlite, every statement would wait its turn in the event loop."""

    def __init__(self, path: Path, before_write: Callable[[bytes], None]) -> None:
        """Blocks. The caller holds the `WriteLock`. `before_write` is told each key just before it changes."""
        self._path, self._before_write = path, before_write
        try:
            self._db = sqlite3.connect(
                uri(path, "rw"),
                uri=True,
                timeout=BUSY_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=0,  # a cached statement would keep the bodies that were bound to it
            )
            # Not WAL: people copy the file by hand, and a copy without its log would lack commits.
            self._db.executescript(
                "PRAGMA journal_mode=DELETE; PRAGMA synchronous=FULL; PRAGMA trusted_schema=OFF;"
                "BEGIN IMMEDIATE; DELETE FROM meta WHERE 0; ROLLBACK"  # fails now if the file is read-only
            )
        except sqlite3.Error as error:
            raise cannot_write(path, error) from None
        self._thread = ThreadPoolExecutor(1, "ragsnap-recorder")
        self._waiting: list[_Waiting] = []
        self._task: asyncio.Task[None] | None = None
        self.committing = asyncio.Lock()

    async def write(self, exchange: Exchange, upstream: StoredUpstream) -> None:
        """Returns once the exchange is on disk."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((exchange, upstream, done))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        await done

    async def _drain(self) -> None:
        while self._waiting:
            async with self.committing:
                group, self._waiting = self._waiting, []
                failure = None
                try:
                    for exchange, _, _ in group:
                        self._before_write(exchange.key)
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, group)
                except Exception as error:
                    failure = error
                for _, _, done in group:
                    if done.cancelled():
                        continue
                    if failure is None:
                        done.set_result(None)
                    else:
                        done.set_exception(self._explained(failure))
        self._task = None

    def _commit(self, group: list[_Waiting]) -> None:
        batch = Batch()
        for exchange, upstream, _ in group:
            batch.add(exchange, upstream)
        try:
            self._db.execute("BEGIN IMMEDIATE")
            batch.write(self._db)
            self._db.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._db.rollback()
            raise

    def _explained(self, error: Exception) -> WriteFailed:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED":
            return WriteFailed(f"{self._path} was moved or removed. Run `ragsnap mode record` to go on.")
        return cannot_write(self._path, error)

    async def close(self) -> None:
        if self._task is not None:
            await self._task
        self._thread.shutdown()
        self._db.close()
