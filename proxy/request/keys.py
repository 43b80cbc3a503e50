"""Gives each request its key, and remembers the keys of recent ones."""

import asyncio
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from ...store.served.snapshot import ServedSnapshot
from ...traffic.bodies import as_text
from ...traffic.messages import UPSTREAM_NAME, Request
from ...traffic.shortcuts import SMALL_BYTES, Head
from ...traffic.upstream import LookupKeys, Service
from .threads import off_loop_if_large

_REMEMBERED_REQUESTS = 12_000
_REMEMBERED_BYTES = SMALL_BYTES
_HEADER_BYTES = 100  # what Python spends on a header beside its value


class KeyInput(NamedTuple):
    """All that a request's key depends on."""

    service: Service
    name: str  # of the upstream, as the client spelt it
    repeat: int
    method: str
    target: str
    headers: tuple[tuple[bytes, bytes], ...]  # only those that the matcher reads
    body: bytes

    def request(self) -> Request:
        headers = tuple([(as_text(name).lower(), as_text(value)) for name, value in self.headers])
        mistyped = not self.service.known and UPSTREAM_NAME.fullmatch(self.name)
        upstream = self.name if mistyped else self.service.name
        return Request(upstream, self.method, self.target, headers, self.body)

    def identify(self) -> LookupKeys:
        return self.service.identify(self.request(), self.repeat)

    def size(self) -> int:
        headers = sum([len(value) + _HEADER_BYTES for _, value in self.headers])
        return len(self.name) + len(self.target) + headers + len(self.body)


class Keys:
    """A request that comes again, or that the snapshot holds, need not be parsed again.

    A small body is remembered as it is, and a larger one by its hash.
    """

    def __init__(self) -> None:
        self._recent: dict[Hashable, LookupKeys] = {}

    def recall(self, question: KeyInput) -> LookupKeys | None:
        return self._recent.get(question) if len(question.body) <= _REMEMBERED_BYTES else None

    async def identify(self, question: KeyInput, snapshot: ServedSnapshot | None) -> LookupKeys:
        body = question.body
        if any(name.lower() == b"content-encoding" for name, _ in question.headers):
            return await asyncio.to_thread(question.identify)  # It may inflate to any size.
        if len(body) <= _REMEMBERED_BYTES:
            asked = question.identify()
            self._remember(question, question.size(), asked)
            return asked

        head = question._replace(body=b"")
        digest = await off_loop_if_large(len(body), lambda: sha256(body).digest())
        # What one file has said of a request must not reach another.
        place = head, digest, snapshot and snapshot.fingerprints
        if known := self._recent.get(place):
            return _with_body(known, body)
        stored = await _by_bytes(head, body, digest, snapshot)
        asked = stored or await off_loop_if_large(len(body), question.identify)
        if asked.identity.sent is None and asked.identity.request.body == body:
            self._remember(place, head.size(), _with_body(asked, b""))
        return asked

    def _remember(self, place: Hashable, size: int, asked: LookupKeys) -> None:
        if size <= _REMEMBERED_BYTES:
            if len(self._recent) >= _REMEMBERED_REQUESTS:
                self._recent.clear()
            self._recent[place] = asked


@lru_cache(maxsize=64)
def _head(bodiless: KeyInput, _known: tuple[str, ...]) -> Head | None:
    """It holds only until an answer issues a token, which adds to the `_known` secrets."""
    return Head.of(bodiless.service, bodiless.request(), bodiless.repeat)


async def _by_bytes(
    bodiless: KeyInput, body: bytes, digest: bytes, snapshot: ServedSnapshot | None
) -> LookupKeys | None:
    """A body that the file holds byte for byte has been screened and keyed already."""
    if snapshot is None or snapshot.fingerprints is None:
        return None
    head = _head(bodiless, bodiless.service.suspects.values)
    if head is None or (key := snapshot.key_by_fingerprint(head.fingerprint(digest))) is None:
        return None
    return await off_loop_if_large(len(body), lambda: head.identify(body, key))


def _with_body(asked: LookupKeys, body: bytes) -> LookupKeys:
    request = replace(asked.identity.request, body=body)
    return LookupKeys(replace(asked.identity, request=request), asked.keys)
