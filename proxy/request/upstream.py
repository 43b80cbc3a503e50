"""The only place that opens connections upstream."""

import asyncio
import ssl
import time
from collections import Counter, deque
from functools import lru_cache
from pathlib import Path

import aiohttp
from yarl import URL

from ...traffic import limits
from ...traffic.coding import without_stale_checksums
from ...traffic.errors import InputError
from ...traffic.messages import Headers, Request, end_to_end, portable_headers
from ...traffic.upstream import Upstream
from ..config import Config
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


class UpstreamClient:
    def __init__(self, config: Config, max_calls: int | None = None) -> None:
        self._configured = configured = config.upstreams
        self._outgoing_proxy = config.outgoing_proxy
        self._trust: ssl.SSLContext | bool = _trusting(config.ca_file) if config.ca_file else True
        self._pacers = {name: Pacer(*each.rate) for name, each in configured.items() if each.rate}
        self._max_calls = max_calls
        self._session: aiohttp.ClientSession | None = None
        self.calls: Counter[str] = Counter()

    def _client(self) -> aiohttp.ClientSession:
        if self._session is None:
            # Unlike a client, a proxy adds nothing, keeps nothing and decodes for itself.
            self._session = aiohttp.ClientSession(
                # Idle connections go before uvicorn's five seconds, so none is used as it closes.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4, ssl=self._trust),
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
                max_line_size=limits.LINE_BYTES,
                max_field_size=limits.LINE_BYTES,
            )
            self._session._retry_connection = False  # or aiohttp would send a PUT or DELETE twice
        return self._session

    def send(
        self, method: str, base: str, target: str, headers: Headers, body: object, via: str | None
    ) -> "aiohttp.client._RequestContextManager":
        url = _url(base, target)
        return self._client().request(
            method, url, headers=headers, data=body, allow_redirects=False, proxy=via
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
        upstream = self._configured.get(name)
        if upstream is None or upstream.url is None:
            message = (
                f"upstream '{name}' has no address here. "
                f"Start the proxy with --upstream {name}=URL."
            )
            raise Failure(400, "no_address", message)
        await self.admit(name)
        headers = tuple(
            pair for pair in end_to_end(request.headers) if pair[0] not in _NOT_FORWARDED
        )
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

    async def close(self) -> None:
        if self._session is not None:
            await self._session.close()


def _trusting(ca_file: Path) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(ca_file)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"Cannot use the `ca_file` {ca_file}: {cause}.") from None
    return context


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
    return without_stale_checksums(portable_headers(received, request, base))
