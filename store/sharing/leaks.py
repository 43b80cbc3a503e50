"""Finds the keys that a snapshot still holds, before it is passed on."""

from collections.abc import Iterator, Mapping
from itertools import islice

from ...traffic.bodies import as_bytes
from ...traffic.credentials.suspects import Leak, leaks
from ...traffic.credentials.values import DIGEST, Secrets
from ...traffic.key import Matcher
from ...traffic.messages import Request
from ...traffic.text import shorten
from ...traffic.upstream import Upstream
from ..snapshot import Snapshot
from ..userfiles.environment import secret_values


def first_leaks(snapshot: Snapshot, local: Mapping[str, Upstream], most: int) -> list[Leak]:
    return list(islice(_every_leak(snapshot, local), most))


def _every_leak(snapshot: Snapshot, local: Mapping[str, Upstream]) -> Iterator[Leak]:
    known = Secrets(secret_values())
    matchers = {
        name: (Matcher(stored.rules), Matcher(extended))
        for name, stored in snapshot.upstreams().items()
        if name in local
        and (extended := stored.rules.extended(local[name].matching())).credentials
        != stored.rules.credentials
    }
    for exchange in snapshot.exchanges():
        yield from leaks(exchange, known)
        request = exchange.request
        if request.upstream in matchers:
            then, now = (each.identify(request).request for each in matchers[request.upstream])
            # Where the declared place holds a digest, nothing is given away.
            if then != now and _digests(then) == _digests(now):
                where = f"{shorten(request.upstream, 64)}, in the request"
                yield Leak(exchange.key.hex(), where, "a credential that your config declares", "")


def _digests(request: Request) -> int:
    return len(DIGEST.findall(as_bytes(request.target) + request.body))
