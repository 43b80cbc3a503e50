"""The live page, the two long lists behind it, and the switch."""

import asyncio
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any

from aiohttp import web

from ....proxy.control import calls
from ....proxy.control.client import ControlClient
from ....proxy.control.discovery import all_running_here
from ....proxy.runs import DEFAULT
from ....store.folder import is_name
from ....traffic.errors import InputError, RagsnapError
from ....traffic.text import period
from ..rendering import PAGE_ROWS, WORKSPACE, Paged, link, page
from ..workspace import Workspace
from .highlights import highlighted
from .watching import Sighting, chosen, sightings, watched

routes = web.RouteTableDef()

_LIVE_PROBLEMS = 3
_PATIENCE_SECONDS = 5  # A suspended proxy accepts a connection, and then says nothing.
_switching = threading.Lock()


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
    running, seen, asked = all_running_here(), sightings(workspace), request.query.get("proxy")
    url = watched(asked, running, seen.get(asked))
    values = _shared(request, workspace) | {
        "running": running,
        "snapshots": list(workspace.snapshot_files()),
        "attempt": partial(_attempt, workspace, request.query.get("switch")),
        "rows": PAGE_ROWS,
        "last": seen.get(asked),
        "url": None,
        "overview": None,
        "trouble": None,
    }
    if url is None or not running:
        return values
    try:
        proxy = chosen(url, running)
        news = calls.latest(request.query.get("after", ""), limit=PAGE_ROWS)
        latest = proxy.send(news, _PATIENCE_SECONDS)
        unanswered = proxy.send(calls.unanswered(limit=_LIVE_PROBLEMS), _PATIENCE_SECONDS)
        overview = _overview_if_running(proxy, _run(request))
        current = overview or proxy.send(calls.overview(DEFAULT, limit=0), _PATIENCE_SECONDS)
    except RagsnapError as error:
        return values | {"trouble": str(error)}
    seen[url] = seen[None] = Sighting(url, datetime.now(), current.restart, running)
    shown = {"latest": latest, "overview": overview, "unanswered": unanswered}
    return values | shown | {"url": url, "within": _within(request, url)}


def _attempt(workspace: Workspace, ticket: str | None, stamp: str | None) -> _Attempt | None:
    """Return what came of a switch, until the run that it left on show is switched or gone."""
    attempt: _Attempt | None = workspace.cached(("switch", ticket), lambda: None)
    if attempt is None:
        return None
    if attempt.switched:
        return attempt if attempt.switched.stamp == stamp else None
    return attempt if workspace.cached(("refused at", ticket), lambda: stamp) == stamp else None


def _overview_if_running(proxy: ControlClient, run: str) -> calls.Overview | None:
    with suppress(InputError):
        return proxy.send(calls.overview(run, limit=_LIVE_PROBLEMS), _PATIENCE_SECONDS)
    return None


@routes.get("/proxy/requests")
@page("proxy/requests")
def requests(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    proxy = chosen(request.query.get("proxy"), all_running_here())
    total = proxy.send(calls.latest(limit=0), _PATIENCE_SECONDS).total

    def fetch(skip: int, limit: int) -> tuple[calls.Finished, ...]:
        return proxy.send(calls.latest(skip=skip, limit=limit), _PATIENCE_SECONDS).requests

    paged = Paged.fetched(request, min(total, calls.KEPT_REQUESTS), fetch)
    return _shared(request, workspace) | {"paged": paged, "total": total}


@routes.get("/proxy/misses")
@page("proxy/misses")
def misses(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    proxy = chosen(request.query.get("proxy"), all_running_here())

    def overview(skip: int, limit: int) -> calls.Overview:
        return proxy.send(calls.overview(_run(request), skip=skip, limit=limit), _PATIENCE_SECONDS)

    whole = overview(0, 0)
    paged = Paged.fetched(
        request, whole.problem_count, lambda skip, limit: overview(skip, limit).receipt.problems
    )
    return _shared(request, workspace) | {"paged": paged, "overview": whole}


@routes.get("/proxy/unanswered")
@page("proxy/unanswered")
def unanswered(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    proxy = chosen(request.query.get("proxy"), all_running_here())

    def listed(skip: int, limit: int) -> calls.Latest:
        return proxy.send(calls.unanswered(skip=skip, limit=limit), _PATIENCE_SECONDS)

    paged = Paged.fetched(request, listed(0, 0).total, lambda *part: listed(*part).requests)
    return _shared(request, workspace) | {"paged": paged}


@routes.post("/proxy/switch")
async def switch(request: web.Request) -> web.Response:
    """Switch, and go on to a page that says what came of it, so that a reload switches nothing."""
    workspace, form = request.app[WORKSPACE], await request.post()
    fields = "proxy", "mode", "snapshot", "name", "stamp"
    url, mode, picked, named, shown = (str(form.get(name, "")) for name in fields)
    if mode not in ("record", "replay"):
        raise web.HTTPBadRequest(text="`mode` must be `record` or `replay`.")

    run = _run(request)
    done: list[_Attempt] = workspace.cached(
        ("switched", url, run, mode, picked, named, shown), list
    )

    def attempt() -> _Attempt:
        with _switching:
            try:
                proxy = chosen(url, all_running_here())
                # This also refuses a run that has ended, which a switch would bring back.
                stamp = proxy.send(calls.overview(run, limit=0), _PATIENCE_SECONDS).stamp
                # A double click sends one form twice, and the second would wipe the new receipt.
                if not any(each.switched and each.switched.stamp == stamp for each in done):
                    snapshot = _snapshot(workspace, picked, named.strip())
                    switched = proxy.send(calls.switch(run, mode, snapshot))
                    done[:] = [_Attempt(datetime.now(), switched)]
                return done[0]
            except RagsnapError as error:
                return _Attempt(datetime.now(), refusal=str(error))

    ticket, result = secrets.token_hex(4), await asyncio.to_thread(attempt)
    workspace.cached(("switch", ticket), lambda: result)
    raise web.HTTPSeeOther(_within(request, url)("/proxy", switch=ticket))


def _snapshot(workspace: Workspace, picked: str, named: str) -> str | None:
    """Turn the form's two fields into what `--snapshot` takes."""
    if picked and named:
        raise InputError(f"Choose '{picked}' or name '{named}', but not both.")
    if picked:
        return str(workspace.snapshot_file(picked).absolute())
    if named and not is_name(named):
        raise InputError(
            f"{named!r} is not a snapshot name. Use letters, digits, '.', '-' and '_'."
        )
    return named or None


def _run(request: web.Request) -> str:
    return request.query.get("run") or DEFAULT


def _within(request: web.Request, proxy: str | None = None) -> Callable[..., str]:
    """Return a `link` that stays with the chosen proxy and run."""
    kept = {"proxy": proxy or request.query.get("proxy"), "run": request.query.get("run")}
    return lambda path, **query: link(path, **kept | query)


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
