"""Starts and stops the proxy."""

import asyncio
import secrets
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from ..traffic.errors import InputError
from ..traffic.urls import base_url, split_address
from .child import Addresses
from .config import Config
from .control.routes import Control
from .intercept.addresses import guarded
from .intercept.forward import ForwardProxy
from .intercept.guard import Guard
from .monitoring import Observer
from .ports import Listeners, http_server
from .protocols.batches import Batches
from .protocols.mcp import Mcp
from .protocols.sites import Sites
from .request.access import Gate, is_loopback
from .request.handler import RequestHandler
from .request.modes import Modes
from .request.upstream import UpstreamClient
from .runs import DEFAULT, Plan, Run, Runs


@dataclass(frozen=True, slots=True)
class Options:
    open: bool = False  # serve other machines without an access key
    paced: bool = False
    intercept: bool = False  # also act as HTTP_PROXY and HTTPS_PROXY
    guard: bool = False  # do that only for the upstreams' addresses on other machines
    intercept_pages: bool = False  # intercept if the first run has sites or recorded pages
    token: str | None = None
    max_calls: int | None = None
    observer: Observer | None = None
    metrics: bool = True


class Proxy:
    """Serves inside `async with`. Leaving it finishes what is in flight, unless it is private."""

    def __init__(self, config: Config, plan: Plan, options: Options | None = None) -> None:
        self._options = options = options or Options()
        self.config = config
        self._plan = plan
        self._host, self.port = split_address(config.listen)
        if not is_loopback(self._host) and config.access_key is None and not options.open:
            raise InputError(
                f"{config.listen} can be reached from other machines. Set `access_key` "
                "(or RAGSNAP_ACCESS_KEY), or pass --open to let anyone in."
            )
        self.token = options.token or secrets.token_urlsafe(24)
        self.runs = Runs(config)
        self.upstreams = UpstreamClient(config, options.max_calls)
        modes = Modes(config)
        self._mcp = Mcp(modes, self.upstreams, config)
        control = Control(config, self.runs, self.token, self.addresses)
        if options.metrics:
            from .metrics import Metrics

            control.metrics = Metrics()
        self._handler = RequestHandler(
            Gate(self._host, config.access_key),
            self.runs,
            {None: modes, "batch": Batches(modes), "mcp": self._mcp, "site": Sites(modes, config)},
            self.upstreams,
            control,
            paced=options.paced,
            observer=options.observer,
        )
        self.impatient = asyncio.Event()  # set it to stop without waiting for what is in flight
        self._own_ports: dict[str, int] = {}
        self._forward: ForwardProxy | None = None
        self._forward_port: int | None = None
        self._guard: Guard | None = None
        self._listeners = Listeners()
        self._stack = AsyncExitStack()

    @classmethod
    def private(
        cls, config: Config, plan: Plan, options: Options | None = None, *, at_listen: bool = False
    ) -> Self:
        """Make a proxy for one command, session or test.

        It takes free loopback ports and needs no access key, unless `at_listen` keeps the config's
        for a service that expects them. It stops without waiting, since its owner has waited for
        the last receipt.
        """
        options = replace(options or Options(), metrics=at_listen)  # Nobody scrapes a free port.
        proxy = cls(config if at_listen else config.private(), plan, options)
        proxy.impatient.set()
        return proxy

    @property
    def url(self) -> str:
        return base_url(self._host, self.port)

    @property
    def own_urls(self) -> dict[str, str]:
        """These are the URLs of the upstreams that have a port of their own."""
        return {name: base_url(self._host, port) for name, port in self._own_ports.items()}

    @property
    def run(self) -> Run:
        return self.runs.named(DEFAULT)

    @property
    def intercepts(self) -> bool:
        """Whether the started proxy is HTTP_PROXY and HTTPS_PROXY for every host."""
        return self._options.intercept or (self._options.intercept_pages and self.run.has_pages)

    def addresses(self) -> Addresses:
        return Addresses(
            self.url,
            self.own_urls,
            self.config.access_key,
            self._forward_port,
            self._forward.trust_file if self._forward else None,
            self._guard,
        )

    async def settled(self) -> None:
        """Wait for the requests in flight, in every run."""
        for run in self.runs.all():
            await run.settled()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self.upstreams.close)
            stack.push_async_callback(self._mcp.close)
            stack.push_async_callback(self.runs.close)
            stack.push_async_callback(self._stop_listening)
            self.port = await self._listeners.bind(
                http_server(self._handler.handle), self._host, self.port, "--listen"
            )
            for name, upstream in self.config.upstreams.items():
                await self._bind_own_port(name, upstream.port)
            await self.runs.start(DEFAULT, self._plan)
            for name, service in self.run.services.items():  # a preset may ask for one, too
                await self._bind_own_port(name, service.upstream.port)
            if self.intercepts:
                await self._intercept()
            elif self._options.guard and (remote := guarded(self.run, self.config.allow_hosts)):
                self._guard = Guard(remote)
                await self._intercept()
            await self._listeners.start()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:
            self.impatient.set()
        await self._stack.aclose()

    async def _bind_own_port(self, name: str, port: int | None) -> None:
        if port is not None and name not in self._own_ports:
            server = http_server(partial(self._handler.handle, upstream=name))
            self._own_ports[name] = await self._listeners.bind(
                server, self._host, port, f"the `port` of '{name}'"
            )

    async def _intercept(self) -> None:
        ports = {self.port: None} | {port: name for name, port in self._own_ports.items()}
        forward = ForwardProxy(
            self.config, self.runs, self._handler, self.upstreams, ports, self._guard
        )
        self._forward_port = await self._listeners.bind(
            forward.server, "127.0.0.1", 0, "--intercept", forward.protocol
        )
        self._forward = forward
        await forward.create_authority()
        self.runs.on_start = forward.prepare_for_pages

    async def _stop_listening(self) -> None:
        self._listeners.stop_accepting()
        # Only what has begun is finished, or a client on a busy connection would hold the proxy up.
        self._handler.closing = True
        # A request whose client has left is in flight too: its answer is paid for.
        settled = asyncio.ensure_future(self.settled())
        impatient = asyncio.ensure_future(self.impatient.wait())
        await asyncio.wait([settled, impatient], return_when=asyncio.FIRST_COMPLETED)
        for task in (settled, impatient, *self._handler.working):
            task.cancel()
        await self._listeners.close_connections(0.1 if self.impatient.is_set() else 10)
        if self._forward is not None:
            await self._forward.close()
