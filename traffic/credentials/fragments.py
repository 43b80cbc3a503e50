"""Finds a credential that a model has echoed a few characters at a time, across a stream."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from .values import DIGEST_START, Secrets

_TEXT_MEMBER = re.compile(rb'"(?P<name>\w++)":\s*+"(?P<text>(?:[^"\\]|\\.)*+)"')


def without_split_secrets(texts: list[bytes], secrets: Secrets) -> list[bytes]:
    """Hide them in a stream's texts: the whole stream, or the payload of each of its frames."""
    members: dict[bytes, list[tuple[int, re.Match[bytes]]]] = defaultdict(list)
    for number, text in enumerate(texts):
        for member in _TEXT_MEMBER.finditer(text):
            members[member["name"]].append((number, member))
    pieces: list[list[bytes]] = [[] for _ in texts]
    done = [0] * len(texts)
    for number, start, end, stand_in in sorted(
        c for each in members.values() for c in _cuts(each, secrets)
    ):
        pieces[number] += texts[number][done[number] : start], stand_in
        done[number] = end
    return [b"".join([*pieces[number], text[done[number] :]]) for number, text in enumerate(texts)]


def _cuts(
    members: list[tuple[int, re.Match[bytes]]], secrets: Secrets
) -> Iterator[tuple[int, int, int, bytes]]:
    """Yield the text and place of each part of a credential, and what is to stand there."""
    fragments = [fragment for _, fragment in members]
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
            yield members[number][0], offset + low, offset + high, part
