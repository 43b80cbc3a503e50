"""How two snapshots differ, as `ragsnap snapshot diff` finds it."""

from typing import Any

from aiohttp import web

from ....store.snapshot import Snapshot
from ....store.verify import screen
from ....traffic.progress import Progress
from ...present import diff as drawn
from ...present.html import Links
from ...sources.diff import Diff, diff
from ..rendering import Paged, link, page
from ..workspace import Workspace
from .jobs import Unfinished, outcome

routes = web.RouteTableDef()


@routes.get("/snapshots/diff")
@page("snapshots/diff")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    a, b = request.query.get("a", ""), request.query.get("b", "")
    values = {"a": a, "b": b, "names": list(workspace.snapshot_files()), "unfinished": None}
    if not (a and b):
        return values | {"diff": None}
    files = workspace.snapshot_file(a), workspace.snapshot_file(b)

    def compare(_: Progress) -> Diff:
        with Snapshot(files[0]) as first, Snapshot(files[1]) as second:
            screen(first)
            screen(second)
            return diff(first, second, workspace.config)

    try:
        found = outcome(workspace, "diff", files, compare)
    except Unfinished as unfinished:
        return values | {"unfinished": unfinished}
    parts = {name: getattr(found, name) for name in drawn.PARTS}
    part = request.query.get("part") or next((name for name in parts if parts[name]), "rankings")
    if part not in parts:
        raise web.HTTPBadRequest(text=f"`part` in the address must be one of {', '.join(parts)}.")
    paged, sides = Paged.of(request, parts[part]), {"first": a, "second": b}
    return values | {
        "diff": found,
        "parts": drawn.PARTS,
        "part": part,
        "paged": paged,
        "summary": drawn.summary(found),
        "changes": drawn.changes(paged.rows, sides),
        "links": _links(sides),
    }


def _links(sides: dict[str, str]) -> Links:
    return {
        "snapshot": lambda side: link("/snapshots/one", snapshot=sides[side]),
        "exchange": lambda address: f"/snapshots/exchange?{address}",
    }
