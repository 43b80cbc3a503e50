"""MCP: the proxy is the client's server, and the real server's client.

Only requests are recorded. Sessions, notifications and pings end at the proxy, which opens a
session of its own when a request must go upstream.
"""

import asyncio
import copy
import secrets
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Protocol

from ...traffic import exact_json
from ...traffic.coding import decoded
from ...traffic.messages import Request, Response
from ...traffic.protocols import jsonrpc, mcp
from ...traffic.protocols.mcp import Query
from ...traffic.roles import sounds_like_a_write
from ...traffic.rules import Tool
from ...traffic.upstream import Service
from ..config import Config
from ..receipt import Outcome
from ..request.call import Call, Decision, Failure
from ..request.modes import Modes
from ..request.source import ClientSource, Fetched
from ..request.upstream import UpstreamClient
from .mcp_http import HttpServers
from .mcp_stdio import StdioServers

_POLLED = Tool(name=("*",), kind="sequence", read_only=True)
_WRITING = Tool(name=("*",), kind="sequence")
_MOST_PAGES = 20  # of a list of tools
_WORST_FIRST: tuple[Outcome, ...] = ("miss", "error", "approximate", "live", "recorded", "hit")


class Servers(Protocol):
    async def ask(self, service: Service, sent: Request, query: Query) -> Fetched:
        """Return the answer to a query, with any id, or raise a `Failure`."""


@dataclass(frozen=True, slots=True)
class _Asking:
    """The `Source` of one query. Its answer is ready to be stored."""

    servers: Servers
    service: Service
    sent: Request
    query: Query

    async def fetch(self, *, recording: bool) -> Fetched:
        fetched = await self.servers.ask(self.service, self.sent, self.query)
        return fetched._replace(answer=mcp.addressed(fetched.answer, self.query.as_stored()))


class Mcp:
    def __init__(self, modes: Modes, upstreams: UpstreamClient, config: Config) -> None:
        self._modes = modes
        self._http = HttpServers(upstreams)
        self._stdio = StdioServers(upstreams, config)
        self._annotations: dict[str, dict[str, Any]] = {}  # by upstream, and by tool
        self._listing = asyncio.Lock()

    async def decide(self, call: Call, source: ClientSource) -> Decision:
        sent = source.sent
        if sent.method == "DELETE":
            await self._http.end(sent)
            return _own(call, Response(200))
        if sent.method != "POST":
            # This tells a client that there is no standing stream, so it stops asking for one.
            return _own(call, Response(405, (("allow", "POST, DELETE"),)))
        try:
            document = exact_json.loads(decoded(sent.headers, sent.body))
            messages = document if isinstance(document, list) and document else [document]
            queries = [query for query in map(mcp.query_in, messages) if query is not None]
        except ValueError:
            return _unreadable(call)
        if not queries:
            return _own(call, Response(202))
        if not isinstance(document, list):
            return await self._answer(call, sent, queries[0])
        decisions = await asyncio.gather(*(self._answer(call, sent, each) for each in queries))
        return _joined(decisions)

    async def close(self) -> None:
        await asyncio.gather(self._stdio.close(), self._http.close())

    async def _answer(self, outer: Call, sent: Request, query: Query) -> Decision:
        if query.method == "ping":
            return _own(outer, mcp.as_json(jsonrpc.written(id=query.id, result={})))
        if query.method == "subscriptions/listen":
            return _own(outer, _not_offered(query, "a standing stream cannot be recorded."))
        if query.method == mcp.INITIALIZE:
            return await self._initialize(outer, sent, query)
        if query.method == mcp.DISCOVER:
            return await self._discover(outer, sent, query)
        return await self._ask(outer, sent, query)

    async def _initialize(self, outer: Call, sent: Request, query: Query) -> Decision:
        """Give the client a session id of the proxy's, which needs no server and never expires."""
        session = (mcp.SESSION_HEADER, f"ragsnap-{secrets.token_hex(16)}")
        decision = await self._ask(outer, replace(sent, headers=(session, *sent.headers)), query)
        answer = decision.answer
        if answer is None or mcp.result_in(answer) is None:
            return decision
        return decision._replace(answer=replace(answer, headers=(*answer.headers, session)))

    async def _discover(self, outer: Call, sent: Request, query: Query) -> Decision:
        """A client that is turned down goes on to `initialize`, so that need not be a problem."""
        decision = await self._ask(outer, sent, query)
        if decision.problem is None:
            return decision
        if decision.problem.code == "no_discovery":
            return _own(outer, _not_offered(query, decision.problem.message))
        if decision.outcome == "miss":
            for version in mcp.HANDSHAKE_VERSIONS:
                if await outer.run.last_answer(_call(outer, sent, Query.handshake(version)).keys):
                    return _own(outer, _not_offered(query, "the snapshot has only `initialize`."))
        return decision

    async def _ask(self, outer: Call, sent: Request, query: Query) -> Decision:
        call = _call(outer, sent, query)
        servers: Servers = self._http
        upstream = call.service.upstream
        is_stdio = upstream.command and not upstream.url
        if is_stdio:
            servers = self._stdio.of(call.run, call.service, writes=False)
        if await self._is_undeclared_write(call, servers, sent, query):
            call = call._replace(service=_with_rules_of(_WRITING, outer.service))
        if is_stdio:
            servers = self._stdio.of(call.run, call.service, writes=call.route.writes("POST"))
        decision = await self._modes.decide(call, _Asking(servers, call.service, sent, query))

        problem = decision.problem
        if problem and decision.outcome in ("miss", "error") and problem.code != "refused":
            # With any other status than 200, clients drop the text, and some the session too.
            text = jsonrpc.error(query.id, jsonrpc.INTERNAL_ERROR, f"ragsnap: {problem.message}")
            return decision._replace(answer=mcp.as_json(text))
        assert decision.answer is not None
        return decision._replace(answer=mcp.addressed(decision.answer, query))

    async def _is_undeclared_write(
        self, call: Call, servers: Servers, sent: Request, query: Query
    ) -> bool:
        """Go by the tool's annotations, or else by its name. Replay goes by what was recorded."""
        service, request = call.service, call.keyed.request
        is_recorded = call.run.plan.mode_of(service.name) == "record" and service.known
        if query.method != "tools/call" or not is_recorded or service.upstream.tool(request):
            return False
        if service.upstream.route(request.method, request.path).kind is not None:
            return False
        found = await call.run.last_answer(call.keys)
        if found and found[1].context:  # so that a resumed recording needs no server
            return any(each.role == "write" for each in await call.run.variants(found[0]))
        name = str(query.params.get("name"))
        async with self._listing:
            if service.name not in self._annotations and not found:
                self._annotations[service.name] = await _annotations(call, servers, sent, query)
        hints = self._annotations.get(service.name, {}).get(name)
        if isinstance(hints, dict) and hints.keys() & {"readOnlyHint", "destructiveHint"}:
            return hints.get("readOnlyHint") is not True
        return sounds_like_a_write(name)


async def _annotations(call: Call, servers: Servers, sent: Request, query: Query) -> dict[str, Any]:
    """List the server's tools, which many clients do only after their first call."""
    found: dict[str, Any] = {}
    page = Query(0, "tools/list", {"_meta": query.meta}).as_stored()
    headers = [each for each in sent.headers if not each[0].startswith(("mcp-name", "mcp-param"))]
    sent = replace(sent, headers=tuple(headers))
    for _ in range(_MOST_PAGES):
        stored = await call.run.last_answer(_call(call, sent, page).keys)
        try:
            answer = (
                stored[1].answer if stored else (await servers.ask(call.service, sent, page))[0]
            )
        except Failure:
            break  # The call itself will meet the same failure, and report it.
        result = mcp.result_in(answer) or {}
        tools = result.get("tools")
        for tool in tools if isinstance(tools, list) else ():
            if isinstance(tool, dict):
                found[str(tool.get("name"))] = tool.get("annotations")
        if not (cursor := result.get("nextCursor")):
            break
        page = replace(page, params=page.params | {"cursor": cursor})
    return found


def _call(outer: Call, sent: Request, query: Query) -> Call:
    """Return the call that is looked up and stored for one of a client's queries."""
    headers = [pair for pair in sent.headers if pair[0] not in ("content-encoding", "content-type")]
    headers.append(("content-type", "application/json"))
    request = replace(sent, headers=tuple(headers), body=str(query.as_stored()).encode())
    service = outer.service
    tool = _POLLED if query.method == "tasks/get" else service.upstream.tool(request)
    if tool is not None:
        service = _with_rules_of(tool, service)
    asked = service.identify(request, outer.run.plan.repeat)
    return Call(outer.run, service, asked.identity, asked.keys, outer.client)


@lru_cache(maxsize=256)
def _with_rules_of(tool: Tool, service: Service) -> Service:
    """Return the service as if the tool were its only route."""
    narrowed = copy.copy(service)
    narrowed.upstream = service.upstream.model_copy(update={"routes": (tool.as_route(),)})
    return narrowed


def _own(call: Call, answer: Response) -> Decision:
    """The proxy answers by itself, in the same way in every mode."""
    is_live = call.run.plan.mode_of(call.service.name) == "live"
    return Decision(answer, "live" if is_live else "hit", counts=False)


def _not_offered(query: Query, reason: str) -> Response:
    return mcp.as_json(jsonrpc.error(query.id, jsonrpc.METHOD_NOT_FOUND, f"ragsnap: {reason}"))


def _unreadable(call: Call) -> Decision:
    message = f"'{call.service.name}' is an MCP server, but this request is not JSON-RPC."
    text = jsonrpc.error(None, jsonrpc.INVALID_REQUEST, f"ragsnap: {message}")
    return Decision(mcp.as_json(text, 400), "error", call.problem("bad_request", message))


def _joined(decisions: list[Decision]) -> Decision:
    """Answer an array of queries. The receipt counts it once, as the worst of them."""
    worst = min(
        decisions,
        key=lambda each: (not each.problem, _WORST_FIRST.index(each.outcome), not each.counts),
    )
    responses = []
    for decision in decisions:
        answer = decision.answer
        response = mcp.response_in(answer) if answer and answer.status == 200 else None
        if response is None:
            return decision._replace(problem=decision.problem or worst.problem)
        responses.append(response)
    return worst._replace(
        answer=mcp.as_json(f"[{','.join(responses)}]"),
        failed=any(decision.failed for decision in decisions),
        stored=tuple(kept for decision in decisions for kept in decision.stored),
    )
