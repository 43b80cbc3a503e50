"""Finds a recorded request that differs from a call only in "now" or in the order of lines."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable
from typing import NamedTuple

from ...store.rows import Entry
from ...store.snapshot import Snapshot
from ...traffic.inexact.clock import Dated, Moment, doubt, in_time_order
from ...traffic.inexact.outline import Outline, Tolerance, outline
from ...traffic.key import Matcher
from ..receipt import Rule
from .call import Call
from .threads import off_loop_if_large


class Match(NamedTuple):
    key: bytes
    rule: Rule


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
    """The requests of one upstream, by their outlines."""

    def __init__(self, matcher: Matcher, tolerance: Tolerance) -> None:
        self._matcher = matcher
        self._leeway = tolerance
        self.by_outline: dict[bytes, dict[bytes, _Candidate]] = defaultdict(dict)

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            found = outline(self._matcher.view(entry.request), self._leeway, moment_of(entry))
            if self._leeway.separators or found.mentions_now:
                self.by_outline[found.digest][entry.key] = _Candidate(
                    entry.key, found.dates, entry.provisional, entry.recorded_at, entry.versions
                )


class _Indexes:
    """Each index is built on first use, and then grows with what is recorded."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._indexes: dict[tuple[str, Tolerance], _Index] = {}
        self._written: deque[bytes] = deque()

    def note_written(self, key: bytes) -> None:
        self._written.append(key)

    def fitting(self, call: Call, tolerance: Tolerance, asked: Outline) -> dict[_Candidate, int]:
        """Return the requests that fit the call, each with the `doubt` about its dates."""
        while self._written:
            key = self._written.popleft()
            for (upstream, _), index in self._indexes.items():
                index.add(self._snapshot.requests(upstream, among=(key, key + b"\0")))
        name = call.service.name
        if (name, tolerance) not in self._indexes:
            index = _Index(call.service.matcher, tolerance)
            index.add(self._snapshot.requests(name))
            self._indexes[name, tolerance] = index
        candidates = self._indexes[name, tolerance].by_outline.get(asked.digest, {}).values()
        doubts = ((each, doubt(each.dates, asked.dates)) for each in candidates)
        return {each: number for each, number in doubts if number is not None}


async def _fitting(call: Call, tolerance: Tolerance) -> dict[_Candidate, int]:
    request, snapshot = call.keyed.request, call.run.snapshot
    if snapshot is None:
        return {}

    def outlined() -> Outline:
        return outline(call.service.matcher.view(request), tolerance, Moment.at(time.time()))

    asked = await off_loop_if_large(len(request.body), outlined)
    if not tolerance.separators and not asked.mentions_now:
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
