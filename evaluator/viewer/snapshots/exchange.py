"""One exchange, shown as what it is, and its raw bytes."""

import asyncio
from typing import Any

from aiohttp import web

from ....store.documents import content_of
from ....store.snapshot import Snapshot
from ....traffic.errors import InputError
from ....traffic.messages import Exchange, Request, Response, iso_time, media_type
from ....traffic.text import count
from ..rendering import WORKSPACE, number_in, page
from ..workspace import Workspace
from .blocks import blocks_of, raw_blocks, title_of
from .highlights import Marker

routes = web.RouteTableDef()

_NEIGHBOURS = 5  # answers of a sequence that are offered on each side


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
    marker = Marker(request.query.getall("mark", []), request.query.get("q", ""))
    if raw := request.query.get("raw", ""):
        title, blocks = f"Raw {raw}", raw_blocks(_message(exchange, raw), marker)
    else:
        content = content_of(exchange, workspace.config.rules_for(upstream))
        title, blocks = title_of(content), blocks_of(content, marker)

    def varied(**changes: object) -> str:
        """Return this address with other parameters. Unlike `here`, it keeps every mark."""
        given = {name: str(value) for name, value in changes.items()}
        return str(request.rel_url.update_query(given))

    near = range(exchange.position - _NEIGHBOURS, exchange.position + _NEIGHBOURS + 1)
    return {
        "name": name,
        "exchange": exchange,
        "title": title,
        "blocks": blocks,
        "raw": raw,
        "missing": marker.missing(),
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
