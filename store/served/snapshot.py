"""A snapshot as the proxy uses it: cached, shared between runs, and never blocking the event loop for long."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from ...traffic import limits
from ...traffic.errors import InputError
from ...traffic.messages import Exchange
from ...traffic.upstream import StoredUpstream
from ..lock import WriteLock
from ..schema import BUSY_SECONDS, Busy
from ..snapshot import LAST, Snapshot, Stored
from ..verify import screen
from .recorder import Recorder

T = TypeVar("T")
D = TypeVar("D")

CACHE_BYTES = 128 * limits.MIB
_CACHE_ENTRIES = (
    25_000  # small objects come from another heap, which the large ones do not give back to
)
_ENTRY_BYTES = 600  # what Python spends on a cached answer beside its body


class _Cache:
    """The most recently used answers, up to a total size."""

    def __init__(self) -> None:
        self._answers: OrderedDict[bytes, Stored] = OrderedDict()
        self._size = 0

    def get(self, key: bytes) -> Stored | None:
        stored = self._answers.get(key)
        if stored is not None:
            self._answers.move_to_end(key)
        return stored

    def put(self, key: bytes, stored: Stored) -> None:
        self.drop(key)
        self._answers[key] = stored
        self._size += self._cost(stored)
        while self._size > CACHE_BYTES or len(self._answers) > _CACHE_ENTRIES:
            self._size -= self._cost(self._answers.popitem(last=False)[1])

    def drop(self, key: bytes) -> None:
        if (stored := self._answers.pop(key, None)) is not None:
            self._size -= self._cost(stored)

    @staticmethod
    def _cost(stored: Stored) -> int:
        return len(stored.answer.body) + 120 * len(stored.answer.chunks) + _ENTRY_BYTES


class ServedSnapshot:
    def __init__(self, path: Path) -> None:
        """Blocks: call it in a thread."""
        self.path = path
        with ExitStack() as opened:
            # Look-ups take microseconds, so they run on the event loop. Scans get a connection of their own.
            self._file = opened.enter_context(Snapshot(path))
            self._scanner = opened.enter_context(Snapshot(path))
            self.name, self.sealed = self._file.name, self._file.sealed
            if self.sealed:
                screen(self._scanner)
            self._version = self._file.version()
            opened.pop_all()
        self._file.never_wait()
        self._scanning = asyncio.Lock()
        self._cache = _Cache()
        self._derived: dict[object, tuple[int, Any]] = {}
        self._id: tuple[int, str] | None = None
        self._recording: tuple[Recorder, WriteLock] | None = None
        self._saving: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._sequence_owners: dict[bytes, int] = {}
        self._before: dict[bytes, list[str]] | None = None

    async def _read(self, read: Callable[..., T], *arguments: object) -> T:
        deadline = 0.0
        while True:
            try:
                return read(*arguments)
            except Busy:
                deadline = deadline or time.monotonic() + BUSY_SECONDS
                if time.monotonic() > deadline:
                    raise
            if self._recording is not None and self._recording[0].committing.locked():
                async with self._recording[0].committing:
                    try:
                        return read(*arguments)
                    except Busy:
                        continue
            await asyncio.sleep(0.002)

    async def scan(self, work: Callable[[Snapshot], T]) -> T:
        """Do slow reading in a thread."""
        async with self._scanning:
            return await asyncio.to_thread(work, self._scanner)

    async def derived(self, make: Callable[[Snapshot], D], use: Callable[[D], T]) -> T:
        """Use something that is derived from the file, such as an index, in a thread.

        `make` runs once for each state of the file, and is the key under which its result is kept.
        """
        version = await self.version()

        def work(file: Snapshot) -> T:
            if make not in self._derived or self._derived[make][0] != version:
                self._derived[make] = version, make(file)
            return use(self._derived[make][1])

        return await self.scan(work)

    async def version(self) -> int:
        """Changes with the file. Asking also drops what another process has outdated in the cache."""
        version = await self._read(self._file.version)
        if version != self._version and self._recording is None:
            self._cache = _Cache()
        self._version = version
        return version

    async def upstreams(self) -> dict[str, StoredUpstream]:
        await self.version()
        return await self._read(self._file.upstreams)

    def cached(self, key: bytes) -> Stored | None:
        """The request's only answer, if it is good and in memory."""
        return self._cache.get(key)

    async def find(self, key: bytes, position: int = LAST) -> Stored | None:
        if (stored := self._cache.get(key)) is not None:
            return stored
        if self._recording is not None and self._recording[0].lacks(key):
            return None
        row = await self._read(self._file.fetch, key, position)
        if row is None:
            return None
        if isinstance(row[-2], int) and row[-2] > limits.INLINE_BYTES:
            stored = await asyncio.to_thread(self._file.decode, row)
        else:
            stored = self._file.decode(row)
        alone = position == LAST and stored.position == 0 and key not in self._sequence_owners
        if alone and not stored.provisional:
            self._cache.put(key, stored)
        return stored

    async def next_position(self, key: bytes, owner: int | None) -> int | None:
        """Where `keep` would put another answer to this request, if anywhere."""
        held, any_good = await self._read(self._file.held, key)
        if owner is not None and self._sequence_owners.get(key) == owner:
            return held
        return None if any_good else 0

    async def keep_only(self, exchange: Exchange, upstream: StoredUpstream) -> Stored:
        """`keep`, for a caller who knows that the request has no good answer and that nobody else is asking it."""
        assert self._recording is not None
        return await self._recording[0].write(exchange, upstream)

    async def keep(
        self, exchange: Exchange, upstream: StoredUpstream, owner: int | None = None
    ) -> Stored | None:
        """Store the exchange, unless its request already has a good answer. Returns once it is on disk.

        With an `owner`, the answer belongs to a sequence, to which only the owner of its first answer adds.
        """
        assert self._recording is not None
        key = exchange.key
        async with self._saving.setdefault(key, asyncio.Lock()):
            position = await self.next_position(key, owner)
            if position is None:
                return None
            if position:
                exchange = replace(exchange, position=position)
            stored = await self._recording[0].write(exchange, upstream)
            if owner is not None:
                self._sequence_owners[key] = owner
            self._cache.drop(key)
        return stored

    async def id(self) -> str:
        async with self._scanning:
            version = await self.version()
            if self._id is None or self._id[0] != version:
                self._id = version, await self._compute_id()
            return self._id[1]

    async def _compute_id(self) -> str:
        if self._recording is None:
            return await asyncio.to_thread(self._scanner.id)
        # A read lock for the whole scan would stall recording, so remember what changes during it instead.
        async with self._recording[0].committing:
            rule_lines = self._file.rule_lines()
            self._before = {}
        try:
            return await asyncio.to_thread(self._scanner.id_as_of, rule_lines, self._before)
        finally:
            self._before = None

    def _before_write(self, key: bytes) -> None:
        if self._before is not None and key not in self._before:
            self._before[key] = self._file.lines(key)

    async def start_recording(self) -> None:
        if self._recording is not None:
            return
        if self.sealed:
            raise InputError(
                f"{self.path} is sealed, and nothing writes to a sealed snapshot. To record on top of it, "
                "make a working copy with `ragsnap snapshot import FILE --name NEW`."
            )
        lock = WriteLock(self.path)
        try:
            await self.version()
            self._recording = await asyncio.to_thread(Recorder, self.path, self._before_write), lock
        except BaseException:
            lock.release()
            raise

    async def stop_recording(self) -> None:
        if self._recording is not None:
            (recorder, lock), self._recording = self._recording, None
            await recorder.close()
            lock.release()
            self._sequence_owners.clear()

    async def close(self) -> None:
        await self.stop_recording()
        async with self._scanning:
            self._scanner.close()
        self._file.close()
