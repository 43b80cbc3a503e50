"""Passes a stream on piece by piece, and keeps a copy with the time of each piece."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable
from dataclasses import replace

from aiohttp import web

from ...traffic import limits
from ...traffic.messages import Response
from ...traffic.protocols.stream_end import EndWatch
from ...traffic.upstream import Service
from .call import CutOff, Failure
from .upstream import too_slow

_CLOSE_SECONDS = 0.25  # the upstream has this long to close after its end marker
_HOLD_SECONDS = 1.0  # what may be an end marker is kept from the client for this long
_GRACE_SECONDS = 10.0  # a stream is read this long after its client has left
_STALL_SECONDS = 60.0  # a client that reads nothing for this long has left
_CHUNK_MILLISECONDS = 5  # chunks closer together than this are stored as one


class Stream:
    def __init__(
        self, client: web.BaseRequest, reply: web.StreamResponse, service: Service, began: float
    ) -> None:
        self._client, self._reply, self._service, self._began = client, reply, service, began
        self._body = bytearray()
        self._chunks: list[tuple[int, int]] = []
        self._sent = 0
        self._deadline = began + limits.STREAM_SECONDS
        self._client_left = False
        self._held_since: float | None = None
        self.answer: Response | None = None  # set once the upstream has sent all of it

    async def relay(self, head: Response, pieces: AsyncIterator[bytes]) -> Response:
        """Return the whole answer. The client lacks its end until `finish` is called."""
        await self._to_client(self._reply.prepare(self._client))
        watch = EndWatch(head.headers, self._service.upstream.stream_end)
        try:
            while (piece := await self._next(pieces, watch)) is not None:
                self._add(piece)
                had_ended = watch.ended
                watch.feed(piece)
                if watch.ended and not had_ended:
                    self._held_since = None  # the time to close starts here
        except Failure as failure:
            if not watch.ended:
                raise CutOff(str(failure)) from None  # too late for a status
        self.answer = replace(head, body=bytes(self._body), chunks=tuple(self._chunks))
        return self.answer

    async def finish(self) -> web.StreamResponse:
        await self._flush()
        return self._reply

    def _add(self, piece: bytes) -> None:
        self._body += piece
        now = round((time.monotonic() - self._began) * 1000)
        if self._chunks and now - self._chunks[-1][0] < _CHUNK_MILLISECONDS:
            now, _ = self._chunks.pop()
        self._chunks.append((now, len(self._body)))

    async def _next(self, pieces: AsyncIterator[bytes], watch: EndWatch) -> bytes | None:
        """Return the next piece, or None once the answer has ended."""
        coming = asyncio.ensure_future(anext(pieces, None))
        try:
            # To an SDK the end marker is the end, so it waits until the answer is stored.
            if watch.ended:
                # Most upstreams close at once, and then their connection can be used again.
                return coming.result() if await self._hold(coming, _CLOSE_SECONDS) else None
            is_held = watch.in_doubt or self._held_since is not None
            if is_held and await self._hold(coming, _HOLD_SECONDS):
                return coming.result()
            self._held_since = None
            await self._flush()
            return await self._in_time(coming)
        finally:
            coming.cancel()

    async def _hold(self, coming: asyncio.Future[bytes | None], seconds: float) -> bool:
        """Send nothing, and say whether more came within `seconds` of when the holding began."""
        if self._held_since is None:
            self._held_since = time.monotonic()
        left = self._held_since + seconds - time.monotonic()
        if left > 0:
            await asyncio.wait([coming], timeout=left)
        return coming.done()

    async def _in_time(self, coming: asyncio.Future[bytes | None]) -> bytes | None:
        name, upstream = self._service.name, self._service.upstream
        silence_ends = time.monotonic() + upstream.timeout
        while (left := min(self._deadline, silence_ends) - time.monotonic()) > 0:
            await asyncio.wait([coming], timeout=min(1.0, left))
            if coming.done():
                return coming.result()
            if self._client.transport is None:
                self._leave()
        if silence_ends < self._deadline:
            raise too_slow(name, upstream)
        when = f"in {limits.STREAM_SECONDS:g} s, the limit"
        if self._client_left:
            when = "after its client left"
        raise CutOff(f"the stream of '{name}' did not end {when}. It was not recorded.")

    async def _flush(self) -> None:
        unsent = bytes(self._body[self._sent :])
        self._sent = len(self._body)
        if unsent and not self._client_left:
            await self._to_client(self._reply.write(unsent))

    async def _to_client(self, sending: Awaitable[object]) -> None:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                await sending
        except (ConnectionError, TimeoutError):
            self._leave()

    def _leave(self) -> None:
        """The answer is paid for, so it is still read and stored after the client has left."""
        self._client_left = True
        self._deadline = min(self._deadline, time.monotonic() + _GRACE_SECONDS)
        if self._client.transport is not None:
            self._client.transport.abort()
