"""Which addresses stand for a run's upstreams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from ...traffic.upstream import Upstream
from ...traffic.urls import origin_of
from ..request.access import is_loopback
from ..runs import Run
from .hosts import fits

Origin = tuple[str, str, int]  # scheme, host, port

_THIS_MACHINE = ("localhost", "127.0.0.1")


@dataclass(frozen=True, slots=True)
class UpstreamAddress:
    """A place at which a client may look for an upstream."""

    scheme: str
    host: str
    port: int
    base: str  # the path under which the upstream lies
    upstream: str

    @property
    def origin(self) -> Origin:
        return self.scheme, self.host, self.port

    def covers(self, origin: Origin, target: str) -> bool:
        if origin != self.origin or not target.startswith(self.base):
            return False
        return target.removeprefix(self.base)[:1] in ("", "/", "?")


def is_allowed(allow_hosts: Sequence[str], host: str, port: int) -> bool:
    return fits(tuple(allow_hosts), host, port)


def _at(url: str, upstream: str) -> Iterator[UpstreamAddress]:
    scheme, host, port = origin_of(url)
    for spelling in _THIS_MACHINE if host in _THIS_MACHINE else (host,):
        yield UpstreamAddress(scheme, spelling, port, urlsplit(url).path, upstream)


def intercepted(run: Run) -> Iterator[UpstreamAddress]:
    """Yield each upstream's own address, and those in its `intercept`."""
    for name, service in run.services.items():
        upstream = service.upstream
        for url in filter(None, (upstream.url or upstream.vendor_url, *upstream.intercept)):
            yield from _at(url, name)


def _stands_for_vendor(name: str, upstream: Upstream) -> bool:
    """A preset alone does not say so: DeepSeek has OpenAI's, and must not get OpenAI's key."""
    if upstream.url in (None, upstream.vendor_url) or name == upstream.preset:
        return True
    return is_loopback(origin_of(upstream.url or "")[1])


def _vendors(run: Run) -> Iterator[UpstreamAddress]:
    for name, service in run.services.items():
        upstream = service.upstream
        if upstream.vendor_url and _stands_for_vendor(name, upstream):
            yield from _at(upstream.vendor_url, name)


def guarded(run: Run, allow_hosts: Sequence[str]) -> list[UpstreamAddress]:
    """List the addresses on other machines at which a client could reach an upstream unfrozen."""
    return [
        address
        for address in dict.fromkeys([*intercepted(run), *_vendors(run)])
        if not is_loopback(address.host)
        and not is_allowed(allow_hosts, address.host, address.port)
        and run.plan.mode_of(address.upstream) != "live"
    ]
