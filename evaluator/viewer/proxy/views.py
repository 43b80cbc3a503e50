"""The live page, the two long lists behind it, and the switch."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any

from aiohttp import web

from ....proxy.control import calls
from ....proxy.control.client import ControlClient
from ....proxy.control.discovery import all_running_here, token_for
from ....proxy.runs import DEFAULT
from ....store.folder import is_name
from ....traffic.errors import InputError, RagsnapError
from ....traffic.text import period
from ..rendering import PAGE_ROWS, WORKSPACE, Paged, link, page
from ..workspace import Workspace
from .highlights import highlighted

routes = web.RouteTableDef()

_LIVE_PROBLEMS = 3
_PATIENCE_SECONDS = 5  # A suspended proxy accepts a connection, and then says nothing.


@dataclass(frozen=True, slots=True)
class _Attempt:
    """What came of a switch."""

    time: datetime
    switched: calls.Switched | None = None
    refusal: str | None = None


@routes.get("/proxy")
@page("proxy/live")
def live(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    """The page's script asks for this again and again, with `after`, and merges what is new."""
    running = all_running_here()
    values = _shared(request, workspace) | {
        "running": running,
        "snapshots": list(workspace.snapshot_files()),
        "attempt": workspace.cached(("switch", request.query.get("switch")), lambda: None),
        "rows": PAGE_ROWS,
        "url": None,
        "trouble": None,
    }
    if not running:
        return values
    try:
        proxy = _chosen(request.query.get("proxy"), running)
        asked = calls.latest(request.query.get("after", ""), limit=PAGE_ROWS)
        latest = proxy.send(asked, _PATIENCE_SECONDS)
        asked_too = calls.overview(_run(request), limit=_LIVE_PROBLEMS)
        overview = proxy.send(asked_too, _PATIENCE_SECONDS)
    except RagsnapError as error:
        return values | {"trouble": str(error)}
    return values | {"url": proxy.url, "latest": latest, "overview": overview}


@routes.get("/proxy/requests")
@page("proxy/requests")
def requests(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    proxy = _chosen(request.query.get("proxy"), all_running_here())
    total = proxy.send(calls.latest(limit=0), _PATIENCE_SECONDS).total

    def fetch(skip: int, limit: int) -> tuple[calls.Finished, ...]:
        return proxy.send(calls.latest(skip=skip, limit=limit), _PATIENCE_SECONDS).requests

    paged = Paged.fetched(request, min(total, calls.KEPT_REQUESTS), fetch)
    return _shared(request, workspace) | {"paged": paged, "total": total}


@routes.get("/proxy/misses")
@page("proxy/misses")
def misses(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    proxy = _chosen(request.query.get("proxy"), all_running_here())

    def overview(skip: int, limit: int) -> calls.Overview:
        return proxy.send(calls.overview(_run(request), skip=skip, limit=limit), _PATIENCE_SECONDS)

    whole = overview(0, 0)
    paged = Paged.fetched(
        request, whole.problem_count, lambda skip, limit: overview(skip, limit).receipt.problems
    )
    return _shared(request, workspace) | {"paged": paged, "overview": whole}


@routes.post("/proxy/switch")
async def switch(request: web.Request) -> web.Response:
    """Switch, and go on to a page that says what came of it, so that a reload switches nothing."""
    workspace, form = request.app[WORKSPACE], await request.post()
    fields = "proxy", "mode", "snapshot", "name"
    url, mode, chosen, named = (str(form.get(name, "")) for name in fields)
    if mode not in ("record", "replay"):
        raise web.HTTPBadRequest(text="`mode` must be `record` or `replay`.")

    def attempt() -> _Attempt:
        try:
            call = calls.switch(_run(request), mode, _snapshot(workspace, chosen, named.strip()))
            return _Attempt(datetime.now(), _chosen(url, all_running_here()).send(call))
        except RagsnapError as error:
            return _Attempt(datetime.now(), refusal=str(error))

    ticket, result = secrets.token_hex(4), await asyncio.to_thread(attempt)
    workspace.cached(("switch", ticket), lambda: result)
    raise web.HTTPSeeOther(_within(request)("/proxy", switch=ticket))


def _snapshot(workspace: Workspace, chosen: str, named: str) -> str | None:
    """Turn the form's two fields into what `--snapshot` takes."""
    if chosen and named:
        raise InputError(f"Choose '{chosen}' or name '{named}', but not both.")
    if chosen:
        return str(workspace.snapshot_file(chosen).absolute())
    if named and not is_name(named):
        raise InputError(
            f"{named!r} is not a snapshot name. Use letters, digits, '.', '-' and '_'."
        )
    return named or None


def _chosen(url: str | None, running: list[str]) -> ControlClient:
    """A page only chooses among this folder's proxies, so nothing else is ever dialled."""
    if not running:
        raise InputError("No proxy runs in this folder. Start one with `ragsnap serve`.")
    url = running[0] if url is None else url
    if url not in running:
        raise InputError(f"No proxy of this folder runs at '{url}'.")
    return ControlClient(url, token_for(url))


def _run(request: web.Request) -> str:
    return request.query.get("run") or DEFAULT


def _within(request: web.Request) -> Callable[..., str]:
    """Return a `link` that stays with the chosen proxy and run."""
    chosen = {name: request.query.get(name) for name in ("proxy", "run")}
    return lambda path, **query: link(path, **chosen | query)


def _shared(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    @cache
    def name_here(file: str | None) -> str | None:
        """A snapshot of the same name in another folder is another snapshot."""
        for name, path in workspace.snapshot_files().items():
            with suppress(OSError):
                if file and path.samefile(file):
                    return name
        return None

    return {
        "within": _within(request),
        "name_here": name_here,
        "highlighted": highlighted,
        "period": period,
        "clock": lambda time: f"{datetime.fromisoformat(time).astimezone():%H:%M:%S}",
    }
