"""Is an answer good, a failure, or a refusal of the caller?"""

import re
from enum import Enum
from typing import Any

import orjson

from . import jsonpath
from .messages import Answer, Headers, Request, media_type
from .rules import Rules

_LINE_STREAMS = (
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/stream+json",
)
_SSE = "text/event-stream"
_SSE_DATA = re.compile(rb"^data:(.*)$", re.MULTILINE)


class Quality(Enum):
    GOOD = "good"
    PROVISIONAL = "provisional"  # stored, until a success takes its place
    REFUSED = "refused"  # says nothing about the request, so it is never stored


def is_event_stream(headers: Headers) -> bool:
    return media_type(headers) in (_SSE, *_LINE_STREAMS)


def documents(answer: Answer) -> list[Any]:
    """Return the JSON in an answer: its body, or each event of a stream."""
    kind = media_type(answer.headers)
    if kind == _SSE:
        texts = _SSE_DATA.findall(answer.body)
    else:
        texts = answer.body.splitlines() if kind in _LINE_STREAMS else [answer.body]
    parsed = []
    for text in texts:
        try:
            parsed.append(orjson.loads(text))
        except orjson.JSONDecodeError:
            continue
    return parsed


def quality(request: Request, answer: Answer, rules: Rules) -> Quality:
    if answer.status in rules.refused.statuses and not jsonpath.holds(
        rules.refused.unless, documents(answer)
    ):
        return Quality.REFUSED
    events = documents(answer) if rules.refused.when or rules.failed or rules.outage else []
    if not events and rules.failed:
        # A condition may look at the start of plain text.
        events = [answer.body[:2000].decode("utf-8", "replace")]
    if jsonpath.holds(rules.refused.when, events):
        return Quality.REFUSED
    if answer.status >= 400 or jsonpath.holds((*rules.failed, *rules.outage), events):
        return Quality.PROVISIONAL
    return Quality.GOOD


def is_outage(request: Request, failure: Answer, rules: Rules) -> bool:
    """Say whether the service itself is down. A dead page or a 404 is part of the world."""
    if failure.status >= 500 and not rules.route(request.method, request.path).reads_pages:
        return True
    return jsonpath.holds(rules.outage, documents(failure))
