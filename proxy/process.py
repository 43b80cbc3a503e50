"""`ragsnap serve`: a proxy that runs until it is told to stop."""

import asyncio
import logging
from collections.abc import Callable

from ..traffic.text import count
from .control.client import announced
from .control.routes import notes
from .lifetime import allow_many_connections, collect_less_often, on_stop_signal
from .server import Proxy

_log = logging.getLogger("ragsnap")


async def serve_until_stopped(proxy: Proxy, ready: Callable[[Proxy], None], *, token_known: bool) -> None:
    """The first signal finishes what is in flight, and a second does not wait for it."""
    stopping = asyncio.Event()

    def stop(_: int) -> None:
        if stopping.is_set():
            proxy.impatient.set()
        elif waiting := sum(run.in_flight for run in proxy.runs.all()):
            _log.warning("Finishing %s. Press Ctrl-C again to stop now.", count(waiting, "request"))
        stopping.set()

    allow_many_connections()
    with on_stop_signal(stop):
        async with proxy:
            with announced([proxy.url, *proxy.own_urls.values()], proxy.port, proxy.token) as findable:
                collect_less_often()
                ready(proxy)
                if not findable and not token_known:
                    _log.warning("This folder is read-only, so `ragsnap mode` needs RAGSNAP_TOKEN set on both sides.")
                for note in await notes(proxy.run):
                    _log.warning("%s", note)
                await stopping.wait()
