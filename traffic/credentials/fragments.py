"""Finds a credential that a model has echoed a few characters at a time, across a stream."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from .values import DIGEST_START, Secrets

_TEXT_MEMBER = re.compile(rb'"(?P<name>\w++)":\s*+"(?P<text>(?:[^"\\]|\\.)*+)"')


def without_split_secrets(stream: bytes, secrets: Secrets) -> bytes:
    members: dict[bytes, list[re.Match[bytes]]] = defaultdict(list)
    for member in _TEXT_MEMBER.finditer(stream):
        members[member["name"]].append(member)
    pieces: list[bytes] = []
    done = 0
    for start, end, stand_in in sorted(
        c for each in members.values() for c in _cuts(each, secrets)
    ):
        pieces += stream[done:start], stand_in
        done = end
    return b"".join([*pieces, stream[done:]])


def _cuts(fragments: list[re.Match[bytes]], secrets: Secrets) -> Iterator[tuple[int, int, bytes]]:
    """Yield each part of a credential in the stream, and what is to stand in its place."""
    joined = b"".join([fragment["text"] for fragment in fragments])
    starts = [0, *accumulate(len(fragment["text"]) for fragment in fragments)]
    for start, end in secrets.spans(joined):
        whole = secrets.stand_in(joined[start:end])
        for number in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1)):
            low, high = max(start, starts[number]), min(end, starts[number + 1])
            part = whole if low == start else b""
            if whole.startswith(DIGEST_START) and low < high:
                hashed = whole.removeprefix(DIGEST_START)
                part = b"%s%dto%d_%s" % (DIGEST_START, low - start, high - start, hashed)
            offset = fragments[number].start("text") - starts[number]
            yield offset + low, offset + high, part
