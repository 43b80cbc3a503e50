"""Chooses a base for each request that repeats another.

The last turn of a conversation holds nearly all of every earlier turn. So requests are taken from
the largest down, and each is either built on one that came before it, or stays whole and may become
a base itself. Only their content counts, so the same requests always get the same bases.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple
from zlib import crc32

from .bodies import PackedBody, packed_against, unpack

SMALLEST = 4096  # A smaller request has little to gain.

_MOST_TIMES_LARGER = 8  # than a body may its base be, since reading the body inflates both
_PASSAGE = re.compile(rb'[^"\n]{24,}')
_MOST_HOLDERS = 8
_MOST_PASSAGES = 500_000  # These take about 70 MB.


class _Spooled(NamedTuple):
    """A body, and where its data lies in the spool."""

    hash: bytes
    size: int
    offset: int
    length: int


@dataclass(eq=False, slots=True)
class _Base:
    body: _Spooled
    spent: int = 0  # the bytes of the bodies that were built on it lately


def _passages(content: bytes) -> set[int]:
    """Return a checksum for each line of text, or JSON string, that is not very short."""
    lines = content.replace(b"\\n", b"\n")
    return {crc32(passage[0]) for passage in _PASSAGE.finditer(lines)}


class _Index:
    """Knows which bases hold a passage."""

    def __init__(self) -> None:
        self._holders: dict[int, tuple[_Base, ...]] = {}

    def add(self, base: _Base, passages: set[int]) -> None:
        if len(self._holders) > _MOST_PASSAGES:
            self._holders.clear()
        for passage in passages:
            self._holders[passage] = (base, *self._holders.get(passage, ()))[:_MOST_HOLDERS]

    def closest(self, passages: set[int], size: int) -> _Base | None:
        """Return the base that holds the most passages, and of equals the smallest.

        What many bases hold, such as a system prompt, only decides between equals.
        """
        rare: Counter[_Base] = Counter()
        common: Counter[_Base] = Counter()
        for holders, times in Counter(self._holders.get(each, ()) for each in passages).items():
            tally = rare if len(holders) < _MOST_HOLDERS else common
            tally.update(dict.fromkeys(holders, times))
        return max(
            (base for base in rare | common if base.body.size <= _MOST_TIMES_LARGER * size),
            key=lambda base: (rare[base], common[base], -base.body.size, base.body.hash),
            default=None,
        )


class LargeRequests:
    """Keeps request bodies in a spool file until all are known, and then gives them their bases."""

    def __init__(self, spool: IO[bytes]) -> None:
        self._spool = spool
        self._bodies: dict[bytes, _Spooled] = {}

    def add(self, body: PackedBody) -> None:
        if body.hash not in self._bodies:
            offset = self._spool.seek(0, os.SEEK_END)
            self._spool.write(body.data)
            self._bodies[body.hash] = _Spooled(body.hash, body.size, offset, len(body.data))

    def rows(self) -> Iterator[PackedBody]:
        index = _Index()
        for spooled in sorted(self._bodies.values(), key=lambda each: (-each.size, each.hash)):
            whole = self._read(spooled)
            content = unpack(*whole)
            passages = _passages(content)
            base = index.closest(passages, whole.size)
            if base and (data := self._built_on(base, content, len(whole.data))):
                yield whole._replace(data=data)
            else:
                index.add(_Base(spooled), passages)
                yield whole

    def _built_on(self, base: _Base, content: bytes, whole_length: int) -> bytes | None:
        """Return the body's data on this base, or None if it had better become a base itself.

        A conversation that branches, or drops its oldest turns, moves away from its base. Once the
        differences have cost as much as a whole body, a nearer base is worth its price.
        """
        data = packed_against(content, base.body.hash, unpack(*self._read(base.body)))
        if len(data) > whole_length / 2:
            return None
        base.spent += len(data)
        if base.spent > whole_length:
            base.spent = 0
            return None
        return data

    def _read(self, spooled: _Spooled) -> PackedBody:
        self._spool.seek(spooled.offset)
        return PackedBody(spooled.hash, spooled.size, self._spool.read(spooled.length))
