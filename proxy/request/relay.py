"""Fetches an answer for one client, who has all of it only once the answer is on disk."""

import asyncio
import time
from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from ...traffic import limits
from ...traffic.coding import BadCoding, Decoder, with_decoded_range
from ...traffic.messages import Headers, Request, Response, media_type
from ...traffic.quality import documents, is_event_stream
from ...traffic.upstream import Service
from ..receipt import Outcome
from .call import CutOff, Failure
from .replies import OUTCOME_HEADER, reply_headers
from .source import Fetched
from .streams import Stream
from .upstream import UpstreamClient, answer_headers, too_slow


class Relay:
    """The `Client` and `Source` of one call. It passes a stream on at once, all but its end."""

    __slots__ = ("_base", "_body", "_client", "_service", "_target", "_upstreams", "stream")

    def __init__(
        self,
        upstreams: UpstreamClient,
        service: Service,
        client: web.BaseRequest,
        base: str,
        target: str,
        body: bytes,
    ) -> None:
        """`base` is the path under which the client reaches the upstream."""
        self._upstreams, self._service, self._client = upstreams, service, client
        self._base, self._target, self._body = base, target, body
        self.stream: Stream | None = None  # set once the reply has begun

    def header(self, name: str) -> str:
        return ", ".join(self._client.headers.getall(name, ()))

    @property
    def connection(self) -> object:
        return self._client.protocol

    @property
    def gave_up(self) -> bool:
        transport = self._client.transport
        return self.stream is None and (transport is None or transport.is_closing())

    async def fetch(self, *, recording: bool) -> Fetched:
        began, request = time.monotonic(), self.sent
        response = await self._upstreams.ask(request)
        try:
            label = response.headers.get(OUTCOME_HEADER)
            headers = answer_headers(response, request, self._service.upstream.url or "")
            if label in ("approximate", "miss") or not _is_stream(response, headers):
                return Fetched(await whole_answer(self._service, response, headers), label)
            outcome: Outcome = "recorded" if recording else "live"
            reply = web.StreamResponse(
                status=response.status, headers=reply_headers(headers, outcome, self._base)
            )
            self.stream = Stream(self._client, reply, self._service, began)
            head = Response(response.status, headers)
            pieces = answer_pieces(self._service, response, headers)
            return Fetched(await self.stream.relay(head, pieces))
        finally:
            response.release()

    @property
    def sent(self) -> Request:
        """The request with its credentials. It may go upstream, and nowhere else."""
        headers = tuple([(name.lower(), value) for name, value in self._client.headers.items()])
        return Request(self._service.name, self._client.method, self._target, headers, self._body)

    def for_request(self, request: Request) -> "InternalRequest":
        """Return a source that fetches another request, and streams nothing to the client."""
        return InternalRequest(self._upstreams, self._service, request)


class InternalRequest:
    """The `Source` of a request that the proxy makes up. Its answer is fetched whole."""

    def __init__(self, upstreams: UpstreamClient, service: Service, sent: Request) -> None:
        self._upstreams, self._service = upstreams, service
        self.sent = sent

    async def fetch(self, *, recording: bool) -> Fetched:
        response = await self._upstreams.ask(self.sent)
        try:
            headers = answer_headers(response, self.sent, self._service.upstream.url or "")
            answer = await whole_answer(self._service, response, headers)
            return Fetched(answer, response.headers.get(OUTCOME_HEADER))
        finally:
            response.release()

    def for_request(self, request: Request) -> "InternalRequest":
        return InternalRequest(self._upstreams, self._service, request)


async def whole_answer(
    service: Service, response: aiohttp.ClientResponse, headers: Headers
) -> Response:
    name, upstream = service.name, service.upstream
    body = None if "content-encoding" in response.headers else arrived_whole(response.content)
    if body is None:
        try:
            async with asyncio.timeout(upstream.timeout):
                body = b"".join(
                    [piece async for piece in answer_pieces(service, response, headers)]
                )
        except TimeoutError:
            raise too_slow(name, upstream) from None
    answer = Response(response.status, with_decoded_range(headers, len(body)), body)
    is_json = media_type(headers) == "application/json"
    if (
        body
        and is_json
        and response.status != 206
        and _is_unframed(response)
        and not documents(answer)
    ):
        raise CutOff(f"the answer of '{name}' broke off inside its JSON. It was not recorded.")
    return answer


async def answer_pieces(
    service: Service, response: aiohttp.ClientResponse, headers: Headers
) -> AsyncIterator[bytes]:
    """Yield the decoded body as it arrives."""
    subject = f"the answer of '{service.name}'"
    too_large = f"{subject} is larger than {limits.body_limit()}. It was not recorded."
    if response.method != "HEAD" and (response.content_length or 0) > limits.BODY_BYTES:
        raise Failure(502, "too_large", too_large)
    size = 0
    try:
        decoder = Decoder(headers)
        async for data in response.content.iter_any():
            for piece in decoder.feed(data):
                size += len(piece)
                if size > limits.BODY_BYTES:
                    raise Failure(502, "too_large", too_large)
                yield piece
        broken = not decoder.finished
    except BadCoding as error:
        raise Failure(502, "bad_coding", f"{subject} cannot be read: {error}.") from None
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError):
        broken = True
    if broken:
        raise CutOff(f"{subject} broke off after {size:,} bytes. It was not recorded.")


def arrived_whole(content: aiohttp.StreamReader) -> bytes | None:
    """Return a body that came with its head, as most do. It needs no waiting and no limit."""
    is_small = content.total_bytes <= limits.INLINE_BYTES
    if content.is_eof() and is_small and content.exception() is None:
        return content.read_nowait()
    return None


def _is_unframed(response: aiohttp.ClientResponse) -> bool:
    """Only the closing connection ends such a body, so HTTP cannot tell a whole one from a part."""
    return response.content_length is None and "transfer-encoding" not in response.headers


def _is_stream(response: aiohttp.ClientResponse, headers: Headers) -> bool:
    if response.status >= 300 or response.status in (204, 206) or response.method == "HEAD":
        return False
    is_plain = media_type(headers) in ("", "text/plain", "application/octet-stream")
    return is_event_stream(headers) or (is_plain and response.content_length is None)
