"""What `snapshot list`, `show`, `requests` and `cat` say of a snapshot."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

from ..traffic.errors import InputError, RagsnapError, suggestion
from ..traffic.messages import Exchange, iso_time
from ..traffic.text import count
from .schema import format_of
from .snapshot import Snapshot

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class UpstreamSummary:
    preset: str | None
    exchanges: int
    requests: int
    provisional: int


@dataclass(frozen=True, slots=True)
class SnapshotSummary:
    name: str
    id: str
    path: str
    format: int
    sealed: bool
    bytes: int
    exchanges: int
    requests: int
    provisional: int
    oldest: str | None
    newest: str | None
    upstreams: dict[str, UpstreamSummary]


def summarise(snapshot: Snapshot) -> SnapshotSummary:
    with snapshot.steady():
        snapshot_id, totals, upstreams = snapshot.id(), snapshot.totals(), snapshot.upstreams()
    presets = {name: upstream.preset for name, upstream in upstreams.items()}
    parts = totals.values()
    return SnapshotSummary(
        name=snapshot.name,
        id=snapshot_id,
        path=str(snapshot.path),
        format=format_of(snapshot.path),
        sealed=snapshot.sealed,
        bytes=snapshot.path.stat().st_size,
        exchanges=sum(part.exchanges for part in parts),
        requests=sum(part.requests for part in parts),
        provisional=sum(part.provisional for part in parts),
        oldest=iso_time(min(part.oldest for part in parts)) if parts else None,
        newest=iso_time(max(part.newest for part in parts)) if parts else None,
        upstreams={
            name: UpstreamSummary(
                presets.get(name), part.exchanges, part.requests, part.provisional
            )
            for name, part in totals.items()
        },
    )


def summarise_all(paths: Iterable[Path]) -> list[SnapshotSummary]:
    """Summarise each file that can be read, and warn of the others."""
    summaries = []
    for path in paths:
        try:
            with Snapshot(path) as snapshot:
                summaries.append(summarise(snapshot))
        except RagsnapError as error:
            _log.warning("%s", error)
    return summaries


@dataclass(frozen=True, slots=True)
class ListedExchange:
    key: str
    position: int
    upstream: str
    method: str
    target: str
    body: str  # the start of the request's body
    status: int
    bytes: int
    provisional: bool
    recorded_at: str


def check_upstream(snapshot: Snapshot, upstream: str | None) -> None:
    if upstream is not None and upstream not in (known := snapshot.upstreams()):
        raise InputError(
            f"{snapshot.name} has no upstream '{upstream}'. {suggestion(upstream, known)}"
        )


def listing(snapshot: Snapshot, upstream: str | None = None) -> list[ListedExchange]:
    """List the exchanges in the order of recording."""
    check_upstream(snapshot, upstream)
    with snapshot.steady():
        rows = [
            (
                entry.moment,
                ListedExchange(
                    key=entry.key.hex(),
                    position=entry.position,
                    upstream=entry.request.upstream,
                    method=entry.request.method,
                    target=entry.request.target,
                    body=entry.request.body[:2000].decode("utf-8", "replace"),
                    status=entry.status,
                    bytes=entry.size,
                    provisional=entry.provisional,
                    recorded_at=iso_time(entry.recorded_at),
                ),
            )
            for entry in snapshot.entries(upstream)
        ]
    return [row for _, row in sorted(rows, key=itemgetter(0))]


def exchange_at(snapshot: Snapshot, key_prefix: str, number: int | None = None) -> Exchange:
    """Return a request with the answer of this number, counted from 1, or else with its last."""
    exchanges = list(snapshot.exchanges(snapshot.key(key_prefix)))
    if number is None:
        return exchanges[-1]
    if number > len(exchanges):
        answers = count(len(exchanges), "answer")
        raise InputError(f"That request has {answers}. Give a lower --position.")
    return exchanges[number - 1]
