"""Finds the stretches in which two texts differ, in time that grows only with their length.

`difflib` takes quadratic time, and a prompt may have megabytes. Here the texts are read side by
side, and after each difference the nearest place is sought from which they agree again. What lies
between two stretches is always equal, so a poor choice of place can hide nothing.
"""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

AGREEMENT = 24  # Fewer equal characters than this do not end a stretch.
_PROBES = 128


class Stretch(NamedTuple):
    old: slice
    new: slice


def stretches(old: str, new: str) -> Iterator[Stretch]:
    head, tail = shared_ends(old, new)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    i = j = head
    while i < len(old) or j < len(new):
        old_end, new_end = _next_agreement(old, i, new, j)
        back = _shared_start(old[i:old_end][::-1], new[j:new_end][::-1])
        yield Stretch(slice(i, old_end - back), slice(j, new_end - back))
        equal = _shared_from(old, old_end, new, new_end)
        i, j = old_end + equal, new_end + equal


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """Return the lengths of the start and of the end that two texts share."""
    head = _shared_from(old, 0, new, 0)
    return head, _shared_from(old[head:][::-1], 0, new[head:][::-1], 0)


def _next_agreement(old: str, i: int, new: str, j: int) -> tuple[int, int]:
    """Look ever farther ahead, with a bounded number of probes each time."""
    reach = 8
    while True:
        places = []
        last = min(i + reach, len(old) - AGREEMENT)
        for probe in range(i, last + 1, max(1, (last - i) // _PROBES)):
            found = new.find(old[probe : probe + AGREEMENT], j, j + reach + AGREEMENT)
            if found >= 0:
                places.append((probe, found))
        if places:
            return min(places, key=sum)
        if reach >= max(len(old) - i, len(new) - j):
            return len(old), len(new)
        reach *= 4


def _shared_from(old: str, i: int, new: str, j: int) -> int:
    """Measure an equal run without copying much more than it."""
    size = 64
    while i + size < len(old) and old[i : i + size] == new[j : j + size]:
        size *= 2
    return _shared_start(old[i : i + size], new[j : j + size])


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
