"""Writes a snapshot as HAR 1.2."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.parse import parse_qsl

from ...traffic.messages import UPSTREAM_BASE, Exchange, Headers, Request, header, iso_time
from ...traffic.upstream import Upstream
from ..snapshot import Snapshot
from ..verify import verified
from .har_messages import charset
from .notes import notes_of, unrecorded_of


def _content(headers: Headers, body: bytes) -> dict[str, Any]:
    """Describe a body: as text if it is UTF-8 and names no other charset, and else as base64."""
    described = {"size": len(body), "mimeType": header(headers, "content-type")}
    with suppress(UnicodeDecodeError):
        text = body.decode()
        if charset(headers, text) == "utf-8":
            return {**described, "text": text}
    return {**described, "text": base64.b64encode(body).decode(), "encoding": "base64"}


def _post_data(request: Request) -> dict[str, Any]:
    """Describe an upload. HAR gives it no size and no encoding; an own field starts with `_`."""
    content = _content(request.headers, request.body)
    posted = {"mimeType": content["mimeType"], "text": content["text"]}
    if "encoding" in content:
        posted["_encoding"] = content["encoding"]
    return posted


def _started(exchange: Exchange) -> str:
    """Tools sort a HAR's entries by this."""
    fraction = "" if exchange.microsecond is None else f".{exchange.microsecond:06}"
    return iso_time(exchange.recorded_at).replace("Z", f"{fraction}Z")


def _entry(exchange: Exchange, base: str) -> dict[str, Any]:
    request, answer = exchange.request, exchange.answer

    def common(headers: Headers, body: bytes) -> dict[str, Any]:
        listed = [
            {"name": name, "value": value.replace(UPSTREAM_BASE, base)} for name, value in headers
        ]
        return {
            "httpVersion": "HTTP/1.1",
            "cookies": [],
            "headers": listed,
            "headersSize": -1,
            "bodySize": len(body),
        }

    query = parse_qsl(request.target.partition("?")[2], keep_blank_values=True)
    return {
        "startedDateTime": _started(exchange),
        "time": exchange.milliseconds or 0,
        "request": {
            "method": request.method,
            "url": base + request.target,
            "queryString": [{"name": name, "value": value} for name, value in query],
            **common(request.headers, request.body),
            **({"postData": _post_data(request)} if request.body else {}),
        },
        "response": {
            "status": answer.status,
            "statusText": "",
            "redirectURL": header(answer.headers, "location").replace(UPSTREAM_BASE, base),
            "content": _content(answer.headers, answer.body),
            **common(answer.headers, answer.body),
        },
        "cache": {},
        "timings": {"send": 0, "wait": exchange.milliseconds or 0, "receive": 0},
        "_ragsnap": {
            "upstream": request.upstream,
            "position": exchange.position,
            "provisional": exchange.provisional,
            **notes_of(exchange),
        },
    }


def _address(name: str, local: Mapping[str, Upstream]) -> str:
    """Return an upstream's URL from the config, since a snapshot holds none."""
    upstream = local.get(name)
    return upstream.url if upstream and upstream.url else f"http://{name}.invalid"


def export_lines(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[str]:
    """Yield the HAR, an entry at a time. The `_ragsnap` fields let an import restore the id."""
    upstreams = {
        name: {
            "url": _address(name, local),
            "preset": stored.preset,
            "rules": stored.rules.model_dump(mode="json"),
        }
        for name, stored in snapshot.upstreams().items()
    }
    head: dict[str, Any] = {
        "version": "1.2",
        "creator": {"name": "ragsnap", "version": version("ragsnap")},
        "_ragsnap": upstreams,
    }
    if member := unrecorded_of(snapshot.unrecorded()):
        head["_ragsnapRecording"] = member
    unclosed_head = json.dumps(head).removesuffix("}")
    yield f'{{"log": {unclosed_head}, "entries": ['
    separator = "\n"
    for exchange in verified(snapshot):
        entry = _entry(exchange, _address(exchange.request.upstream, local))
        yield separator + json.dumps(entry, ensure_ascii=False)
        separator = ",\n"
    yield "\n]}}\n"
