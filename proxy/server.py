"""Starts and stops the proxy."""

import asyncio
import errno
import logging
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..traffic import limits
from ..traffic.errors import InputError
from .config import Config
from .control import Control
from .environment import base_url, split_address
from .front import Front, Observer
from .gate import Gate, is_loopback
from .modes import Modes
from .runs import DEFAULT, Plan, Run, Runs
from .upstream import Upstreams

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_http_log = logging.getLogger("ragsnap.http")


def _without_request_text(record: logging.LogRecord) -> bool:
    """aiohttp quotes a malformed request, and so perhaps a credential."""
    if record.exc_info and isinstance(error := record.exc_info[1], HttpProcessingError):
        record.msg, record.args = "Refused a request that is not valid HTTP (%s).", (type(error).__name__,)
        record.exc_info = None
    return True


_http_log.addFilter(_without_request_text)


def http_server(handler: Handler) -> web.Server:
    return web.Server(
        handler,
        access_log=None,
        logger=_http_log,
        auto_decompress=False,
        max_line_size=limits.LINE_BYTES,
        max_field_size=limits.LINE_BYTES,
    )


@dataclass(frozen=True, slots=True)
class Options:
    open: bool = False  # serve other machines without an access key
    paced: bool = False
    token: str | None = None
    max_calls: int | None = None
    observer: Observer | None = None


class Proxy:
    """Serves inside `async with`. Leaving it finishes what is in flight."""

    def __init__(self, config: Config, plan: Plan, options: Options | None = None) -> None:
        options = options or Options()
        self.config = config
        self._plan = plan
        self._host, self.port = split_address(config.listen)
        if not is_loopback(self._host) and config.access_key is None and not options.open:
            raise InputError(
                f"{config.listen} can be reached from other machines. Set `access_key` (or RAGSNAP_ACCESS_KEY), "
                "or pass --open to let anyone in."
            )
        self.token = options.token or secrets.token_urlsafe(24)
        self.runs = Runs(config)
        self.upstreams = Upstreams(config.upstreams, options.max_calls)
        self.front = Front(
            Gate(self._host, config.access_key),
            self.runs,
            Modes(self.upstreams, paced=options.paced),
            Control(config, self.runs, self.token),
            options.observer,
        )
        self.own_urls: dict[str, str] = {}  # of the upstreams that have a port of their own
        self.impatient = asyncio.Event()  # set it to stop without waiting for what is in flight
        self._listeners: list[tuple[asyncio.Server, web.Server]] = []
        self._stack = AsyncExitStack()

    @property
    def url(self) -> str:
        return base_url(self._host, self.port)

    @property
    def run(self) -> Run:
        return self.runs.named(DEFAULT)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.upstreams.close)
            stack.push_async_callback(self.runs.close)
            stack.push_async_callback(self._stop_listening)
            # Ports first, so that one in use leaves no empty snapshot behind.
            self.port = await self._bind(self.front.handle, self.port, "--listen")
            for name, upstream in self.config.upstreams.items():
                if upstream.port is not None:
                    handler = partial(self.front.handle, upstream=name)
                    port = await self._bind(handler, upstream.port, f"the `port` of upstream '{name}'")
                    self.own_urls[name] = base_url(self._host, port)
            await self.runs.start(DEFAULT, self._plan)
            for listener, _ in self._listeners:
                await listener.start_serving()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error: object) -> None:
        if error[0] is not None:
            self.impatient.set()
        await self._stack.aclose()

    async def _bind(self, handler: Handler, port: int, setting: str) -> int:
        server = http_server(handler)
        loop = asyncio.get_running_loop()
        try:
            listener = await loop.create_server(server, self._host, port, backlog=2048, start_serving=False)
            self._listeners.append((listener, server))
        except OSError as error:
            cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
            raise InputError(
                f"Cannot listen on {self._host}:{port}: {cause}. Stop what uses it, or change {setting}."
            ) from None
        return int(listener.sockets[0].getsockname()[1])

    async def _stop_listening(self) -> None:
        for listener, _ in self._listeners:
            listener.close()
        # A request whose client has left is in flight too: its answer is paid for.
        settled = asyncio.ensure_future(self._settled())
        impatient = asyncio.ensure_future(self.impatient.wait())
        await asyncio.wait([settled, impatient], return_when=asyncio.FIRST_COMPLETED)
        settled.cancel()
        impatient.cancel()
        for task in list(self.front.working):
            task.cancel()
        for _, server in self._listeners:
            server.pre_shutdown()
            with suppress(TimeoutError):
                await server.shutdown(timeout=0.1 if self.impatient.is_set() else 10)

    async def _settled(self) -> None:
        # Only what had begun: clients that keep their connections busy must not hold the proxy up.
        self.front.closing = True
        await asyncio.gather(*(run.settled() for run in self.runs.all()))
