"""Finds a recorded request that differs from a call only in "now" or in the order of lines."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache

from ...store.rows import Entry
from ...store.snapshot import Snapshot
from ...traffic.inexact.clock import Dated, Moment, doubt, in_time_order
from ...traffic.inexact.outline import Outline, Tolerance, outline
from ...traffic.inexact.undated import undated
from ...traffic.shortcuts import NO_OUTLINE, is_outlined, stored_outline
from ...traffic.upstream import Service
from ..receipt import Rule
from .call import Call
from .threads import off_loop_if_large

# By a request's key. A recorder looks for a match first, and then stores the same outline.
_recent: LRUCache[bytes, bytes] = LRUCache(1024)
_RECENT_LOCK = Lock()


class Match(NamedTuple):
    key: bytes
    rule: Rule


class _Asked(NamedTuple):
    outline: Outline
    stored_as: bytes | None  # in the file's own index


class _Candidate(NamedTuple):
    key: bytes
    dates: tuple[Dated, ...]
    provisional: bool
    recorded_at: int
    versions: tuple[str, ...]


def moment_of(entry: Entry) -> Moment:
    """Return when a recorded request was made, which is before its answer was stored."""
    return Moment.at(entry.recorded_at - (entry.milliseconds or 0) / 1000, entry.utc_offset)


class _Index:
    """The requests of one upstream, by their outlines. It reads all of them at once."""

    def __init__(self, snapshot: Snapshot, service: Service, tolerance: Tolerance) -> None:
        self._snapshot, self._service, self._leeway = snapshot, service, tolerance
        self._by_outline: dict[bytes, dict[bytes, _Candidate]] = defaultdict(dict)
        self._start()

    def _start(self) -> None:
        self._add(self._snapshot.requests(self._service.name))

    def _add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            view = self._service.matcher.view(entry.request)
            found = outline(view, self._leeway, moment_of(entry))
            if self._leeway.separators or found.mentions_now:
                self._by_outline[found.digest][entry.key] = _Candidate(
                    entry.key, found.dates, entry.provisional, entry.recorded_at, entry.versions
                )

    def _read(self, key: bytes) -> None:
        self._add(self._snapshot.requests(self._service.name, among=(key, key + b"\0")))

    def renew(self, key: bytes) -> None:
        self._read(key)

    def candidates(self, asked: _Asked) -> Iterable[_Candidate]:
        return self._by_outline.get(asked.outline.digest, {}).values()


class _LazyIndex(_Index):
    """Reads only the requests that the file names, and still judges each by its text."""

    def _start(self) -> None:
        self._known: set[bytes] = set()

    def renew(self, key: bytes) -> None:
        self._known.discard(key)

    def candidates(self, asked: _Asked) -> Iterable[_Candidate]:
        assert asked.stored_as is not None
        for key in self._snapshot.keys_by_outline(self._service.name, asked.stored_as):
            if key not in self._known:
                self._read(key)
                self._known.add(key)
        return super().candidates(asked)


class _Indexes:
    """Each index is built on first use, and then grows with what is recorded."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._indexes: dict[tuple[str, Tolerance, bool], _Index] = {}
        self._written: deque[bytes] = deque()
        self._has_all_outlines = cache(snapshot.has_all_outlines)

    def note_written(self, key: bytes) -> None:
        self._written.append(key)

    def fitting(self, call: Call, tolerance: Tolerance, asked: _Asked) -> dict[_Candidate, int]:
        """Return the requests that fit the call, each with the `doubt` about its dates."""
        while self._written:
            key = self._written.popleft()
            for index in self._indexes.values():
                index.renew(key)
        name = call.service.name
        is_lazy = asked.stored_as is not None and self._has_all_outlines(name)
        if (place := (name, tolerance, is_lazy)) not in self._indexes:
            kind = _LazyIndex if is_lazy else _Index
            self._indexes[place] = kind(self._snapshot, call.service, tolerance)
        candidates = self._indexes[place].candidates(asked)
        doubts = ((each, doubt(each.dates, asked.outline.dates)) for each in candidates)
        return {each: number for each, number in doubts if number is not None}


def stored_outline_of(call: Call, view: dict[str, Any] | None = None) -> bytes | None:
    """Return the outline under which the file keeps such a request, if it keeps one."""
    keyed, service = call.keyed, call.service
    if not is_outlined(keyed.request, service.stored):
        return None
    with _RECENT_LOCK:
        found = _recent.get(keyed.key)
    if found is None:
        found = stored_outline(undated(view or service.matcher.view(keyed.request)))
        with _RECENT_LOCK:
            _recent[keyed.key] = found
    return found


async def _fitting(call: Call, tolerance: Tolerance) -> dict[_Candidate, int]:
    request, snapshot = call.keyed.request, call.run.snapshot
    if snapshot is None:
        return {}

    def outlined() -> _Asked | None:
        view = call.service.matcher.view(request)
        stored_as = None if tolerance.separators else stored_outline_of(call, view)
        if stored_as == NO_OUTLINE or (stored_as and snapshot.surely_lacks_outline(stored_as)):
            return None
        found = outline(view, tolerance, Moment.at(time.time()))
        return _Asked(found, stored_as) if tolerance.separators or found.mentions_now else None

    if (asked := await off_loop_if_large(len(request.body), outlined)) is None:
        return {}
    return await snapshot.derived(_Indexes, lambda indexes: indexes.fitting(call, tolerance, asked))


async def clock_matches(call: Call) -> list[Match]:
    """Return the recorded requests that differ only in "now", with the best first.

    Equally good ones come by the time that they mention, which is the order in which a run asked.
    """
    if not call.service.tolerance(call.keyed.request).clock:
        return []
    fitting = await _fitting(call, Tolerance(clock=True))
    ranked = sorted(
        fitting,
        key=lambda each: (fitting[each], each.provisional, in_time_order(each.dates), each.key),
    )
    return [Match(each.key, "clock") for each in ranked]


async def lines_match(call: Call) -> Match | None:
    """Match only if no choice is left, since another order may have been another's purpose."""
    fitting = await with_same_lines(call)
    if (version := call.run.plan.version) is not None and any(each.versions for each in fitting):
        fitting = [each for each in fitting if version in each.versions]
    return Match(fitting[0].key, "lines") if len(fitting) == 1 else None


async def with_same_lines(call: Call) -> list[_Candidate]:
    tolerance = call.service.tolerance(call.keyed.request)
    return list(await _fitting(call, tolerance)) if tolerance.separators else []
