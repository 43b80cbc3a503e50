"""Gives the proxy a cached view of a snapshot that never holds up the event loop for long."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar, runtime_checkable
from weakref import WeakValueDictionary

from cachetools import LRUCache

from ...traffic import limits
from ...traffic.errors import DamagedSnapshot, InputError, RagsnapError, WriteFailed
from ...traffic.inexact import dates
from ...traffic.messages import Exchange
from ...traffic.upstream import StoredUpstream
from ..journal import recover
from ..lock import WriteLock
from ..reference import pinned_files
from ..rows import Stored, Variant
from ..schema import Interrupted
from ..snapshot import LAST, Snapshot
from ..verify import screen
from . import lookups
from .reader import Reader
from .recorder import MarkColumn, Recorder
from .watch import FileWatch

T = TypeVar("T")
D = TypeVar("D")

CACHE_BYTES = 128 * limits.MIB
# The number is limited too: small objects come from a heap that large ones do not give back to.
_CACHE_ENTRIES = 25_000
_CACHED_VARIANTS = 100_000
# Python spends this much on a cached answer beside its body, and on each chunk of a stream.
_ENTRY_BYTES = 600
_CHUNK_BYTES = 120


def _cost(stored: Stored) -> int:
    size = len(stored.answer.body) + _CHUNK_BYTES * len(stored.answer.chunks) + _ENTRY_BYTES
    return max(size, CACHE_BYTES // _CACHE_ENTRIES)


@dataclass(frozen=True, slots=True)
class _Versioned(Generic[T]):
    """A value that holds for one state of the file."""

    version: int
    value: T


@runtime_checkable
class Growing(Protocol):
    """Something derived that keeps up with our own recording, and so need not be made again."""

    def note_written(self, key: bytes) -> None: ...


class ServedSnapshot:
    """One open file. Make it with `open`, and `close` it, or its threads keep the process alive."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._real_path = path.resolve()
        self._folder = self._real_path.parent
        with ExitStack() as on_failure:
            self._watch = FileWatch(path)
            on_failure.callback(self._watch.close)
            # Look-ups run on the event loop. Scans run in a thread, on a connection of their own.
            self._file = on_failure.enter_context(Snapshot(path))
            self._scanner = on_failure.enter_context(Snapshot(path))
            self.name = self._file.name
            self.sealed = self._file.sealed
            self._fingerprints = object() if self._file.has_fingerprints() else None
            if self._file.has_outlines():
                dates.prepare()
            if self.sealed:
                screen(self._scanner)
            self._version = self._file.version()
            on_failure.pop_all()
        self._reader: Reader
        self._turn = asyncio.Lock()  # Commits and the reads that must wait take turns.
        self._scanning = asyncio.Lock()
        self._checking = asyncio.Lock()
        self._cache: LRUCache[bytes, Stored] = LRUCache(CACHE_BYTES, _cost)
        self._variants: LRUCache[bytes, tuple[Variant, ...]] = LRUCache(_CACHED_VARIANTS, len)
        self._just_written: dict[bytes, tuple[Variant, ...]] = {}  # Its writer asks for them next.
        self._derived: dict[object, _Versioned[Any]] = {}
        self._id: _Versioned[str] | None = None
        self._recorder: Recorder | None = None
        self._recording = AsyncExitStack()
        self._saving: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()
        self._changes = 0  # counts our own
        self._before: dict[bytes, list[str]] | None = None

    @classmethod
    async def open(cls, path: Path) -> Self:
        snapshot = await asyncio.to_thread(cls, path)
        try:
            snapshot._reader = await Reader.open(snapshot._file, snapshot._turn)
        except BaseException:
            snapshot._close_files()
            raise
        return snapshot

    async def check(self, *, thorough: bool = True) -> None:
        """Raise `Replaced` if the path now holds another file, or none."""
        watch = self._watch
        if watch.untouched(since_compared=thorough):
            return
        async with self._checking:
            if watch.untouched(since_compared=thorough):
                return
            if not thorough and watch.another_records():
                with suppress(Interrupted):  # Comparing rolls the commit back.
                    if await self._reader.look_up(watch.glance):
                        return
            await asyncio.to_thread(watch.compare)

    async def _read(self, read: Callable[..., Awaitable[T]], *arguments: object) -> T:
        """Pass on a result or an error only if it came from the file that was opened."""
        if not self._watch.untouched_lately():
            await self.check(thorough=False)
        try:
            try:
                result = await read(*arguments)
            except Interrupted:
                await asyncio.to_thread(recover, self.path)
                result = await read(*arguments)
        except RagsnapError:
            await self.check()
            raise
        if not self._watch.untouched():
            await self.check(thorough=False)
        return result

    async def scan(self, work: Callable[[Snapshot], T]) -> T:
        """Do slow reading in a thread."""
        async with self._scanning:
            return await self._read(asyncio.to_thread, work, self._scanner)

    async def derived(self, make: Callable[[Snapshot], D], use: Callable[[D], T]) -> T:
        """Use something that is derived from the file, such as an index, in a thread.

        `make` runs once for each state of the file, and is the key under which its result is kept.
        """
        version = await self.version()

        def work(file: Snapshot) -> T:
            kept = self._derived.get(make)
            grows = kept and self._recorder and isinstance(kept.value, Growing)
            if kept is None or (kept.version != version and not grows):
                kept = self._derived[make] = _Versioned(version, make(file))
            return use(kept.value)

        return await self.scan(work)

    async def version(self) -> int:
        """Return a number that changes with the file, and drop answers that may be outdated."""
        version: int = await self._read(self._reader.look_up, self._file.version)
        if version != self._version and self._recorder is None:
            self._cache.clear()
            self._variants.clear()
        self._version = version
        return version

    async def upstreams(self) -> dict[str, StoredUpstream]:
        await self.version()
        return await self._read(self._reader.look_up, self._file.upstreams)

    async def unrecorded(self) -> list[str]:
        places: list[str] = await self._read(self._reader.look_up, self._file.unrecorded)
        return places

    async def note_unrecorded(self, places: Collection[str]) -> None:
        """Store that the recording went around the proxy to these places."""
        if (new := set(places) - set(await self.unrecorded())) and self._recorder is not None:
            await self._recorder.note_unrecorded(new)

    async def find(self, key: bytes, position: int = LAST) -> Stored | None:
        """Return the answer at this position of a sequence or, past its end, the last one."""
        lookups.note(self._real_path, key)
        # A cached answer cannot be of another file, so it need not wait for another's commit.
        if not self._watch.untouched_lately() and not self._watch.another_records():
            await self.check()
        if (stored := self._cache.get(key)) is not None:
            return stored
        if self._surely_lacks(key):
            return None
        changes = self._changes
        stored = await self._read(self._reader.find, key, position)
        if stored is None or changes != self._changes:
            return stored  # Its request may have changed meanwhile, so it is not cached.
        if position == LAST and stored.position == 0:
            self._remember(key, stored)
        return stored

    async def read_ahead(self, keys: Sequence[bytes]) -> None:
        """Cache answers that `find` is about to be asked for. It is left to report any fault."""
        wanted = [key for key in keys if key not in self._cache and not self._surely_lacks(key)]
        if len(wanted) < 2:
            return
        changes = self._changes
        with suppress(DamagedSnapshot):
            rows = await self._read(self._reader.look_up, self._file.peek_alone, wanted)
            for key, row in rows.items() if changes == self._changes else ():
                self._remember(key, self._file.decode(row))

    def _remember(self, key: bytes, only_answer: Stored) -> None:
        if not only_answer.provisional and _cost(only_answer) <= self._cache.maxsize:
            self._cache[key] = only_answer

    @property
    def fingerprints(self) -> object | None:
        """Return a token for this file's fingerprints, or None if it has none to be used."""
        return None if self._real_path in pinned_files else self._fingerprints

    def key_by_fingerprint(self, fingerprint: bytes) -> bytes | None:
        """This never waits or fails, since the caller can compute any key itself."""
        with suppress(RagsnapError):
            return self._file.key_by_fingerprint(fingerprint)
        return None

    async def at(self, key: bytes, position: int) -> Stored:
        """Return an answer that `variants` has listed."""
        # Only the last answer is cached, and most requests have no other.
        stored = None if position or key in self._variants else await self.find(key)
        if stored is None or stored.position != position:
            stored = await self.find(key, position)
        if stored is None:
            raise self._watch.error()
        return stored

    async def variants(self, key: bytes) -> tuple[Variant, ...]:
        lookups.note(self._real_path, key)
        if (stored := self._cache.get(key)) is not None:
            return (stored.variant,)
        if self._surely_lacks(key):
            return ()
        if known := self._just_written.pop(key, None):
            return known
        if (known := self._variants.get(key)) and not self._watch.another_records():
            return known
        changes = self._changes
        variants: tuple[Variant, ...] = await self._read(
            self._reader.look_up, self._file.variants, key
        )
        if changes == self._changes and 1 < len(variants) <= _CACHED_VARIANTS:
            self._variants[key] = variants
        return variants

    def _surely_lacks(self, key: bytes) -> bool:
        return self._recorder is not None and self._recorder.held.lacks_key(key)

    def surely_lacks_outline(self, outline: bytes) -> bool:
        return self._recorder is not None and self._recorder.held.lacks_outline(outline)

    def check_recordable(self) -> None:
        """Raise if an answer could not be stored, so that the upstream need not be paid for it."""
        if not self._watch.untouched():
            self._watch.compare()  # This is slow but rare: nobody else records into the file.
        if not (os.access(self._real_path, os.W_OK) and os.access(self._folder, os.W_OK)):
            raise WriteFailed(
                f"Cannot write {self.path}. Check the permissions of the file and its folder."
            )

    async def keep(
        self, exchange: Exchange, upstream: StoredUpstream, *, replacing: Variant | None = None
    ) -> Stored | None:
        """Store an exchange, and return once it is on disk, or return None if it has no place.

        An answer with a context goes beside the request's others. One with none is its only one.
        A good answer is never replaced, and a failure is replaced only by a success.
        """
        key = exchange.key
        async with self._saving.setdefault(key, asyncio.Lock()):
            variants = await self.variants(key)
            position = len(variants)
            if replacing is not None:
                position = replacing.position
            elif exchange.context is None:
                position = 0
            if replaces := position < len(variants):
                failure = variants[position]
                if exchange.provisional or not failure.provisional:
                    return None
                # Those who got the failure have still asked for this request.
                versions, runs = exchange.versions + failure.versions, exchange.runs + failure.runs
                exchange = replace(exchange, versions=versions, runs=runs)
            if self._recorder is None:  # A switch has passed the lock on to the new file.
                raise self._watch.error()
            if position:
                exchange = replace(exchange, position=position)
            stored = await self._recorder.write(exchange, upstream, replaces_failure=replaces)
            self._changed(key, (*variants[:position], stored.variant, *variants[position + 1 :]))
        return stored

    async def mark(
        self,
        key: bytes,
        column: MarkColumn,
        mark: str,
        *,
        at: Collection[int] | None = None,
        without: Collection[int] = (),
    ) -> None:
        """Put a mark at some positions of a request and take it from others, and wait for the disk.

        With neither, every answer gets it. This does nothing unless we are recording.
        """

        def changed(variants: Sequence[Variant]) -> dict[int, tuple[str, ...]]:
            changes = {}
            for variant in variants:
                marks: tuple[str, ...] = getattr(variant, column)
                if variant.position in (at or ()) or (at is None and not without):
                    if mark not in marks:
                        changes[variant.position] = (*marks, mark)
                elif variant.position in without and mark in marks:
                    changes[variant.position] = tuple(each for each in marks if each != mark)
            return changes

        async def write() -> None:
            async with self._saving.setdefault(key, asyncio.Lock()):
                if (changes := changed(await self.variants(key))) and self._recorder is not None:
                    await self._recorder.set_marks(key, column, changes)
                    self._changed(key)

        if changed(await self.variants(key)):
            # A client that leaves must not free the lock while its mark waits for a commit.
            await asyncio.shield(write())

    def _changed(self, key: bytes, variants: tuple[Variant, ...] = ()) -> None:
        self._changes += 1
        self._cache.pop(key, None)
        self._variants.pop(key, None)
        self._just_written = {key: variants}
        if 1 < len(variants) <= _CACHED_VARIANTS:
            self._variants[key] = variants
        for kept in list(self._derived.values()):
            if isinstance(kept.value, Growing):
                kept.value.note_written(key)

    async def id(self) -> str:
        await self.check()
        async with self._scanning:
            version = await self.version()
            if self._id is None or self._id.version != version:
                self._id = _Versioned(version, await self._read(self._compute_id))
            return self._id.value

    async def _compute_id(self) -> str:
        if self._recorder is None:
            return await asyncio.to_thread(self._scanner.id)
        # A read lock for the whole scan would stall recording, so note what changes during it.
        async with self._turn:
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
        if self._recorder is not None:
            return
        if self.sealed:
            raise InputError(
                f"{self.path} is sealed, and nothing writes to a sealed snapshot. "
                "To record on top of it, make a working copy with "
                "`ragsnap snapshot import FILE --name NEW`."
            )
        async with AsyncExitStack() as opened:
            opened.enter_context(WriteLock(self.path))
            await self.check()
            await self.version()
            self._recorder = await Recorder.open(
                self.path, self._turn, self._watch, self._before_write
            )
            self._watch.recording = True
            self._derived.clear()
            opened.push_async_callback(self._recorder.close)
            self._recording = opened.pop_all()

    async def stop_recording(self) -> None:
        self._recorder, self._just_written = None, {}
        await self._recording.aclose()
        self._watch.stop_recording()

    async def close(self) -> None:
        try:
            await self.stop_recording()
        finally:
            await self._reader.close()
        async with self._scanning:
            self._close_files()

    def _close_files(self) -> None:
        self._watch.close()
        self._scanner.close()
        self._file.close()
