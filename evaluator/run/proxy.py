"""Connects an evaluation to a proxy: one of its own, one that is running, or none."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import aiohttp

from ...proxy.child import ChildVariables
from ...proxy.config import Config
from ...proxy.control import calls
from ...proxy.control.client import ControlClient
from ...proxy.control.discovery import find_proxy, running_here, token_for
from ...proxy.history import run_mark
from ...proxy.receipt import Receipt
from ...proxy.runs import DEFAULT, Plan
from ...proxy.server import Options, Proxy
from ...store.userfiles.environment import variables
from ...traffic.errors import InputError
from ...traffic.upstream import Upstream, completed
from ...traffic.urls import base_url, below, plain_url, split_address
from ..targets.spec import TargetSpec, Version

_GRACE_SECONDS = 2


class ProxyConnection(ABC):
    """What an evaluation needs of a proxy, whichever kind it has."""

    session: aiohttp.ClientSession  # for the targets' requests too
    url: str | None  # None if there is no proxy
    access_key: str | None
    expects_traffic: bool  # if so, a pipeline that sends nothing through the proxy is in error

    @abstractmethod
    async def restart(self, run: str, repeat: int, version: Version, case: str) -> None:
        """Give a run a new, itemised receipt. Its modes and snapshot stay as they are."""

    @abstractmethod
    async def receipt(
        self, run: str, *, settled: bool = False, brief: bool = False
    ) -> Receipt | None:
        """Return a run's receipt, as `Run.receipt` does, or None if there is no proxy."""

    @abstractmethod
    async def variables(self, run: str) -> ChildVariables:
        """Return the variables that point a process at a run."""

    @abstractmethod
    async def end(self, run: str) -> None:
        """End a run, so that a proxy which lives on does not collect them."""

    @abstractmethod
    async def note_unrecorded(self, places: list[str]) -> None:
        """If a snapshot is being recorded, store that these places were reached directly."""


class OwnProxy(ProxyConnection):
    """A proxy in the evaluation's event loop, which is steered by plain calls."""

    def __init__(self, session: aiohttp.ClientSession, proxy: Proxy) -> None:
        self.session = session
        self.url = proxy.url
        self.access_key = proxy.config.access_key
        self.expects_traffic = proxy.run.plan.snapshot is not None
        self.proxy = proxy

    async def restart(self, run: str, repeat: int, version: Version, case: str) -> None:
        plan = replace(
            self.proxy.run.plan,
            repeat=repeat,
            aliases=version.aliases,
            version=version.id,
            itemised=True,
            run_mark=run_mark(case, version.id),
        )
        await self.proxy.runs.start(run, plan)

    async def receipt(self, run: str, *, settled: bool = False, brief: bool = False) -> Receipt:
        return await self.proxy.runs.named(run).receipt(settled=settled, brief=brief)

    async def variables(self, run: str) -> ChildVariables:
        return self.proxy.addresses().variables(self.proxy.runs.named(run))

    async def end(self, run: str) -> None:
        await self.proxy.runs.end(run)

    async def note_unrecorded(self, places: list[str]) -> None:
        await self.proxy.run.note_unrecorded(places)


class RunningProxy(ProxyConnection):
    """A proxy in another process, which is steered through its control API."""

    def __init__(self, session: aiohttp.ClientSession, url: str, access_key: str | None) -> None:
        self.session = session
        self.url = url
        self.access_key = access_key
        self.expects_traffic = True
        self._control = ControlClient(url, token_for(url))

    async def restart(self, run: str, repeat: int, version: Version, case: str) -> None:
        run_id = run_mark(case, version.id)
        call = calls.restart_itemised(run, repeat, version.aliases, version.id, run_id)
        await self._control.send_on(self.session, call)

    async def receipt(self, run: str, *, settled: bool = False, brief: bool = False) -> Receipt:
        call = calls.receipt(run, settled=settled, brief=brief)
        return await self._control.send_on(self.session, call)

    async def variables(self, run: str) -> ChildVariables:
        return await self._control.send_on(self.session, calls.variables(run))

    async def end(self, run: str) -> None:
        await self._control.send_on(self.session, calls.end(run))

    async def note_unrecorded(self, places: list[str]) -> None:
        await self._control.send_on(self.session, calls.note_unrecorded(DEFAULT, places))


class NoProxy(ProxyConnection):
    """The target is asked at its own address. That may be a proxy which cannot be steered."""

    def __init__(self, session: aiohttp.ClientSession, access_key: str | None) -> None:
        self.session = session
        self.url = None
        self.access_key = access_key
        self.expects_traffic = False

    async def restart(self, run: str, repeat: int, version: Version, case: str) -> None:
        pass

    async def receipt(self, run: str, *, settled: bool = False, brief: bool = False) -> None:
        return None

    async def variables(self, run: str) -> ChildVariables:
        return ChildVariables()

    async def end(self, run: str) -> None:
        pass

    async def note_unrecorded(self, places: list[str]) -> None:
        pass


def client_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@asynccontextmanager
async def own_proxy(
    config: Config, plan: Plan, options: Options | None = None, *, at_listen: bool = False
) -> AsyncIterator[OwnProxy]:
    """Start a private proxy for as long as the block lasts."""
    proxy = Proxy.private(config, plan, options, at_listen=at_listen)
    async with proxy, client_session() as session:
        yield OwnProxy(session, proxy)
        # What is still in flight belongs to a case that timed out.
        with suppress(TimeoutError):
            await asyncio.wait_for(proxy.settled(), _GRACE_SECONDS)


@asynccontextmanager
async def found_proxy(
    config: Config, target: TargetSpec, named: str | None
) -> AsyncIterator[ProxyConnection]:
    """Find the proxy, if any, for an evaluation that has no snapshot of its own."""
    async with client_session() as session:
        if target.is_recorded and named is None:
            url = await _proxy_behind(session, target.url or "")
        elif named or target.watch_proxy or "RAGSNAP_URL" in variables():
            url = find_proxy(named, None).url
        else:
            url = running_here()
        if url is not None:
            yield RunningProxy(session, url, config.access_key)
        elif target.url is None and config.upstreams:
            # A command or function expects the variables that name its upstreams.
            async with own_proxy(config, Plan("live", None), Options(intercept=True)) as connection:
                yield connection
        elif _is_listen(config, target.url or ""):
            yield NoProxy(session, config.access_key)
        else:
            yield NoProxy(session, access_key=None)


async def _proxy_behind(session: aiohttp.ClientSession, url: str) -> str | None:
    """Return the origin of a URL, if that is a proxy whose token is known.

    A URL that names a run is left in that run, so its proxy is not steered.
    """
    origin = _origin(url)
    if token_for(origin) is None or "/@" in url:
        return None
    with suppress(aiohttp.ClientError, OSError, ValueError, AttributeError):
        async with session.get(
            f"{origin}/_ragsnap/health", timeout=aiohttp.ClientTimeout(total=10)
        ) as reply:
            return origin if (await reply.json()).get("service") == "ragsnap" else None
    return None


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def _is_listen(config: Config, url: str) -> bool:
    return plain_url(_origin(url)) == plain_url(base_url(*split_address(config.listen)))


@dataclass(frozen=True, slots=True)
class _Placement:
    """The upstream that stands for a target."""

    name: str
    upstream: Upstream
    rest: str  # what follows the upstream's base in the target's URL


def _configured(config: Config, target: TargetSpec) -> _Placement | None:
    """Find the upstream that the target's URL means, directly or by way of the proxy."""
    if target.lightrag is not None and target.lightrag.url is None:
        for name, upstream in config.upstreams.items():
            if upstream.preset == "lightrag":
                return _Placement(name, upstream, "")
    host, port = split_address(config.listen)
    for name, upstream in config.upstreams.items():
        bases = [upstream.url or "", f"{base_url(host, port)}/{name}"]
        if upstream.port:
            bases.append(base_url(host, upstream.port))
        for base in bases:
            if (rest := below(base, target.url or "")) is not None:
                return _Placement(name, upstream, rest)
    return None


def _improvised(config: Config, target: TargetSpec) -> _Placement:
    """Make an upstream for a target that the config does not know."""
    url = target.url or ""
    if target.kind == "lightrag":
        upstream = config.upstreams.get("lightrag") or completed("lightrag", Upstream())
        return _Placement("lightrag", upstream.model_copy(update={"url": url}), "")
    origin = _origin(url)
    upstream = Upstream.model_validate({"url": origin, "routes": {"path": "*", "sampled": True}})
    return _Placement("pipeline", completed("pipeline", upstream), url.removeprefix(origin))


def behind_proxy(
    config: Config, version: Version, name: str | None = None
) -> tuple[Config, Version]:
    """Make a service that is the target into an upstream, under `name` or under its usual one."""
    if not version.target.is_recorded:
        return config, version
    placement = _configured(config, version.target) or _improvised(config, version.target)
    name = name or placement.name
    upstreams = config.upstreams | {name: placement.upstream.model_copy(update={"port": None})}
    config = config.model_copy(update={"upstreams": upstreams})
    return config, replace(version, proxy_path=f"/{name}{placement.rest}")


@asynccontextmanager
async def connected(
    config: Config,
    versions: Sequence[Version],
    plan: Plan | None,
    *,
    proxy_url: str | None,
    options: Options,
) -> AsyncIterator[tuple[ProxyConnection, list[Version]]]:
    """Yield a connection, and the versions as they are reached through it.

    With a plan, the evaluation gets a proxy of its own. The versions share one target, and differ
    only in their parameters.
    """
    if plan is None:
        async with found_proxy(config, versions[0].target, proxy_url) as connection:
            yield connection, list(versions)
        return
    # One that has its path already is replayed, and needs no address.
    unplaced = [version for version in versions if version.proxy_path is None]
    with_target = behind_proxy(config, unplaced[0])[0] if unplaced else config
    placed = [each if each.proxy_path else behind_proxy(config, each)[1] for each in versions]
    async with proxy_for(versions, with_target, plan, options) as connection:
        yield connection, placed


def check_sites_apply(versions: Sequence[Version]) -> None:
    """Refuse `sites` where no page could come to the proxy."""
    if all(version.target.url is not None for version in versions):
        raise InputError(
            "--sites records the pages that a command or a function fetches, and the target is a "
            "service. Leave it out, or start that service behind "
            "`ragsnap serve --intercept --sites PATTERN`."
        )


def proxy_for(
    versions: Sequence[Version], config: Config, plan: Plan, options: Options | None = None
) -> AbstractAsyncContextManager[OwnProxy]:
    """Start a private proxy that suits these versions' targets."""
    starts_children = any(version.target.url is None for version in versions)
    watched = any(version.target.watch_proxy for version in versions)
    options = replace(options or Options(), intercept=starts_children)
    return own_proxy(config, plan, options, at_listen=watched)
