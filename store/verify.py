"""Checks that a snapshot holds what it says it holds."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from ..traffic.errors import InputError
from ..traffic.key import Matcher
from ..traffic.messages import Exchange
from ..traffic.shortcuts import METHOD, derive
from ..traffic.upstream import StoredUpstream
from .schema import damaged, reading
from .short_reads import SMALL_FILE_BYTES
from .snapshot import Snapshot

_log = logging.getLogger("ragsnap")


def consistent(
    upstreams: Mapping[str, StoredUpstream], exchanges: Iterable[Exchange]
) -> Iterator[Exchange]:
    """Pass on exchanges that come in key order. Raise ValueError at one with a wrong key."""
    matcher_for = cache(lambda name: Matcher(upstreams[name].rules))
    key, position = b"", -1
    for exchange in exchanges:
        if exchange.request.upstream not in upstreams:
            raise ValueError(f"there are no match rules for {exchange.request.upstream!r}")
        try:
            proper_key = matcher_for(exchange.request.upstream).key(exchange.request)
        except InputError as error:
            raise ValueError(error) from None
        if proper_key != exchange.key:
            raise ValueError(f"request {exchange.key.hex()[:12]} does not match its key")
        due = position + 1 if exchange.key == key else 0
        if exchange.key < key or exchange.position != due:
            raise ValueError(f"the answers to request {exchange.key.hex()[:12]} are out of order")
        key, position = exchange.key, exchange.position
        yield exchange


def _check_structure(snapshot: Snapshot) -> None:
    faults = snapshot.integrity_faults()
    if faults is None:
        _log.warning(
            "%s is being recorded into, so SQLite's check of its pages was left out. "
            "Every body and key is still checked.",
            snapshot.path,
        )
    elif faults:
        raise damaged(snapshot.path, f"SQLite reports {faults[0].splitlines()[-1]!r}")
    for _ in snapshot.unused_bodies():
        pass  # reading a body checks its hash


def verified(snapshot: Snapshot) -> Iterator[Exchange]:
    """Yield every exchange, after checking it. Raise DamagedSnapshot at the first fault."""
    with reading(snapshot.path):
        _check_structure(snapshot)
        yield from consistent(snapshot.upstreams(), snapshot.exchanges())


def verify(snapshot: Snapshot) -> int:
    """Run every check, and return the number of exchanges."""
    with snapshot.steady():
        upstreams, number = snapshot.upstreams(), 0
        for exchange in verified(snapshot):
            _check_shortcuts(snapshot, exchange, upstreams[exchange.request.upstream])
            number += 1
        return number


def _check_shortcuts(snapshot: Snapshot, exchange: Exchange, upstream: StoredUpstream) -> None:
    """A value may be missing, or of another method. No copy takes these, so only `verify` looks."""
    found = snapshot.shortcuts(exchange.key, exchange.position)
    proper = cache(lambda: derive(exchange.key, exchange.request, upstream))
    for column in ("fingerprint", "outline"):
        value = getattr(found, column)
        is_used = isinstance(value, bytes) and value.startswith(METHOD)
        if is_used and value != getattr(proper(), column):
            raise damaged(
                snapshot.path, f"request {exchange.key.hex()[:12]} does not match its {column}"
            )


def screen(snapshot: Snapshot) -> None:
    """Refuse a damaged file at once if it is small. A larger one is checked as it is read."""
    if snapshot.path.stat().st_size <= SMALL_FILE_BYTES:
        _check_structure(snapshot)
        for _ in snapshot.exchanges():
            pass
