"""The list of snapshots."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aiohttp import web

from ....store.rows import Totals
from ....store.snapshot import Snapshot
from ....traffic.errors import RagsnapError
from ....traffic.messages import iso_time
from ....traffic.text import period
from ..rendering import Paged, page
from ..workspace import Workspace, state_of

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class SnapshotOverview:
    id: str | None  # None if a recorder changed it while it was computed
    sealed: bool
    bytes: int
    exchanges: int
    provisional: int
    recorded: str
    upstreams: dict[str, int]  # how many exchanges each has


def overview_of(workspace: Workspace, file: Path) -> SnapshotOverview:
    def read() -> SnapshotOverview:
        with Snapshot(file) as snapshot:
            return _overview(snapshot)

    return workspace.cached(("overview", state_of(file)), read)


def _overview(snapshot: Snapshot) -> SnapshotOverview:
    """Unlike `summarise`, this takes no steady copy, which would keep a recorder waiting."""
    version = snapshot.version()
    snapshot_id, totals = snapshot.id_as_of(snapshot.rule_lines(), {}), snapshot.totals()
    whole = Totals.of(list(totals.values())) if totals else None
    return SnapshotOverview(
        id=snapshot_id if snapshot.version() == version else None,
        sealed=snapshot.sealed,
        bytes=snapshot.path.stat().st_size,
        exchanges=whole.exchanges if whole else 0,
        provisional=whole.provisional if whole else 0,
        recorded=period(iso_time(whole.oldest), iso_time(whole.newest)) if whole else "",
        upstreams={name: each.exchanges for name, each in totals.items()},
    )


def _overview_or_problem(workspace: Workspace, file: Path) -> SnapshotOverview | str:
    try:
        return overview_of(workspace, file)
    except (RagsnapError, OSError) as error:
        return str(error)


@routes.get("/snapshots")
@page("snapshots/list")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    files = workspace.snapshot_files()
    paged = Paged.of(request, list(files))
    overviews = {name: _overview_or_problem(workspace, files[name]) for name in paged.rows}
    return {"paged": paged, "overviews": overviews, "names": list(files)}
