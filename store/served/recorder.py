"""Commits exchanges in groups: whatever arrives during one commit goes into the next."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ...traffic import limits
from ...traffic.errors import WriteFailed
from ...traffic.messages import Exchange
from ...traffic.upstream import StoredUpstream
from ..files import cannot_write
from ..schema import BUSY_SECONDS, uri
from ..snapshot import Stored, stored_form
from ..writer import Packed, insert

_KNOWN_KEYS = 50_000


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
            self._keys = {
                key
                for (key,) in self._db.execute(
                    "SELECT DISTINCT key FROM exchanges LIMIT ?", (_KNOWN_KEYS,)
                )
            }
        except sqlite3.Error as error:
            raise cannot_write(path, error) from None
        self._thread = ThreadPoolExecutor(1, "ragsnap-recorder")
        self._waiting: list[tuple[Packed, asyncio.Future[None]]] = []
        self._task: asyncio.Task[None] | None = None
        self.committing = asyncio.Lock()

    def lacks(self, key: bytes) -> bool:
        """True if the file surely lacks this key. Asking the file would mean waiting for each commit."""
        return len(self._keys) < _KNOWN_KEYS and key not in self._keys

    async def write(self, exchange: Exchange, upstream: StoredUpstream) -> Stored:
        """Returns once the exchange is on disk."""
        # Not in the committing thread, which would fight the event loop for the GIL after each hash and each body.
        if len(exchange.request.body) + len(exchange.answer.body) <= limits.INLINE_BYTES:
            packed = Packed(exchange, upstream)
        else:
            packed = await asyncio.to_thread(Packed, exchange, upstream)
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((packed, done))
        if self._task is None:
            self._task = asyncio.create_task(self._drain())
        await done
        return stored_form(exchange, packed.answer_hash)

    async def _drain(self) -> None:
        while self._waiting:
            async with self.committing:
                taken, self._waiting = self._waiting, []
                group = [packed for packed, _ in taken]
                failure = None
                try:
                    for packed in group:
                        self._before_write(packed.key)
                        if len(self._keys) < _KNOWN_KEYS:
                            self._keys.add(packed.key)
                    await asyncio.get_running_loop().run_in_executor(
                        self._thread, self._commit, group
                    )
                except Exception as error:
                    failure = error
                for _, done in taken:
                    if done.cancelled():
                        continue
                    if failure is None:
                        done.set_result(None)
                    else:
                        done.set_exception(self._explained(failure))
        self._task = None

    def _commit(self, group: list[Packed]) -> None:
        try:
            self._db.execute("BEGIN IMMEDIATE")
            insert(self._db, group)
            self._db.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._db.rollback()
            raise

    def _explained(self, error: Exception) -> WriteFailed:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_READONLY_DBMOVED":
            return WriteFailed(
                f"{self._path} was moved or removed. Run `ragsnap mode record` to go on."
            )
        return cannot_write(self._path, error)

    async def close(self) -> None:
        if self._task is not None:
            await self._task
        self._thread.shutdown()
        self._db.close()
