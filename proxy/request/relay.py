"""Forwards a request, and makes sure that its answer is on disk before the client has all of it."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

import aiohttp
from aiohttp import web

from ...traffic import limits
from ...traffic.coding import BadCoding, Decoder
from ...traffic.errors import RagsnapError
from ...traffic.messages import Answer, Headers, gist, media_type
from ...traffic.quality import Quality, documents, is_event_stream, is_outage, quality
from .call import Call, CutOff, Failure, arrived_whole
from .replies import OUTCOME_HEADER, reply_headers, whole_reply
from .upstream import UpstreamClient, answer_headers, too_slow

Keep = Callable[[Answer, bool], Awaitable[bool]]
"""Stores an answer (and whether it is provisional), and says whether it was kept."""

_HOLD_SECONDS = 1.0  # an end marker waits this long for the upstream to close
_GRACE_SECONDS = 10.0  # a stream is read this long after its client has left
_STALL_SECONDS = 60.0  # a client that reads nothing for this long has left
_CHUNK_MILLISECONDS = 5  # chunks closer together than this are stored as one


async def relay(call: Call, upstreams: UpstreamClient, keep: Keep | None) -> web.StreamResponse:
    began, request = time.monotonic(), call.as_sent()
    response = await upstreams.ask(request)
    label = response.headers.get(OUTCOME_HEADER)
    unreal = label in ("approximate", "miss")
    try:
        status, headers = (
            response.status,
            answer_headers(response, request, call.service.upstream.url or ""),
        )
        if not unreal and _streams(response, headers):
            call.outcome = "recorded" if keep else "live"
            return await _Stream(call, Answer(status, headers), keep, began).relay(
                _pieces(call, response, headers)
            )
        answer = Answer(status, headers, await _whole_body(call, response, headers))
    finally:
        response.release()
    if unreal:
        return _passed_on(call, answer, missed=label == "miss")
    if (
        answer.body
        and _unframed(response)
        and media_type(headers) == "application/json"
        and not documents(answer)
    ):
        raise CutOff(
            f"the answer of '{call.service.name}' broke off inside its JSON. It was not recorded."
        )
    await _conclude(call, answer, keep)
    return whole_reply(call, answer)


def _passed_on(call: Call, answer: Answer, *, missed: bool) -> web.StreamResponse:
    """The upstream is another ragsnap. Stored, its guess or its miss would pass as a real answer."""
    call.outcome = "miss" if missed else "approximate"
    if missed:
        call.trouble(
            "miss",
            f"miss: '{call.service.name}' is a ragsnap proxy that cannot replay {call.describe()}.",
        )
    return whole_reply(call, answer)


def _unframed(response: aiohttp.ClientResponse) -> bool:
    """Only the closing of the connection ends such a body, so HTTP cannot tell a whole one from a part."""
    return response.content_length is None and "transfer-encoding" not in response.headers


def _streams(response: aiohttp.ClientResponse, headers: Headers) -> bool:
    if response.status >= 300 or response.status == 204 or response.method == "HEAD":
        return False
    plain = media_type(headers) in ("", "text/plain", "application/octet-stream")
    return is_event_stream(headers) or (plain and response.content_length is None)


def _too_large(call: Call) -> str:
    return f"the answer of '{call.service.name}' is larger than {limits.body_limit()}. It was not recorded."


async def _pieces(
    call: Call, response: aiohttp.ClientResponse, headers: Headers
) -> AsyncIterator[bytes]:
    """The decoded body, as it arrives."""
    name = call.service.name
    if response.method != "HEAD" and (response.content_length or 0) > limits.BODY_BYTES:
        raise Failure(502, "too_large", _too_large(call))
    size = 0
    try:
        decoder = Decoder(headers)
        async for data in response.content.iter_any():
            for piece in decoder.feed(data):
                size += len(piece)
                if size > limits.BODY_BYTES:
                    raise Failure(502, "too_large", _too_large(call))
                yield piece
        broken = not decoder.finished
    except BadCoding as error:
        raise Failure(
            502, "bad_coding", f"the answer of '{name}' cannot be read: {error}."
        ) from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        broken = True
    if broken:
        raise CutOff(f"the answer of '{name}' broke off after {size:,} bytes. It was not recorded.")


async def _whole_body(call: Call, response: aiohttp.ClientResponse, headers: Headers) -> bytes:
    if (
        "content-encoding" not in response.headers
        and (body := arrived_whole(response.content)) is not None
    ):
        return body
    try:
        async with asyncio.timeout(call.service.upstream.timeout):
            return b"".join([piece async for piece in _pieces(call, response, headers)])
    except TimeoutError:
        raise too_slow(call.service.name, call.service.upstream) from None


async def _conclude(call: Call, answer: Answer, keep: Keep | None) -> None:
    """Judge a complete answer, store it, and set the call's outcome."""
    rules = call.service.upstream
    large = len(answer.body) > limits.INLINE_BYTES
    judged = await asyncio.to_thread(quality, answer, rules) if large else quality(answer, rules)
    if judged is Quality.REFUSED:
        call.outcome = "error"
        said = (
            gist(call.identity.secrets.scrub(answer.body[:4096]), 200)
            if answer.status != 401
            else ""
        )
        call.trouble(
            "refused",
            f"'{call.service.name}' refused the caller with {answer.status}. {said}".strip(),
        )
        return
    try:
        kept = keep is not None and await keep(answer, judged is Quality.PROVISIONAL)
    except RagsnapError as error:
        message = f"'{call.service.name}' answered, but the answer was not recorded. {error}"
        raise Failure(507, "not_stored", message) from None
    call.outcome = "recorded" if kept else "live"
    if judged is Quality.PROVISIONAL:
        note_failure(call, answer)


def note_failure(call: Call, answer: Answer) -> None:
    if is_outage(call.identity.request, answer, call.service.upstream):
        call.trouble(
            "outage", f"'{call.service.name}' failed with {answer.status} on {call.describe()}."
        )


class _Stream:
    """Relays each piece as it arrives, and keeps a copy with the times."""

    def __init__(self, call: Call, head: Answer, keep: Keep | None, began: float) -> None:
        self._call, self._head, self._keep, self._began = call, head, keep, began
        self._reply = web.StreamResponse(
            status=head.status, headers=reply_headers(call, head.headers)
        )
        self._markers = (
            [marker.encode() for marker in call.service.upstream.stream_end] if keep else []
        )
        self._body = bytearray()
        self._chunks: list[tuple[int, int]] = []
        self._sent = 0
        self._deadline = began + limits.STREAM_SECONDS
        self._client_left = False

    async def relay(self, pieces: AsyncIterator[bytes]) -> web.StreamResponse:
        await self._to_client(self._reply.prepare(self._call.client))
        try:
            while (piece := await self._next(pieces)) is not None:
                self._add(piece)
            answer = replace(self._head, body=bytes(self._body), chunks=tuple(self._chunks))
            await _conclude(self._call, answer, self._keep)
        except Failure as failure:
            raise CutOff(str(failure)) from None  # too late for a status
        await self._flush()
        return self._reply

    def _add(self, piece: bytes) -> None:
        self._body += piece
        now = round((time.monotonic() - self._began) * 1000)
        if self._chunks and now - self._chunks[-1][0] < _CHUNK_MILLISECONDS:
            now = self._chunks.pop()[0]
        self._chunks.append((now, len(self._body)))

    async def _next(self, pieces: AsyncIterator[bytes]) -> bytes | None:
        coming = asyncio.ensure_future(anext(pieces, None))
        try:
            # To an SDK the end marker is the end, so it waits until the answer is stored.
            if any(self._body.find(m, max(0, self._sent - len(m) + 1)) >= 0 for m in self._markers):
                await asyncio.wait([coming], timeout=_HOLD_SECONDS)
                if coming.done():
                    return coming.result()
            await self._flush()
            return await self._in_time(coming)
        finally:
            coming.cancel()

    async def _in_time(self, coming: asyncio.Future[bytes | None]) -> bytes | None:
        service = self._call.service
        silence_ends = time.monotonic() + service.upstream.timeout
        while (now := time.monotonic()) < min(self._deadline, silence_ends):
            await asyncio.wait([coming], timeout=min(1.0, self._deadline - now, silence_ends - now))
            if coming.done():
                return coming.result()
            if self._call.client.transport is None:
                self._leave()
        if now < self._deadline:
            raise too_slow(service.name, service.upstream)
        cap = (
            "after its client left"
            if self._client_left
            else f"in {limits.STREAM_SECONDS:g} s, the limit"
        )
        raise CutOff(f"the stream of '{service.name}' did not end {cap}. It was not recorded.")

    async def _flush(self) -> None:
        if self._sent < len(self._body):
            unsent, self._sent = bytes(self._body[self._sent :]), len(self._body)
            if not self._client_left:
                await self._to_client(self._reply.write(unsent))

    async def _to_client(self, sending: Awaitable[object]) -> None:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await sending
        except (ConnectionError, TimeoutError):
            self._leave()

    def _leave(self) -> None:
        """The answer is paid for, so it is still read and stored."""
        self._client_left = True
        self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)
        if self._call.client.transport is not None:
            self._call.client.transport.abort()
