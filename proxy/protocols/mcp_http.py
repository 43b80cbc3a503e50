"""Asks MCP servers over Streamable HTTP, in a session of the proxy's own where one is needed."""

import asyncio
import base64
import itertools
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

import aiohttp

from ...traffic.causes import cause
from ...traffic.messages import UPSTREAM_BASE, Headers, Request, Response, header, media_type
from ...traffic.protocols import jsonrpc, mcp, sse
from ...traffic.protocols.mcp import Query
from ...traffic.quality import Quality, quality
from ...traffic.text import shorten
from ...traffic.upstream import Service
from ..request.call import CutOff, Failure
from ..request.relay import answer_pieces, whole_answer
from ..request.replies import OUTCOME_HEADER
from ..request.source import Fetched
from ..request.upstream import UpstreamClient, answer_headers, too_slow

_MAX_SESSIONS = 1000  # Beyond this, the oldest is left to expire.
_FAREWELL_SECONDS = 2
_RESUME_MILLISECONDS = 1000
_NO_SUCH_ADDRESS = (404, 405, 410, 501)  # A plain file server answers a POST with 501.
_FORMATS = {"accept": f"application/json, {sse.MEDIA_TYPE}", "content-type": "application/json"}
_OF_THE_CLIENT = (mcp.SESSION_HEADER, mcp.VERSION_HEADER, "content-encoding", "last-event-id")


class HttpServers:
    """Each client has a session to itself, so that none sees the state that another left."""

    def __init__(self, upstreams: UpstreamClient) -> None:
        self._upstreams = upstreams
        self._sessions: dict[Hashable, _Session] = {}

    async def ask(self, service: Service, sent: Request, query: Query) -> Fetched:
        if version := query.stateless_version:
            request = _with_headers(_bare(sent), _mirrored(sent, query, version))
            return await _Exchange(self._upstreams, service, request).ask(query)
        owner = _owner(sent) or _by_credentials(service, sent)
        if owner not in self._sessions:
            if len(self._sessions) >= _MAX_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[owner] = _Session(self._upstreams, service)
        return await self._sessions[owner].ask(sent, query)

    async def end(self, sent: Request) -> None:
        if session := self._sessions.pop(_owner(sent), None):
            await session.end()

    async def close(self) -> None:
        await asyncio.gather(*(session.end() for session in self._sessions.values()))


def _owner(sent: Request) -> Hashable:
    session = header(sent.headers, mcp.SESSION_HEADER)
    return (sent.upstream, session) if session else None


def _by_credentials(service: Service, sent: Request) -> Hashable:
    """Clients that send no session id, such as `drift`, share one if they ask in the same way."""
    headers = [
        (name, value)
        for name, value in sent.headers
        if name.isascii() and service.matcher.reads(name.encode()) and not name.startswith("mcp-")
    ]
    return sent.upstream, sent.target, tuple(headers)


class _Session:
    def __init__(self, upstreams: UpstreamClient, service: Service) -> None:
        self._upstreams, self._service = upstreams, service
        self._headers: dict[str, str] | None = None  # those of the open session
        self._opened_by: Request | None = None
        self._opening = asyncio.Lock()
        self._ids = itertools.count(1)

    async def ask(self, sent: Request, query: Query) -> Fetched:
        if query.method == mcp.INITIALIZE:
            return await self._open(sent, query.as_stored())
        for _ in range(2):
            async with self._opening:
                is_fresh = self._headers is None
                if is_fresh and (refusal := await self._open_unasked(sent)):
                    return refusal
                headers = self._headers or {}
            fetched = await self._exchange(sent, headers).ask(query.numbered(next(self._ids)))
            # The standard's status for a session that is gone is 404, but many servers say 400.
            gone = (404,) if is_fresh else (400, 404)
            if mcp.SESSION_HEADER not in headers or fetched.answer.status not in gone:
                return fetched
            if self._headers is headers:
                self._headers = None
        message = f"the MCP server '{self._service.name}' forgets a session as soon as it is open."
        raise Failure(502, "mcp_session", message)

    async def end(self) -> None:
        if self._opened_by and self._headers and mcp.SESSION_HEADER in self._headers:
            # This is a courtesy: a server ends an idle session by itself.
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    await self._exchange(self._opened_by, self._headers).tell("DELETE")

    def _exchange(self, sent: Request, headers: dict[str, str]) -> "_Exchange":
        return _Exchange(self._upstreams, self._service, _with_headers(_bare(sent), headers))

    async def _open(self, sent: Request, handshake: Query) -> Fetched:
        fetched = await self._exchange(sent, {}).ask(handshake.numbered(next(self._ids)))
        if (result := mcp.result_in(fetched.answer)) is not None:
            headers = {mcp.VERSION_HEADER: str(result.get("protocolVersion"))}
            if session := header(fetched.answer.headers, mcp.SESSION_HEADER):
                headers[mcp.SESSION_HEADER] = session
            await self._exchange(sent, headers).tell("POST", mcp.INITIALIZED)
            self._headers, self._opened_by = headers, sent
        return fetched

    async def _open_unasked(self, sent: Request) -> Fetched | None:
        """Open a session for a client whose handshake is past. Return the refusal, if any."""
        version = header(sent.headers, mcp.VERSION_HEADER) or mcp.HANDSHAKE_VERSIONS[0]
        fetched = await self._open(sent, Query.handshake(version))
        if self._headers is not None:
            return None
        if fetched.answer.status in self._service.upstream.refused.statuses:
            return fetched
        said = cause(
            self._service.identify(sent, 0).identity.secrets.scrub(fetched.answer.body), 200
        )
        message = (
            f"the MCP server '{self._service.name}' opened no session: {fetched.answer.status}"
        )
        raise Failure(502, "mcp_session", f"{message} {said}")


class _Exchange:
    """One message to a server, and all that it takes to get the response."""

    def __init__(self, upstreams: UpstreamClient, service: Service, request: Request) -> None:
        self._upstreams, self._service, self._request = upstreams, service, request
        self._texts: list[str] = []
        self._last_event = ""
        self._pause = _RESUME_MILLISECONDS

    async def tell(self, method: str, text: str = "") -> None:
        request = replace(self._request, method=method, body=text.encode())
        (await self._send(request)).release()

    async def ask(self, query: Query) -> Fetched:
        name, upstream = self._service.name, self._service.upstream
        async with await self._send(replace(self._request, body=str(query).encode())) as response:
            label, headers = response.headers.get(OUTCOME_HEADER), self._headers_of(response)
            if response.status == 200 and media_type(headers) == sse.MEDIA_TYPE:
                try:
                    async with asyncio.timeout(upstream.timeout):
                        await self._read_to_response(response)
                except TimeoutError:
                    raise too_slow(name, upstream) from None
                return Fetched(Response(200, headers, mcp.as_events(self._texts)), label)
            answer = await whole_answer(self._service, response, headers)
        if label != "miss" and self._found_no_server(query, answer):
            message = (
                f"'{name}' answered {shorten(query.method, 60)} with status {answer.status}, and "
                "not as an MCP server does. Its `url` must be the server's Streamable HTTP "
                "address, which often ends in /mcp."
            )
            # An older server may turn discovery down like this. The handshake will tell.
            may_be_older = query.method == mcp.DISCOVER and answer.status >= 400
            raise Failure(502, "no_discovery" if may_be_older else "not_mcp", message)
        return Fetched(answer, label)

    def _found_no_server(self, query: Query, answer: Response) -> bool:
        """Tell a wrong address from a server's own failure, a refusal or a session that is gone."""
        is_json_rpc = mcp.response_in(answer) is not None
        if answer.status < 400:
            return not is_json_rpc
        if quality(self._request, answer, self._service.upstream) is Quality.REFUSED:
            return False
        is_nowhere = answer.status in _NO_SUCH_ADDRESS
        if query.method in (mcp.INITIALIZE, mcp.DISCOVER):
            return is_nowhere or (answer.status < 500 and not is_json_rpc)
        in_session = header(self._request.headers, mcp.SESSION_HEADER)
        return is_nowhere and not is_json_rpc and not in_session

    def _headers_of(self, response: aiohttp.ClientResponse) -> Headers:
        return answer_headers(response, self._request, self._service.upstream.url or "")

    async def _send(self, request: Request) -> aiohttp.ClientResponse:
        """Follow one redirect below the upstream's URL, as from /mcp to /mcp/."""
        response = await self._upstreams.ask(request)
        location = header(self._headers_of(response), "location")
        if response.status not in (307, 308) or not location.startswith(UPSTREAM_BASE):
            return response
        response.release()
        path = location.removeprefix(UPSTREAM_BASE).partition("?")[0]
        _, mark, parameters = request.target.partition("?")
        return await self._upstreams.ask(replace(request, target=path + mark + parameters))

    async def _read_to_response(self, response: aiohttp.ClientResponse) -> None:
        """A server may close a stream early, for the client to ask again from the last event."""
        is_done = await self._read(response)
        while not is_done and self._last_event:
            await asyncio.sleep(self._pause / 1000)
            request = _with_headers(self._request, {"last-event-id": self._last_event})
            async with await self._send(replace(request, method="GET", body=b"")) as resumed:
                if resumed.status != 200:
                    break
                is_done = await self._read(resumed)
        if not is_done:
            name = self._service.name
            raise CutOff(f"the stream of '{name}' ended before its response. It was not recorded.")

    async def _read(self, response: aiohttp.ClientResponse) -> bool:
        """Collect a stream's messages, and say whether the response was among them."""
        parser = sse.Parser()
        async for piece in answer_pieces(self._service, response, self._headers_of(response)):
            for event in parser.feed(piece):
                self._last_event = event.id or self._last_event
                self._pause = event.retry or self._pause
                message = jsonrpc.parsed(event.data)
                if "method" in message and "id" in message:
                    await self.tell("POST", mcp.reply_to_server(message))
                elif message:
                    self._texts.append(event.data)
                if jsonrpc.is_response(message):
                    return True
        return False


def _bare(sent: Request) -> Request:
    """Return a client's request without what belongs to its session with the proxy."""
    kept = tuple(pair for pair in sent.headers if pair[0] not in _OF_THE_CLIENT)
    return _with_headers(replace(sent, headers=kept), _FORMATS)


def _with_headers(request: Request, headers: dict[str, str]) -> Request:
    others = [pair for pair in request.headers if pair[0] not in headers]
    return replace(request, headers=(*others, *headers.items()))


def _mirrored(sent: Request, query: Query, version: str) -> dict[str, str]:
    """Return the headers in which a stateless request repeats its body. A stored one lacks them."""
    headers = {mcp.VERSION_HEADER: version, "mcp-method": query.method}
    name = query.params.get("name") or query.params.get("uri")
    if isinstance(name, str) and not header(sent.headers, "mcp-name"):
        if not (name.isascii() and name.isprintable()) or name != name.strip():
            name = f"=?base64?{base64.b64encode(name.encode(errors='replace')).decode()}?="
        headers["mcp-name"] = name
    return headers
