"""Gives each request its key, and remembers the keys of recent ones."""

import asyncio

from aiohttp import web

from ...traffic import limits
from ...traffic.bodies import as_text
from ...traffic.messages import UPSTREAM_NAME, Request
from ...traffic.upstream import Asked, Service

_REMEMBERED_REQUESTS, _REMEMBERED_BYTES = 12_000, 2048

Question = tuple[Service, str, int, str, str, tuple[tuple[bytes, bytes], ...], bytes]
"""All that a key depends on: service, name asked for, repeat, method, target, the headers that matter, and body."""


def question(
    client: web.BaseRequest, service: Service, name: str, repeat: int, target: str, body: bytes
) -> Question:
    reads = service.matcher.reads
    headers = tuple([pair for pair in client.raw_headers if reads(pair[0])])
    return service, name, repeat, client.method, target, headers, body


class Identifier:
    """A request that comes again need not be parsed and hashed again."""

    def __init__(self) -> None:
        self._recent: dict[Question, Asked] = {}

    def recall(self, question: Question) -> Asked | None:
        return self._recent.get(question) if len(question[-1]) <= _REMEMBERED_BYTES else None

    async def identify(self, question: Question) -> Asked:
        service, name, repeat, method, target, raw_headers, body = question
        headers = tuple([(as_text(field).lower(), as_text(value)) for field, value in raw_headers])
        shown = name if not service.known and UPSTREAM_NAME.fullmatch(name) else service.name
        request = Request(shown, method, target, headers, body)
        size = len(body) + len(name) + len(target) + sum([len(value) + 100 for _, value in headers])
        if len(body) > limits.INLINE_BYTES or "content-encoding" in dict(headers):  # it may inflate
            return await asyncio.to_thread(service.identify, request, repeat)
        asked = service.identify(request, repeat)
        if size <= _REMEMBERED_BYTES:
            if len(self._recent) >= _REMEMBERED_REQUESTS:
                self._recent.clear()
            self._recent[question] = asked
        return asked
