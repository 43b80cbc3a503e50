"""The page of an item with the form that grades it, and the list of all."""

import asyncio
from typing import Any

from aiohttp import web

from ....traffic.errors import RagsnapError
from ...judgements.sample import SampleRow
from ..grades import grade_in, is_from_script, why_unwritable
from ..rendering import WORKSPACE, Paged, link, page, rendered
from ..workspace import Workspace
from .command import commands
from .items import items_of, save_grade

routes = web.RouteTableDef()


@routes.get("/sample")
async def resume(request: web.Request) -> web.Response:
    sample = await asyncio.to_thread(request.app[WORKSPACE].read_sample)
    raise web.HTTPSeeOther(_address(items_of(sample).next_blank()))


@routes.get("/sample/all")
@page("sample/all")
def listing(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    items = items_of(workspace.read_sample())
    is_done = bool(items.rows) and items.next_blank() is None
    return {
        "items": items,
        "file": workspace.sample,
        "paged": Paged.of(request, items.rows),
        "address": _address,
        "is_done": is_done,
        # Files are named after versions, so they are shown only when nothing is left to grade.
        "commands": commands(workspace, items.rows) if is_done else [],
    }


@routes.get("/sample/item")
@page("sample/item")
def show(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    return _item(request, workspace)


@routes.post("/sample/item")
async def grade(request: web.Request) -> web.Response:
    form = await request.post()
    given, seen = grade_in(form, "grade"), grade_in(form, "seen")
    return await asyncio.to_thread(_save, request, given, seen)


def _save(request: web.Request, given: int | None, seen: int | None) -> web.Response:
    workspace, row_id = request.app[WORKSPACE], request.query.get("id", "")
    try:
        items = save_grade(workspace.sample, row_id, given, seen=seen)
    except RagsnapError as error:
        values = _item(request, workspace) | {"fault": str(error)}
        return rendered(request, "sample/item", values, status=422)
    # An item whose grade was taken back is itself the next blank one.
    onward = _address(items.next_blank(items.place_of(row_id)))
    if is_from_script(request):  # The page's script goes there itself.
        return web.Response(text=onward)
    raise web.HTTPSeeOther(onward)


def _item(request: web.Request, workspace: Workspace) -> dict[str, Any]:
    items = items_of(workspace.read_sample())
    place = items.place_of(request.query.get("id", ""))
    return {
        "items": items,
        "file": workspace.sample,
        "row": items.rows[place],
        "number": place + 1,
        "before": items.rows[place - 1] if place else None,
        "after": items.rows[place + 1] if place + 1 < len(items.rows) else None,
        "address": _address,
        "fault": "",
        "unwritable": why_unwritable(workspace.sample),
    }


def _address(row: SampleRow | None) -> str:
    return link("/sample/item", id=row.id) if row else "/sample/all"
