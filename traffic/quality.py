"""Is an answer good, a failure, or a refusal of the caller?"""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import orjson

from . import jsonpath
from .messages import Headers, Request, Response, media_type
from .protocols import eventstream, jsonrpc, mcp, sse
from .protocols.stream_end import LINE_STREAMS, EndWatch
from .rules import Rules


class Quality(Enum):
    GOOD = "good"
    PROVISIONAL = "provisional"  # stored, until a success takes its place
    REFUSED = "refused"  # says nothing about the request, so it is never stored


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
    if _has_refusing_status(request, answer, rules):
        return Quality.REFUSED
    events = documents(answer) if rules.refused.when or rules.failed or rules.outage else []
    if not events and rules.failed:
        # A condition may look at the start of plain text.
        events = [answer.body[:2000].decode("utf-8", "replace")]
    if jsonpath.holds(rules.refused.when, events):
        return Quality.REFUSED
    if rules.protocol == "mcp" and _tells_the_era(request, answer):
        return Quality.GOOD
    if answer.status >= 400 or jsonpath.holds((*rules.failed, *rules.outage), events):
        return Quality.PROVISIONAL
    return Quality.PROVISIONAL if ends_early(request, answer, rules) else Quality.GOOD


def _tells_the_era(request: Request, answer: Response) -> bool:
    """An older MCP server turns `server/discover` down, and so tells the client to shake hands."""
    return answer.status < 500 and jsonrpc.parsed(request.body).get("method") == mcp.DISCOVER


def _has_refusing_status(request: Request, answer: Response, rules: Rules) -> bool:
    # A site that turns a visitor away is a dead page.
    if rules.protocol == "site" or answer.status not in rules.refused.statuses:
        return False
    conditions = rules.refused.unless
    if rules.route(request.method, request.path).reads_pages:
        conditions += rules.refused.dead_page
    return not jsonpath.holds(conditions, documents(answer))


def ends_early(request: Request, answer: Response, rules: Rules) -> bool:
    """Say whether a stream closed without the end marker that its route always sends."""
    if answer.status != 200 or not is_event_stream(answer.headers):
        return False
    if not rules.route(request.method, request.path).needs_stream_end:
        return False
    watch = EndWatch(answer.headers, rules.stream_end)
    watch.feed(answer.body)
    return not watch.ended


def is_outage(request: Request, failure: Response, rules: Rules) -> bool:
    """Say whether the service gave no real answer. A dead page or a 404 is part of the world.

    A refusal counts too: a snapshot may hold one that was recorded before a rule described it.
    """
    if failure.status >= 500 and not rules.route(request.method, request.path).reads_pages:
        return True
    if _has_refusing_status(request, failure, rules):
        return True
    conditions = (*rules.outage, *rules.refused.when)
    return jsonpath.holds(conditions, documents(failure)) or ends_early(request, failure, rules)
