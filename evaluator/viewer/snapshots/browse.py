"""One snapshot's exchanges in the order of recording: all of them, or those with some words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from aiohttp import web

from ....store.documents import texts_of
from ....store.fulltext.hits import matches_in, not_searched
from ....store.fulltext.index import FullTextIndex
from ....store.fulltext.query import SearchQuery
from ....store.schema import damaged
from ....store.snapshot import Snapshot
from ....store.summary import check_upstream
from ....traffic.rules import Rules
from ..rendering import PAGE_ROWS, Paged, number_in, page
from ..workspace import Workspace
from .catalogue import overview_of
from .jobs import Unfinished, outcome
from .rows import ExchangeRow

routes = web.RouteTableDef()

Address = tuple[bytes, int]  # a key and a position

_COUNTED = 200  # hits beyond the page; to count them all would take as long as the snapshot is
_LAST_PAGE = 10**9


@routes.get("/snapshots/one")
@page("snapshots/one")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    name, upstream = request.query.get("snapshot", ""), request.query.get("upstream") or None
    words = request.query.get("q", "").strip()
    file, query = workspace.snapshot_file(name), SearchQuery(words) if words else None
    overview = overview_of(workspace, file)
    values = {"name": name, "words": words, "upstream": upstream, "overview": overview}
    with Snapshot(file) as snapshot:
        check_upstream(snapshot, upstream)
        try:
            if query:
                chosen = _found(workspace, file, upstream, query, number_in(request, "page", 1))
            else:
                order = outcome(workspace, "order", [file], lambda _: _order(file))
                chosen = _Chosen(order.get(upstream, []))
        except Unfinished as unfinished:
            return values | {"unfinished": unfinished}
        paged = Paged.of(request, chosen.addresses)
        rows = list(_rows(snapshot, paged.rows, workspace, query))
    return values | {"chosen": chosen, "paged": paged, "rows": rows, "unfinished": None}


@dataclass(frozen=True, slots=True)
class _Chosen:
    addresses: list[Address]
    has_more: bool = False
    left_out: str = ""


def _order(file: Path) -> dict[str | None, list[Address]]:
    """Return each upstream's exchanges in the order of recording, and all of them under None."""
    with Snapshot(file) as snapshot:
        entries = sorted(
            (entry.moment, (entry.key, entry.position), entry.request.upstream)
            for entry in snapshot.entries()
        )
    order: dict[str | None, list[Address]] = {None: []}
    for _, address, upstream in entries:
        order[None].append(address)
        order.setdefault(upstream, []).append(address)
    return order


def _found(
    workspace: Workspace, file: Path, upstream: str | None, query: SearchQuery, number: int
) -> _Chosen:
    """Return the hits up to the page of this number, and some beyond it."""
    index = FullTextIndex(file)
    outcome(workspace, "index", [file], index.update, keep=False)
    most = min(max(number, 1), _LAST_PAGE) * PAGE_ROWS + _COUNTED
    found, binary = index.found(query, upstream, most + 1), index.binary(upstream)
    return _Chosen(found[:most], len(found) > most, not_searched(binary) if binary else "")


def _rows(
    snapshot: Snapshot,
    addresses: Sequence[Address],
    workspace: Workspace,
    query: SearchQuery | None,
) -> Iterator[ExchangeRow]:
    upstreams = snapshot.upstreams()

    @cache
    def rules_of(upstream: str) -> Rules:
        if upstream not in upstreams:
            raise damaged(snapshot.path, f"there are no match rules for {upstream!r}")
        return workspace.config.rules_for(upstreams[upstream])

    @cache
    def sequence(key: bytes) -> dict[int, ExchangeRow]:
        positions = {position for each, position in addresses if each == key}
        rows = {
            entry.position: ExchangeRow.of(entry, rules_of(entry.request.upstream))
            for entry in snapshot.entries(among=(key, key + b"\0"))
            if entry.position in positions
        }
        if query:
            for exchange in snapshot.exchanges(key):
                if row := rows.get(exchange.position):
                    matches = matches_in(texts_of(exchange), query)
                    rows[exchange.position] = replace(row, matches=matches)
        return rows

    for key, position in addresses:
        # A recorder may have just put a shorter sequence in the place of failures.
        if row := sequence(key).get(position):
            yield row
