"""How two snapshots differ, as `ragsnap snapshot diff` finds it."""

from typing import Any

from aiohttp import web

from ....store.snapshot import Snapshot
from ....store.verify import screen
from ....traffic.progress import Progress
from ...sources.diff import Diff, diff
from ..pages import Paged, page
from ..place import Place
from .jobs import Unfinished, outcome

routes = web.RouteTableDef()


@routes.get("/snapshots/diff")
@page("snapshots/diff")
def show(request: web.Request, place: Place) -> dict[str, Any]:
    a, b = request.query.get("a", ""), request.query.get("b", "")
    values = {"a": a, "b": b, "names": list(place.snapshot_files()), "unfinished": None}
    if not (a and b):
        return values | {"diff": None}
    files = place.snapshot_file(a), place.snapshot_file(b)

    def compare(_: Progress) -> Diff:
        with Snapshot(files[0]) as first, Snapshot(files[1]) as second:
            screen(first)
            screen(second)
            return diff(first, second, place.config)

    try:
        found = outcome(place, "diff", files, compare)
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
