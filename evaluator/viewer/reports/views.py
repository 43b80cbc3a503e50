"""The routes of the area."""

from typing import Any

from aiohttp import web

from ...metrics import METRICS
from ..pages import Paged, page
from ..place import Place
from .catalogue import catalogue

routes = web.RouteTableDef()

_MOST_COLUMNS = 4


@routes.get("/")
async def home(request: web.Request) -> web.Response:
    raise web.HTTPSeeOther("/reports")


@routes.get("/reports")
@page("reports/list")
def listing(request: web.Request, place: Place) -> dict[str, Any]:
    found = catalogue(place)
    had = {metric for entry in found.reports.values() for metric in entry.metrics}
    leading = ("recall", "text_recall", "answer_correct", "f1", "ndcg", "precision")
    shown = [metric for metric in leading if metric in had][:_MOST_COLUMNS]
    return {
        "catalogue": found,
        "folder": place.reports,
        "paged": Paged.of(request, found.newest_first()),
        "columns": [metric for metric in METRICS if metric in shown],
    }
