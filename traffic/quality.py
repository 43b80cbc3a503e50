"""Is an answer good, a true "no", a failure, or a refusal of the caller?

The rules say what a success and a dead page look like. Whatever else comes is an outage.
"""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import orjson

from . import jsonpath
from .messages import Headers, Request, Response, header, media_type
from .protocols import eventstream, jsonrpc, mcp, sse
from .protocols.stream_end import LINE_STREAMS, EndWatch
from .rules import Route, Rules, covering

_GONE = (404, 410)


class Quality(Enum):
    GOOD = "good"
    PROVISIONAL = "provisional"  # stored, until a success takes its place
    REFUSED = "refused"  # says nothing about the request, so it is never stored


class Verdict(NamedTuple):
    quality: Quality
    fault: str | None = None  # why nothing that rests on the answer may be scored
    is_expected: bool = False  # an error in form only, such as "nothing found"


_GOOD = Verdict(Quality.GOOD)
_DEAD = Verdict(Quality.PROVISIONAL)
_EXPECTED = Verdict(Quality.PROVISIONAL, is_expected=True)
_REFUSED = Verdict(Quality.REFUSED, "It refused the caller.")

_CHALLENGED = "A firewall answered in its place, with a challenge for a browser."
_BAD_STATUS = "If that is a true answer, such as a dead page, describe it under `expected`."
_REPORTED = "The answer reports a failure. If it is a true answer, describe it under `expected`."
_NO_SUCCESS = "The answer lacks what a success has. If it is one, describe it under `success`."
_NO_END = (
    "Its stream closed before the end marker. If this service never sends one, set "
    "`needs_stream_end: false` on the route."
)


def is_event_stream(headers: Headers) -> bool:
    return media_type(headers) in (sse.MEDIA_TYPE, eventstream.MEDIA_TYPE, *LINE_STREAMS)


def _texts(answer: Response) -> Sequence[str | bytes]:
    kind = media_type(answer.headers)
    if kind != sse.MEDIA_TYPE:
        return answer.body.splitlines() if kind in LINE_STREAMS else [answer.body]
    parser = sse.Parser()
    # A server that fails often sends its error and closes, without the blank line.
    events = [*parser.feed(answer.body), parser.unfinished()]
    return [event.data for event in events if event is not None]


def documents(answer: Response) -> list[Any]:
    """Return the JSON in an answer: its body, or each event of a stream."""
    if media_type(answer.headers) == eventstream.MEDIA_TYPE:
        return [frame.document for frame in eventstream.events(answer.body)]
    parsed = []
    for text in _texts(answer):
        try:
            parsed.append(orjson.loads(text))
        except orjson.JSONDecodeError:
            continue
    return parsed


def quality(request: Request, answer: Response, rules: Rules) -> Quality:
    return verdict(request, answer, rules).quality


def is_outage(request: Request, answer: Response, rules: Rules) -> bool:
    """Say whether the service gave no real answer. A dead page is part of the world.

    A refusal counts too: a snapshot may hold one that was recorded before a rule described it.
    """
    return verdict(request, answer, rules).fault is not None


def verdict(request: Request, answer: Response, rules: Rules) -> Verdict:
    is_challenge = header(answer.headers, "x-amzn-waf-action") in ("challenge", "captcha")
    if rules.protocol == "site":  # It has no key to refuse, and its words are not the service's.
        return _DEAD if answer.status >= 400 or is_challenge else _GOOD
    if is_challenge:
        return Verdict(Quality.PROVISIONAL, _CHALLENGED)
    route = rules.route(request.method, request.path)
    events = _subjects(answer, is_model=rules.asks_model(request))
    if answer.status in rules.refused.statuses:
        excuses = rules.refused.unless + (rules.refused.dead_page if route.reads_pages else ())
        return _DEAD if _holds(excuses, events) else _REFUSED
    if _holds(rules.refused.when, events):
        return _REFUSED
    if rules.protocol == "mcp" and _tells_the_era(request, answer):
        return _GOOD
    if _holds(rules.expected, events):
        return _EXPECTED if answer.status >= 400 or _holds(rules.failed, events) else _GOOD
    if _is_plain_no(request, answer, rules, route, events):
        return _DEAD
    if route.reads_pages and _is_dead_page(answer, rules, events):
        return _DEAD
    fault = _fault(request, answer, rules, events)
    return Verdict(Quality.PROVISIONAL, fault) if fault else _GOOD


def _subjects(answer: Response, *, is_model: bool) -> list[Any]:
    """Return what conditions look at: the JSON, or else the start of plain text."""
    found = documents(answer)
    if is_model and len(found) == 1 and isinstance(found[0], list):
        return [*found, *found[0]]  # Without `alt=sse`, Gemini streams one array of events.
    return found or [answer.body[:2000].decode("utf-8", "replace")]


def _holds(conditions: tuple[str, ...], events: list[Any]) -> bool:
    if not conditions:
        return False
    # One by one, since each then skips the events that lack its members.
    return any(jsonpath.holds((each,), events) for each in jsonpath.relevant(conditions, events))


def _tells_the_era(request: Request, answer: Response) -> bool:
    """An older MCP server turns `server/discover` down, and so tells the client to shake hands."""
    return answer.status < 500 and jsonrpc.parsed(request.body).get("method") == mcp.DISCOVER


def _is_plain_no(
    request: Request, answer: Response, rules: Rules, route: Route, events: list[Any]
) -> bool:
    """Say whether a client has only learnt that something is not there, or is there already."""
    if rules.protocol == "mcp":
        lacks_method = _holds((f"@.error.code == {jsonrpc.METHOD_NOT_FOUND}",), events)
        return lacks_method and jsonrpc.called_tool(request.body) is None
    if route.search or rules.asks_model(request):
        return False
    if answer.status == 409:
        return route.writes(request.method)
    return answer.status in _GONE and request.method in ("GET", "HEAD", "DELETE")


def _is_dead_page(answer: Response, rules: Rules, events: list[Any]) -> bool:
    if answer.status in rules.dead_page.statuses:
        return True
    if _holds((*rules.dead_page.when, *rules.refused.dead_page, *rules.refused.unless), events):
        return True
    return answer.status < 400 and _holds(rules.failed, events) and not _holds(rules.outage, events)


def _fault(request: Request, answer: Response, rules: Rules, events: list[Any]) -> str | None:
    if answer.status >= 400:
        return _BAD_STATUS
    if _holds((*rules.outage, *rules.failed), events):
        return _REPORTED
    if _ends_early(request, answer, rules):
        return _NO_END
    if answer.status >= 300 or request.method in ("HEAD", "OPTIONS"):
        return None
    wanted = tuple(
        condition
        for each in covering(rules.success, request.method, request.path)
        if not each.model or rules.asks_model(request)
        for condition in each.when
    )
    return _NO_SUCCESS if wanted and not _holds(wanted, events) else None


def _ends_early(request: Request, answer: Response, rules: Rules) -> bool:
    """Say whether a stream closed without the end marker that its route always sends."""
    if answer.status != 200 or not is_event_stream(answer.headers):
        return False
    if not rules.route(request.method, request.path).needs_stream_end:
        return False
    watch = EndWatch(answer.headers, rules.stream_end)
    watch.feed(answer.body)
    return not watch.ended
