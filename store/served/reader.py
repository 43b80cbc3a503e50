"""Reads a snapshot without holding up the event loop."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import aiosqlite

from ..packing.bodies import BODY, PackedBody, base_hash
from ..rows import ResponseRow, Stored
from ..schema import BUSY_SECONDS, Busy, GuardedConnection, reading, uri
from ..snapshot import FIND, Snapshot

T = TypeVar("T")

# SQLite's wait for a lock cannot be cancelled, so it comes in short tries that let a process exit.
_TRY_SECONDS = 0.1


class Reader:
    """Does small look-ups on the event loop, where they take less time than a trip to a thread.

    Waiting for a busy file and fetching a large body or a base are left to aiosqlite.
    """

    def __init__(self, file: Snapshot, db: aiosqlite.Connection, turn: asyncio.Lock) -> None:
        self._file = file
        self._db = db
        self._turn = turn

    @classmethod
    async def open(cls, file: Snapshot, turn: asyncio.Lock) -> Self:
        """Open a second connection to the file. A recorder holds `turn` while it commits."""
        with reading(file.path):
            db = await aiosqlite.connect(
                uri(file.path, "ro"),
                uri=True,
                timeout=_TRY_SECONDS,
                isolation_level=None,
                factory=GuardedConnection,
            )
        file.never_wait()
        return cls(file, db, turn)

    async def look_up(self, read: Callable[..., T], *arguments: object) -> T:
        """Call a quick method of the file, as soon as nobody is committing."""
        try:
            return read(*arguments)
        except Busy:
            deadline = time.monotonic() + BUSY_SECONDS
        # SQLite's locks are not fair: without a turn, one commit after another could starve a read.
        async with self._turn:
            while time.monotonic() < deadline:
                with suppress(Busy):
                    return read(*arguments)
                await self._wait_for_rows("PRAGMA schema_version", (), deadline)
            return read(*arguments)

    async def find(self, key: bytes, position: int) -> Stored | None:
        row = await self.look_up(self._file.peek, key, position)
        if row is None:
            return None
        if row.data is not None and base_hash(row.data) is None:
            return self._file.decode(row)
        deadline = time.monotonic() + BUSY_SECONDS
        async with self._turn:
            rows = await self._wait_for_rows(FIND, (key, position), deadline)
            if not rows:
                return None
            row, base = ResponseRow(*rows[0]), None
            if digest := base_hash(row.data):
                rows = await self._wait_for_rows(BODY, (digest,), deadline)
                base = PackedBody(*rows[0]) if rows else None
        return await asyncio.to_thread(self._file.decode, row, base)

    async def _wait_for_rows(
        self, sql: str, values: tuple[object, ...], deadline: float
    ) -> list[Any]:
        while True:
            try:
                with reading(self._file.path):
                    # aiosqlite's thread keeps its last result. Closing a cursor frees the body.
                    async with self._db.execute(sql, values) as cursor:
                        return list(await cursor.fetchall())
            except Busy:
                if time.monotonic() >= deadline:
                    raise

    async def close(self) -> None:
        await self._db.close()
