"""Turns answers and errors into HTTP replies."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from email.utils import formatdate
from functools import lru_cache
from typing import Any

from aiohttp import HttpVersion11, web
from multidict import CIMultiDict

from ...traffic import limits
from ...traffic.messages import UPSTREAM_BASE, Answer, Headers
from ..receipt import Outcome
from .call import Call, Failure

OUTCOME_HEADER = "X-Ragsnap"


def _sendable(value: str) -> str:
    """aiohttp writes headers as UTF-8, so other bytes go as the Latin-1 that they most likely were."""
    if value.isascii():
        return value
    raw = value.encode("utf-8", "surrogateescape")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


@lru_cache(maxsize=256)
def _prepared(headers: Headers, outcome: Outcome, base: str, head: bool) -> CIMultiDict[str]:
    prepared = CIMultiDict[str]()
    for name, value in headers:
        if name == "location" and value.startswith(UPSTREAM_BASE):
            # Relative, so that it leads back through the proxy wherever that runs. `//` would name a host.
            value = "/" + (base + value.removeprefix(UPSTREAM_BASE)).lstrip("/\\")
        if name != "content-encoding" and (head or name != "content-length"):
            prepared.add(name, _sendable(value))
    prepared[OUTCOME_HEADER] = outcome
    return prepared


def reply_headers(call: Call, headers: Headers) -> CIMultiDict[str]:
    return _prepared(headers, call.outcome, call.base, call.client.method == "HEAD")


@lru_cache(maxsize=256)
def _head(status: int, headers: Headers, outcome: Outcome, base: str, second: int) -> bytes | None:
    """Up to the value of Content-Length. None for any head that is out of the ordinary."""
    fields = _prepared(headers, outcome, base, False).copy()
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
    """A reply whose bytes are at hand. Building the same head again would be a fifth of the cost of a hit."""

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


def whole_reply(call: Call, answer: Answer) -> web.StreamResponse:
    client, body = call.client, answer.body
    ordinary = client.keep_alive and client.version == HttpVersion11 and client.method != "HEAD"
    if ordinary and len(body) <= limits.INLINE_BYTES:
        head = _head(answer.status, answer.headers, call.outcome, call.base, int(time.time()))
        if head is not None:
            return _Ready(b"%s%d\r\n\r\n%s" % (head, len(body), body))
    headers = reply_headers(call, answer.headers)
    if len(body) <= limits.INLINE_BYTES:
        return web.Response(status=answer.status, headers=headers, body=body)
    reply = web.Response(status=answer.status, headers=headers, body=_slices(body))
    reply.headers["Content-Length"] = str(len(body))
    return reply


async def _slices(body: bytes) -> AsyncIterator[bytes]:
    """Written whole, a large body would be copied into the buffer of every client that reads slowly."""
    for start in range(0, len(body), limits.INLINE_BYTES):
        yield body[start : start + limits.INLINE_BYTES]


async def paced_reply(call: Call, answer: Answer) -> web.StreamResponse:
    """A stream, with each chunk as late as it was when recorded."""
    began = time.monotonic()
    reply = web.StreamResponse(status=answer.status, headers=reply_headers(call, answer.headers))
    sent = 0
    try:
        await reply.prepare(call.client)
        for milliseconds, end in answer.chunks:
            await asyncio.sleep(
                began + min(milliseconds / 1000, limits.STREAM_SECONDS) - time.monotonic()
            )
            await reply.write(answer.body[sent:end])
            sent = max(sent, end)
        await reply.write_eof(answer.body[sent:])
    except ConnectionError:
        pass
    return reply


def _filled(template: Any, words: dict[str, str]) -> Any:
    if isinstance(template, dict):
        return {name: _filled(value, words) for name, value in template.items()}
    if isinstance(template, list):
        return [_filled(item, words) for item in template]
    return words.get(template, template)


def json_reply(
    value: object, status: int = 200, headers: dict[str, str] | None = None
) -> web.Response:
    # `backslashreplace` turns a lone surrogate into its JSON escape.
    body = json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace")
    return web.Response(status=status, body=body, content_type="application/json", headers=headers)


def error_reply(
    failure: Failure, template: Any = None, outcome: Outcome = "error", details: object = None
) -> web.Response:
    """In the shape of the service's own errors, so that its SDK shows the message."""
    words = {"{message}": f"ragsnap: {failure}", "{code}": f"ragsnap_{failure.code}"}
    body = _filled(template or {"error": "{message}", "code": "{code}"}, words)
    if details is not None and isinstance(body, dict):
        body["ragsnap"] = details
    headers = {OUTCOME_HEADER: outcome} | ({} if failure.retry else {"x-should-retry": "false"})
    return json_reply(body, failure.status, headers)


def cut_connection(client: web.BaseRequest) -> web.StreamResponse:
    """What was written still arrives; the end of the message never does."""
    if client.transport is not None:
        client.transport.close()
    return web.StreamResponse()
