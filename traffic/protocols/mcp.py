"""MCP's messages, with and without what belongs to one connection.

Up to 2025-11-25 a client opens a session with a handshake. From 2026-07-28 on MCP is stateless,
and each request names its version. A snapshot holds requests and answers of both eras with the id
0, so that they are the same whenever they were asked.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from ..bodies import as_bytes, as_text
from ..messages import Response, media_type
from . import jsonrpc, sse

SESSION_HEADER = "mcp-session-id"
VERSION_HEADER = "mcp-protocol-version"
HANDSHAKE_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
INITIALIZE = "initialize"
DISCOVER = "server/discover"
INITIALIZED = jsonrpc.written(method="notifications/initialized")

_VERSION = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_CLIENT = {"name": "ragsnap", "version": "1"}
_JSON = "application/json"


@dataclass(frozen=True, slots=True)
class Query:
    """A JSON-RPC request, which is a message that waits for a response."""

    id: object
    method: str
    params: dict[str, Any]

    @classmethod
    def handshake(cls, version: object) -> Self:
        """It declares no capabilities: what a server asks of a client could not be replayed."""
        params = {"protocolVersion": version, "capabilities": {}, "clientInfo": _CLIENT}
        return cls(0, INITIALIZE, params)

    @property
    def meta(self) -> dict[str, Any]:
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def progress_token(self) -> object:
        return self.meta.get("progressToken")

    @property
    def stateless_version(self) -> str | None:
        version = self.meta.get(_VERSION)
        return version if isinstance(version, str) else None

    def __str__(self) -> str:
        return jsonrpc.written(method=self.method, params=self.params, id=self.id)

    def numbered(self, number: int) -> Self:
        """Return it with another id, which is also its progress token if it has one."""
        if self.progress_token is None:
            return replace(self, id=number)
        meta = self.meta | {"progressToken": number}
        return replace(self, id=number, params=self.params | {"_meta": meta})

    def as_stored(self) -> Self:
        """Return it in one spelling, with no more than it takes to send it again."""
        if self.method == INITIALIZE:
            return self.handshake(self.params.get("protocolVersion"))
        params = {name: value for name, value in self.params.items() if value is not None}
        params.pop("_meta", None)
        if self.method == "tools/call":
            params.setdefault("arguments", {})
        meta: dict[str, Any] = {}
        if self.stateless_version is not None:
            meta |= {_VERSION: self.stateless_version, _CAPABILITIES: {}}
        if self.progress_token is not None:
            meta["progressToken"] = 0
        if meta:
            params["_meta"] = meta
        return replace(self, id=0, params=params)


def query_in(message: object) -> Query | None:
    """Return None for a notification or a response. Raise ValueError if it is no message."""
    match message:
        case {"method": str(method), "id": request_id, **rest}:
            params = rest.get("params") or {}
            if isinstance(params, dict):
                return Query(request_id, method, params)
        case {"method": str()} | {"result": _} | {"error": _}:
            return None
    raise ValueError("it is not a JSON-RPC message")


def reply_to_server(request: dict[str, Any]) -> str:
    """Answer a request that a server puts to its client."""
    if request["method"] == "ping":
        return jsonrpc.written(id=request["id"], result={})
    message = f"ragsnap does not pass {request['method']} on to the client."
    return jsonrpc.error(request["id"], jsonrpc.METHOD_NOT_FOUND, message)


def as_json(text: str, status: int = 200) -> Response:
    return Response(status, (("content-type", _JSON),), as_bytes(text))


def as_events(texts: Iterable[str]) -> bytes:
    """The events have no ids, since those would belong to one session."""
    return b"".join(b"event: message\n" + bytes(sse.Event(text)) for text in texts)


def texts_in(answer: Response) -> list[str]:
    if media_type(answer.headers) == sse.MEDIA_TYPE:
        return [event.data for event in sse.parse(answer.body)]
    return [as_text(answer.body)]


def response_in(answer: Response) -> str | None:
    responses = (text for text in texts_in(answer) if jsonrpc.is_response(jsonrpc.parsed(text)))
    return next(responses, None)


def result_in(answer: Response) -> dict[str, Any] | None:
    result = jsonrpc.parsed(response_in(answer) or "").get("result")
    return result if answer.status == 200 and isinstance(result, dict) else None


def addressed(answer: Response, query: Query) -> Response:
    """Return an answer with this query's id and progress token, and without a session."""
    headers = tuple(pair for pair in answer.headers if pair[0] != SESSION_HEADER)
    texts = [_addressed(text, query) for text in texts_in(answer)]
    kept = [text for text in texts if text is not None]
    if media_type(headers) == sse.MEDIA_TYPE:
        return Response(answer.status, headers, as_events(kept))
    return Response(answer.status, headers, as_bytes("".join(kept)))


def _addressed(text: str, query: Query) -> str | None:
    match message := jsonrpc.parsed(text):
        case {"method": "notifications/progress", "params": dict()}:
            if query.progress_token is None:
                return None
            return jsonrpc.with_member(text, ("params", "progressToken"), query.progress_token)
        case {"result": dict(result)} if query.stateless_version is not None:
            for name, value in _required_when_stateless(query.method).items():
                if name not in result:
                    text = jsonrpc.with_member(text, ("result", name), value)
    return jsonrpc.with_member(text, ("id",), query.id) if jsonrpc.is_response(message) else text


def _required_when_stateless(method: str) -> dict[str, object]:
    """Return what a result from the handshake era lacks, with the values that promise nothing."""
    if method.endswith("/list") or method == "resources/read":
        return {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return {"resultType": "complete"}
