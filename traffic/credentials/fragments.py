"""Finds a credential that a model has echoed a few characters at a time, across a stream."""

import re
from collections import defaultdict

from .values import Secrets

_TEXT_MEMBER = re.compile(rb'"(?P<name>\w+)":\s*"(?P<text>(?:[^"\\]|\\.)*+)"')


def without_split_secrets(stream: bytes, secrets: Secrets) -> bytes:
    """Put the placeholder into the first fragment of each credential, and empty the others."""
    members: dict[bytes, list[re.Match[bytes]]] = defaultdict(list)
    for member in _TEXT_MEMBER.finditer(stream):
        members[member["name"]].append(member)
    cuts: list[tuple[int, int, bytes]] = []
    for fragments in members.values():
        joined = b"".join([fragment["text"] for fragment in fragments])
        for start, end, replacement in secrets.places(joined):
            offset = 0
            for fragment in fragments:
                low, high = max(start - offset, 0), min(end - offset, len(fragment["text"]))
                if low < high:
                    at = fragment.start("text")
                    cuts.append((at + low, at + high, replacement))
                    replacement = b""
                offset += len(fragment["text"])
    pieces, done = [], 0
    for start, end, replacement in sorted(cuts):
        pieces += [stream[done:start], replacement]
        done = max(done, end)
    return b"".join([*pieces, stream[done:]])
