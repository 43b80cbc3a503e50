"""Turns answers and errors into HTTP replies."""

import asyncio
import time
from collections.abc import AsyncIterator
from email.utils import formatdate
from functools import lru_cache

from aiohttp import HttpVersion11, web
from multidict import CIMultiDict

from ...traffic import limits
from ...traffic.coding import after_decoding
from ...traffic.content.search import json_answer
from ...traffic.messages import UPSTREAM_BASE, Headers, Response
from ..receipt import Outcome
from .call import Failure

OUTCOME_HEADER = "X-Ragsnap"
MATCH_HEADER = "X-Ragsnap-Match"


def _sendable(value: str) -> str:
    """aiohttp writes UTF-8, so other bytes go as the Latin-1 that they most likely were."""
    if value.isascii():
        return value
    raw = value.encode("utf-8", "surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


@lru_cache(maxsize=256)
def reply_headers(
    headers: Headers, outcome: Outcome, base: str, *, for_head: bool = False
) -> CIMultiDict[str]:
    """`base` is the path under which the client reaches the upstream."""
    prepared = CIMultiDict[str]()
    for name, value in after_decoding(headers):
        if name == "location" and value.startswith(UPSTREAM_BASE):
            # A relative address leads back through the proxy wherever that runs, but one that
            # starts with `//` would name a host.
            value = "/" + (base + value.removeprefix(UPSTREAM_BASE)).lstrip("/\\")
        if for_head or name != "content-length":
            prepared.add(name, _sendable(value))
    prepared[OUTCOME_HEADER] = outcome
    return prepared


@lru_cache(maxsize=256)
def _head(status: int, headers: Headers, outcome: Outcome, base: str, second: int) -> bytes | None:
    """Build a head up to the value of Content-Length, or None if it is out of the ordinary."""
    fields = reply_headers(headers, outcome, base).copy()
    fields.setdefault("Date", formatdate(second, usegmt=True))
    if (
        status != 200
        or "content-type" not in fields
        or not all(map(str.isprintable, fields.values()))
    ):
        return None
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 200 OK\r\n{head}Content-Length: ".encode()


class _Ready(web.StreamResponse):
    """A reply whose bytes are at hand, so that aiohttp need not build the same head again."""

    def __init__(self, message: bytes) -> None:
        super().__init__()
        self._message = message

    @property
    def keep_alive(self) -> bool:
        return True

    async def prepare(self, request: web.BaseRequest) -> None:
        await request.writer.write_eof(self._message)

    async def write_eof(self, data: bytes = b"") -> None:
        pass


def whole_reply(
    client: web.BaseRequest, answer: Response, outcome: Outcome, base: str
) -> web.StreamResponse:
    body, for_head = answer.body, client.method == "HEAD"
    is_small = len(body) <= limits.INLINE_BYTES
    if is_small and client.keep_alive and client.version == HttpVersion11 and not for_head:
        head = _head(answer.status, answer.headers, outcome, base, int(time.time()))
        if head is not None:
            return _Ready(b"%s%d\r\n\r\n%s" % (head, len(body), body))
    headers = reply_headers(answer.headers, outcome, base, for_head=for_head)
    if is_small:
        return web.Response(status=answer.status, headers=headers, body=body)
    reply = web.Response(status=answer.status, headers=headers, body=_slices(body))
    reply.headers["Content-Length"] = str(len(body))
    return reply


async def _slices(body: bytes) -> AsyncIterator[bytes]:
    """Written whole, a large body would be copied into the buffer of every slow client."""
    for start in range(0, len(body), limits.INLINE_BYTES):
        yield body[start : start + limits.INLINE_BYTES]


async def paced_reply(client: web.BaseRequest, answer: Response, base: str) -> web.StreamResponse:
    """Replay a stream with each chunk as late as it was when it was recorded."""
    began = time.monotonic()
    headers = reply_headers(answer.headers, "hit", base)
    reply = web.StreamResponse(status=answer.status, headers=headers)
    sent = 0
    try:
        await reply.prepare(client)
        for milliseconds, end in answer.chunks:
            due = began + min(milliseconds / 1000, limits.STREAM_SECONDS)
            await asyncio.sleep(due - time.monotonic())
            await reply.write(answer.body[sent:end])
            sent = max(sent, end)
        await reply.write_eof(answer.body[sent:])
    except ConnectionError:
        pass
    return reply


def json_reply(value: object, status: int = 200) -> web.Response:
    answer = json_answer(value, status)
    return web.Response(status=status, headers=answer.headers, body=answer.body)


def error_reply(failure: Failure, outcome: Outcome = "error") -> web.Response:
    """Refuse a request that belongs to no upstream."""
    answer = failure.answer()
    headers = reply_headers(answer.headers, outcome, "")
    return web.Response(status=answer.status, headers=headers, body=answer.body)


def cut_connection(client: web.BaseRequest) -> web.StreamResponse:
    """What was written still arrives; the end of the message never does."""
    if client.transport is not None:
        client.transport.close()
    return web.StreamResponse()
