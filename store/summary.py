"""What `snapshot list`, `show` and `requests` say of a snapshot."""

from dataclasses import dataclass

from ..traffic.errors import InputError, suggestion
from ..traffic.messages import iso_time
from .schema import FORMAT_VERSION
from .snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class UpstreamSummary:
    preset: str | None
    exchanges: int
    requests: int
    provisional: int


@dataclass(frozen=True, slots=True)
class Summary:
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


def summarise(snapshot: Snapshot) -> Summary:
    with snapshot.steady():
        snapshot_id, totals, upstreams = snapshot.id(), snapshot.totals(), snapshot.upstreams()
    presets = {name: upstream.preset for name, upstream in upstreams.items()}
    parts = totals.values()
    return Summary(
        name=snapshot.name,
        id=snapshot_id,
        path=str(snapshot.path),
        format=FORMAT_VERSION,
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


@dataclass(frozen=True, slots=True)
class Listed:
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


def listing(snapshot: Snapshot, upstream: str | None = None) -> list[Listed]:
    """By upstream and target, with the answers of a sequence in order."""
    if upstream is not None and upstream not in (known := snapshot.upstreams()):
        raise InputError(
            f"{snapshot.name} has no upstream '{upstream}'. {suggestion(upstream, known)}"
        )
    rows = [
        Listed(
            entry.key.hex(), entry.position, entry.request.upstream, entry.request.method, entry.request.target,
            entry.request.body[:2000].decode("utf-8", "replace"), entry.status, entry.size, entry.provisional,
            iso_time(entry.recorded_at),
        )
        for entry in snapshot.entries(upstream)
    ]  # fmt: skip
    return sorted(rows, key=lambda row: (row.upstream, row.target, row.body, row.key, row.position))
