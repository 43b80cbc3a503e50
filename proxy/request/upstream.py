"""The only place that opens connections upstream."""

import asyncio
import socket
import ssl
import time
from collections import Counter, deque
from contextlib import suppress
from functools import cached_property, lru_cache

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from ...traffic import limits
from ...traffic.coding import without_stale_checksums
from ...traffic.messages import Headers, Request, end_to_end, portable_headers
from ...traffic.protocols.pages import SITES, page_url, site_of, site_url
from ...traffic.upstream import Upstream
from ..config import Config
from ..intercept.hosts import SitePatterns, is_private
from ..intercept.roots import check_ca_file, named_roots, trusting
from .call import Failure

_CONNECT_SECONDS = 15
_NOT_FORWARDED = ("host", "content-length", "expect")


class Pacer:
    """At most `calls` in any stretch of `period` seconds."""

    def __init__(self, calls: int, period: float) -> None:
        # The upstream counts arrivals, which may lie closer together than our departures.
        self._period = period + min(0.05 * period, 0.5)
        self._starts: deque[float] = deque(maxlen=calls)
        self._queue = asyncio.Lock()

    async def turn(self) -> None:
        async with self._queue:
            if len(self._starts) == self._starts.maxlen:
                await asyncio.sleep(self._starts[0] + self._period - time.monotonic())
            self._starts.append(time.monotonic())


class _SiteResolver(aiohttp.ThreadedResolver):
    """Gives only the addresses that `sites` allows, so that what is judged is what is dialled."""

    def __init__(self, patterns: SitePatterns) -> None:
        super().__init__()
        self._patterns = patterns

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        allowed = [each for each in found if self._patterns.may_dial(host, port, each["host"])]
        if found and not allowed:
            message = (
                f"{host} is at the private address {found[0]['host']}, so it was not asked. "
                f"To record it, add --sites {host}; to keep it live, list it in `allow_hosts`."
            )
            raise Failure(403, "private_address", message)
        return allowed


class UpstreamClient:
    def __init__(self, config: Config, max_calls: int | None = None) -> None:
        self._config = config
        self._configured = configured = config.upstreams
        self._outgoing_proxy = config.outgoing_proxy
        self._roots = named_roots()
        if config.ca_file:
            check_ca_file(config.ca_file)
            self._roots.append(config.ca_file)
        self._pacers = {name: Pacer(*each.rate) for name, each in configured.items() if each.rate}
        self._max_calls = max_calls
        self._session: aiohttp.ClientSession | None = None
        self._site_session: aiohttp.ClientSession | None = None
        self.calls: Counter[str] = Counter()

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        return trusting(self._roots)

    def _tls(self, base: str) -> ssl.SSLContext | bool:
        """Roots are slow to load, and plain HTTP needs none."""
        return self._trust if base.lower().startswith("https:") else True

    def _client(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = self._new_session()
        return self._session

    def _new_session(self, resolver: AbstractResolver | None = None) -> aiohttp.ClientSession:
        # Idle connections go before uvicorn's five seconds, so none is used as it closes.
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=4, resolver=resolver)
        # Unlike a client, a proxy adds nothing, keeps nothing and decodes for itself.
        session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
            max_line_size=limits.LINE_BYTES,
            max_field_size=limits.LINE_BYTES,
        )
        session._retry_connection = False  # or aiohttp would send a PUT or DELETE twice
        return session

    def send(
        self, method: str, base: str, target: str, headers: Headers, body: object, via: str | None
    ) -> "aiohttp.client._RequestContextManager":
        url = _url(base, target)
        return self._client().request(
            method,
            url,
            headers=headers,
            data=body,
            allow_redirects=False,
            proxy=via,
            ssl=self._tls(base),
        )

    async def admit(self, name: str) -> None:
        """Count a call to this upstream, and wait until its `rate` allows it."""
        if self._max_calls is not None and self.calls.total() >= self._max_calls:
            raise Failure(
                400, "max_calls", f"the limit of --max-calls {self._max_calls} is reached."
            )
        self.calls[name] += 1
        if name in self._pacers:
            await self._pacers[name].turn()

    async def ask(self, request: Request) -> aiohttp.ClientResponse:
        """Returns once the head of the answer is in. The caller releases it."""
        name = request.upstream
        if name == SITES and name not in self._configured:
            return await self._ask_site(request)
        upstream = self._configured.get(name)
        if upstream is None or upstream.url is None:
            message = (
                f"upstream '{name}' has no address here. "
                f"Start the proxy with --upstream {name}=URL."
            )
            raise Failure(400, "no_address", message)
        await self.admit(name)
        headers = _forwarded(request)
        via = None if upstream.direct else self._outgoing_proxy
        try:
            async with asyncio.timeout(upstream.timeout):
                return await self.send(
                    request.method, upstream.url, request.target, headers, request.body or None, via
                )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                self.calls[name] -= 1  # nothing was sent, so nothing was spent
            elif isinstance(error, TimeoutError):
                raise too_slow(name, upstream) from None
            message = f"cannot reach upstream '{name}' at {upstream.url}: {_cause(error)}"
            raise Failure(502, "unreachable", message, retry=True) from None

    async def _ask_site(self, request: Request) -> aiohttp.ClientResponse:
        """The request names its host, so the local config alone says whether that is dialled."""
        scheme, host, port = site_of(page_url(request))
        site = site_url(scheme, host, port)
        if not request.target.startswith(f"/{site}/"):
            raise Failure(400, "bad_target", f"the URL of a page on this site starts with {site}/.")
        if not self._config.records_site(site):
            message = f"`sites` does not cover {site}, so it was not asked. Add --sites {host}."
            raise Failure(403, "not_a_site", message)
        await self.admit(SITES)
        patterns = SitePatterns(self._config.sites)
        if self._site_session is None:
            self._site_session = self._new_session(_SiteResolver(patterns))
        via = None if is_private(host) else self._outgoing_proxy
        try:
            async with asyncio.timeout(self._config.site_timeout):
                if via:
                    with suppress(OSError):  # A company's proxy may know names that we do not.
                        await _SiteResolver(patterns).resolve(host, port, socket.AF_UNSPEC)
                return await (self._client() if via else self._site_session).request(
                    request.method,
                    _url(site, request.target.removeprefix(f"/{site}")),
                    headers=_forwarded(request),
                    data=request.body or None,
                    allow_redirects=False,
                    proxy=via,
                    ssl=self._tls(site),
                )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _site_failure(error, via) from None

    async def close(self) -> None:
        for session in filter(None, (self._session, self._site_session)):
            await session.close()


def _forwarded(request: Request) -> Headers:
    return tuple(pair for pair in end_to_end(request.headers) if pair[0] not in _NOT_FORWARDED)


def _site_failure(error: Exception, via: str | None) -> Failure:
    """The words become a stored page, so they are the same on every machine."""
    wants_login = isinstance(error, aiohttp.ClientHttpProxyError) and error.status == 407
    no_proxy = isinstance(
        error, aiohttp.ClientProxyConnectionError | aiohttp.ClientConnectorDNSError
    )
    if via and (wants_login or no_proxy):
        message = "the outgoing proxy did not connect. Check `outgoing_proxy`."
        return Failure(502, "outgoing_proxy", message, retry=True)
    if isinstance(error, TimeoutError):
        return Failure(504, "timeout", "the site did not answer in time.")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = "the site's certificate was refused."
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        cause = "the site's name is unknown."
    elif isinstance(error, aiohttp.ClientConnectorError | aiohttp.ClientHttpProxyError):
        cause = "the site took no connection."
    else:
        cause = "the site gave no answer in HTTP."
    return Failure(502, "unreachable", cause)


def too_slow(name: str, upstream: Upstream) -> Failure:
    message = (
        f"upstream '{name}' did not answer within {upstream.timeout:g} s. "
        "Its `timeout` sets this limit."
    )
    return Failure(504, "timeout", message, retry=True)


def _cause(error: Exception) -> str:
    """Never `str(error)`, which may quote the URL and a credential in it."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = getattr(error.certificate_error, "verify_message", "invalid")
        return f"its certificate was refused ({reason}). For a private authority, set `ca_file`."
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        return "the outgoing proxy did not connect. Check `outgoing_proxy`."
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it closed the connection."
    if isinstance(error, aiohttp.ClientResponseError):
        return "its reply is not HTTP. Check the URL."
    return (
        f"{str(getattr(error, 'strerror', None) or type(error).__name__).lower()}. Is it running?"
    )


@lru_cache(maxsize=64)
def _url(base: str, target: str) -> URL:
    """The target rides in the path, untouched, and so cannot name another host."""
    parsed = URL(base)
    path = parsed.raw_path.rstrip("/") + target
    return URL.build(
        scheme=parsed.scheme,
        authority=parsed.raw_authority,
        path=path if path.startswith("/") else f"/{path}",
        encoded=True,
    )


def answer_headers(response: aiohttp.ClientResponse, request: Request, base: str) -> Headers:
    received = tuple((name.lower(), value) for name, value in response.headers.items())
    headers = portable_headers(received, request, base)
    if request.upstream == SITES and not base:  # A page's client knows its real address.
        headers = (
            *(pair for pair in headers if pair[0] != "location"),
            *(pair for pair in received if pair[0] == "location"),
        )
    return without_stale_checksums(headers)
