"""Joins the viewer's areas into one application, and serves it."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from ...proxy.ports import Listeners
from ...proxy.process import on_stop_signal
from ...proxy.request.access import is_loopback
from ...traffic.urls import base_url, split_address
from .case import views as case
from .guard import OriginGuard, restrict
from .proxy import views as proxy
from .rendering import WORKSPACE, explain_errors
from .reports import views as reports
from .sample import views as sample
from .snapshots import ROUTES as SNAPSHOTS
from .workspace import Workspace

_log = logging.getLogger("ragsnap")

_AREAS: tuple[web.RouteTableDef, ...] = (
    reports.routes,
    case.routes,
    sample.routes,
    *SNAPSHOTS,
    proxy.routes,
)


def _application(workspace: Workspace, guard: OriginGuard) -> web.Application:
    app = web.Application(middlewares=[guard.check, explain_errors])
    app[WORKSPACE] = workspace
    app.on_response_prepare.append(restrict)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    for routes in _AREAS:
        app.add_routes(routes)
    return app


@asynccontextmanager
async def viewing(workspace: Workspace, listen: str, start: str = "/") -> AsyncIterator[str]:
    """Serve the viewer, and yield the link that opens it at the path `start`."""
    host, port = split_address(listen)
    if not is_loopback(host):
        _log.warning(
            "Other machines can reach the viewer. Its link is the key, and is not encrypted."
        )
    guard, listeners = OriginGuard(host), Listeners()
    runner = web.AppRunner(_application(workspace, guard), access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        assert runner.server is not None
        port = await listeners.bind(runner.server, host, port, "--listen")
        await listeners.start()
        yield f"{base_url(host, port)}{start}?token={guard.token}"
    finally:
        listeners.stop_accepting()
        await runner.cleanup()


async def view(
    workspace: Workspace, listen: str, start: str, on_ready: Callable[[str], None]
) -> None:
    """Serve until Ctrl-C."""
    stop = asyncio.Event()
    with on_stop_signal(lambda _: stop.set()):
        async with viewing(workspace, listen, start) as link:
            on_ready(link)
            await stop.wait()
