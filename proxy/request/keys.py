"""Gives each request its key, and remembers the keys of recent ones."""

import asyncio
from typing import NamedTuple

from ...traffic import limits
from ...traffic.bodies import as_text
from ...traffic.messages import UPSTREAM_NAME, Request, header
from ...traffic.upstream import Asked, Service

_REMEMBERED_REQUESTS = 12_000
_REMEMBERED_BYTES = 2048
_HEADER_BYTES = 100  # what Python spends on a header beside its value


class Question(NamedTuple):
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

    def size(self) -> int:
        headers = sum([len(value) + _HEADER_BYTES for _, value in self.headers])
        return len(self.name) + len(self.target) + headers + len(self.body)


class Keys:
    """A small request that comes again need not be parsed and hashed again."""

    def __init__(self) -> None:
        self._recent: dict[Question, Asked] = {}

    def recall(self, question: Question) -> Asked | None:
        return self._recent.get(question) if len(question.body) <= _REMEMBERED_BYTES else None

    async def identify(self, question: Question) -> Asked:
        request = question.request()
        may_inflate = header(request.headers, "content-encoding")
        if len(request.body) > limits.INLINE_BYTES or may_inflate:
            return await asyncio.to_thread(question.service.identify, request, question.repeat)
        asked = question.service.identify(request, question.repeat)
        if question.size() <= _REMEMBERED_BYTES:
            if len(self._recent) >= _REMEMBERED_REQUESTS:
                self._recent.clear()
            self._recent[question] = asked
        return asked
