"""Connects an evaluation to a proxy: one of its own, one that is running, or none."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from ...proxy.config import Config
from ...proxy.control.discovery import find_proxy, running_here, token_for
from ...proxy.runs import Plan
from ...proxy.server import Options, Proxy
from ...proxy.variables import variables
from ...traffic.errors import CheckFailed, InputError
from ...traffic.upstream import Upstream, completed
from ...traffic.urls import base_url, below, plain_url, split_address
from ..targets.spec import TargetSpec, Version

_GRACE_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Link:
    """The evaluation's side of the control API."""

    session: aiohttp.ClientSession
    url: str | None = None  # None: there is no proxy
    token: str | None = None
    access_key: str | None = None
    expects_traffic: bool = False
    own: Proxy | None = None

    async def control(self, method: str, route: str, body: object = None) -> dict[str, Any]:
        try:
            async with self.session.request(
                method,
                f"{self.url}/_ragsnap/runs/{route}",
                json=body,
                headers={"Authorization": f"Bearer {self.token}"},
            ) as reply:
                answer = dict(await reply.json())
        except (aiohttp.ClientError, OSError, ValueError):
            raise CheckFailed(
                f"The proxy at {self.url} does not answer. Is it still running?"
            ) from None
        if reply.status != 200:
            raise InputError(f"The proxy at {self.url} says: {answer.get('error')}")
        return answer


def client_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
        timeout=aiohttp.ClientTimeout(total=None),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@asynccontextmanager
async def own_proxy(
    config: Config, plan: Plan, options: Options | None = None, *, at_listen: bool = False
) -> AsyncIterator[Link]:
    """On a free loopback port, or `at_listen` where a running service expects it."""
    config = config if at_listen else config.private()
    async with Proxy(config, plan, options) as proxy, client_session() as session:
        yield Link(
            session, proxy.url, proxy.token, config.access_key, plan.snapshot is not None, proxy
        )
        # What is in flight now belongs to a case that timed out.
        with suppress(TimeoutError):
            await asyncio.wait_for(
                asyncio.gather(*(run.settled() for run in proxy.runs.all())), _GRACE_SECONDS
            )
        proxy.impatient.set()


@asynccontextmanager
async def found_proxy(config: Config, target: TargetSpec, named: str | None) -> AsyncIterator[Link]:
    """For an evaluation without a snapshot of its own."""
    async with client_session() as session:
        if target.is_recorded and named is None:
            url = await _proxy_behind(session, target.url or "")
        elif named or target.watch_proxy or "RAGSNAP_URL" in variables():
            url = find_proxy(named, None).url
        else:
            url = running_here()
        if url is not None:
            yield Link(session, url, token_for(url), config.access_key, expects_traffic=True)
        elif target.url is None and config.upstreams:
            async with own_proxy(
                config, Plan("live", None), Options(intercept=True)
            ) as link:  # so that its variables are set
                yield link
        else:
            yield Link(
                session,
                access_key=config.access_key if _is_listen(config, target.url or "") else None,
            )


async def _proxy_behind(session: aiohttp.ClientSession, url: str) -> str | None:
    """The origin of a URL, if that is a proxy whose token we have. A URL that names its run is left in it."""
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


def _configured(config: Config, target: TargetSpec) -> tuple[str, str] | None:
    """The upstream that the target's URL means, directly or by way of the proxy, and the rest of that URL."""
    if target.lightrag is not None and target.lightrag.url is None:
        for name, upstream in config.upstreams.items():
            if upstream.preset == "lightrag":
                return name, ""
    host, port = split_address(config.listen)
    for name, upstream in config.upstreams.items():
        own_port = [base_url(host, upstream.port)] if upstream.port else []
        for base in (upstream.url or "", f"{base_url(host, port)}/{name}", *own_port):
            if (rest := below(base, target.url or "")) is not None:
                return name, rest
    return None


def behind_proxy(
    config: Config, version: Version, name: str | None = None
) -> tuple[Config, Version]:
    """Make a service that is the target into an upstream, under `name` or under its usual one."""
    target = version.target
    if not target.is_recorded:
        return config, version
    url = target.url or ""
    if found := _configured(config, target):
        usual, rest = found
        upstream = config.upstreams[usual]
    elif target.kind == "lightrag":
        usual, rest = "lightrag", ""
        upstream = config.upstreams.get(usual, completed(usual, Upstream())).model_copy(
            update={"url": url}
        )
    else:
        usual, rest = "pipeline", url.removeprefix(_origin(url))
        upstream = completed(
            usual,
            Upstream.model_validate(
                {"url": _origin(url), "routes": {"path": "*", "sampled": True}}
            ),
        )
    name = name or usual
    upstreams = config.upstreams | {name: upstream.model_copy(update={"port": None})}
    return config.model_copy(update={"upstreams": upstreams}), replace(
        version, proxy_path=f"/{name}{rest}"
    )


@asynccontextmanager
async def connected(
    config: Config,
    versions: Sequence[Version],
    plan: Plan | None,
    *,
    proxy_url: str | None,
    options: Options,
) -> AsyncIterator[tuple[Link, list[Version]]]:
    """With a plan, a proxy of its own. The versions differ only in their parameters."""
    if plan is None:
        async with found_proxy(config, versions[0].target, proxy_url) as link:
            yield link, list(versions)
        return
    placed = [behind_proxy(config, version) for version in versions]
    async with proxy_for(versions, placed[0][0], plan, options) as link:
        yield link, [version for _, version in placed]


def proxy_for(
    versions: Sequence[Version], config: Config, plan: Plan, options: Options | None = None
) -> AbstractAsyncContextManager[Link]:
    """One of its own that suits these targets."""
    options = replace(
        options or Options(), intercept=any(version.target.url is None for version in versions)
    )
    return own_proxy(
        config, plan, options, at_listen=any(version.target.watch_proxy for version in versions)
    )
