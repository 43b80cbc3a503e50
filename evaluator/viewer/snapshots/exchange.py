"""One exchange, shown as what it is, and its raw bytes."""

import asyncio
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from ....store.documents import content_of
from ....store.snapshot import Snapshot
from ....traffic.content.escapes import decoded
from ....traffic.errors import InputError
from ....traffic.messages import Exchange, Request, Response, iso_time, media_type
from ....traffic.text import count
from ...present.step import PartKind, StepPart, heading_of
from ..rendering import WORKSPACE, number_in, page
from ..workspace import Workspace
from .elsewhere import all_parts, found_elsewhere
from .frozen import frozen_links
from .highlights import Highlighted, Highlighter

routes = web.RouteTableDef()

_NEIGHBOURS = 5  # answers of a sequence that are offered on each side


@dataclass(frozen=True, slots=True)
class HighlightedPart:
    part: StepPart
    text: Highlighted
    title: Highlighted | None
    url: Highlighted | None

    def texts(self) -> list[str]:
        shown = filter(None, (self.title, self.url, self.text))
        return ["".join(text for text, _ in each.pieces) for each in shown]


@routes.get("/snapshots/exchange")
@page("snapshots/exchange")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    name = request.query.get("snapshot", "")
    with workspace.open(name) as snapshot:
        exchange = _chosen(request, snapshot)
        answers = len(snapshot.variants(exchange.key))
        upstream = snapshot.upstreams().get(exchange.request.upstream)
    if upstream is None:
        raise InputError(f"{name} is damaged: it lacks the upstream {exchange.request.upstream}.")
    highlighter = Highlighter(request.query.getall("highlight", []), request.query.get("q", ""))
    if raw := request.query.get("raw", ""):
        title, parts = f"Raw {raw}", _raw_parts(_message(exchange, raw))
    else:
        content = content_of(exchange, workspace.config.rules_for(upstream))
        title, parts = heading_of(content).title, all_parts(exchange, content)
    shown = [_highlighted(part, highlighter) for part in parts]
    if highlighter.query and not raw:
        texts = (text for part in shown for text in part.texts())
        more = found_elsewhere(exchange, highlighter.query, texts)
        shown += [_highlighted(part, highlighter) for part in more]

    def varied(**changes: object) -> str:
        """Return this address with other parameters. Unlike `here`, it keeps every highlight."""
        given = {name: str(value) for name, value in changes.items()}
        return str(request.rel_url.update_query(given))

    near = range(exchange.position - _NEIGHBOURS, exchange.position + _NEIGHBOURS + 1)
    return {
        "name": name,
        "exchange": exchange,
        "title": title,
        "parts": shown,
        "frozen": frozen_links(workspace, name, exchange, parts),
        "raw": raw,
        "missing": highlighter.missing(),
        "answers": answers,
        "positions": sorted({0, answers - 1, *(each for each in near if 0 <= each < answers)}),
        "recorded": iso_time(exchange.recorded_at),
        "media_type": media_type(exchange.answer.headers),
        "varied": varied,
    }


@routes.get("/snapshots/body")
async def download(request: web.Request) -> web.Response:
    """Send a body's exact bytes in a way that no browser renders."""

    def read() -> Exchange:
        with request.app[WORKSPACE].open(request.query.get("snapshot", "")) as snapshot:
            return _chosen(request, snapshot)

    exchange, side = await asyncio.to_thread(read), request.query.get("raw", "answer")
    body = _message(exchange, side).body
    # The ending keeps a saved page from opening in a browser by a double click.
    file = f"{exchange.key.hex()[:12]}-{exchange.position + 1}-{side}.bin"
    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return web.Response(body=body, content_type="application/octet-stream", headers=headers)


def _highlighted(part: StepPart, highlight: Highlighter) -> HighlightedPart:
    title = highlight(part.title) if part.title else None
    url = highlight(part.page.url) if part.page else None
    return HighlightedPart(part, highlight(part.indented), title, url)


def _raw_parts(message: Request | Response) -> list[StepPart]:
    first_line = str(message) if isinstance(message, Request) else f"Status {message.status}"
    head = "\n".join([first_line, *(f"{name}: {value}" for name, value in message.headers)])
    side: PartKind = "request" if isinstance(message, Request) else "answer"
    text = decoded(message.headers, message.body)
    note = "" if text else "no body"
    if text is None:
        note = f"{media_type(message.headers) or 'binary data'}, which can only be downloaded"
    return [
        StepPart(side, "head", head, is_code=True),
        StepPart(side, "body", text or "", note=note, is_code=True),
    ]


def _chosen(request: web.Request, snapshot: Snapshot) -> Exchange:
    try:
        key = snapshot.key(request.query.get("key", ""))
    except InputError as error:
        raise web.HTTPNotFound(text=str(error)) from None
    position = number_in(request, "position")
    for exchange in snapshot.exchanges(key):
        if exchange.position == position:
            return exchange
    answers = count(len(snapshot.variants(key)), "answer")
    raise web.HTTPNotFound(text=f"That request has {answers}, and none at position {position}.")


def _message(exchange: Exchange, side: str) -> Request | Response:
    if side not in ("request", "answer"):
        raise web.HTTPBadRequest(text="`raw` in the address must be `request` or `answer`.")
    return exchange.request if side == "request" else exchange.answer
