"""How two snapshots differ, as `ragsnap snapshot diff` finds it."""

from typing import Any

from aiohttp import web

from ....store.snapshot import Snapshot
from ....store.verify import screen
from ....traffic.progress import Progress
from ...sources.diff import Diff, diff
from ..rendering import Paged, page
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
    parts: dict[str, list[Any]] = {
        "rankings": found.rankings,
        "pages": found.pages,
        "others": found.others,
    }
    part = request.query.get("part") or next((name for name in parts if parts[name]), "rankings")
    if part not in parts:
        raise web.HTTPBadRequest(text=f"`part` in the address must be one of {', '.join(parts)}.")
    return values | {"diff": found, "part": part, "paged": Paged.of(request, parts[part])}
