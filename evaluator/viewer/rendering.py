"""Turns a plain function and a template into a page."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from math import ceil
from typing import Any, Generic, Self, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from jinja2 import ChoiceLoader, Environment, PackageLoader
from yarl import URL

from ...traffic.errors import RagsnapError
from ..present.blocks import Blocks
from ..present.html import HtmlRenderer, Links
from ..present.render import templates
from .workspace import Workspace

T = TypeVar("T")
View = Callable[[web.Request, Workspace], Mapping[str, Any]]

WORKSPACE = web.AppKey("workspace", Workspace)
PAGE_ROWS = 50


def link(path: str, /, **query: object) -> str:
    """Return the address of a view. Names go in the query, where any text is safe."""
    given = {name: str(value) for name, value in query.items() if value not in (None, "")}
    return str(URL(path).with_query(given))


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    """One page of a long list."""

    rows: Sequence[T]
    number: int
    total: int

    @classmethod
    def of(cls, request: web.Request, rows: Sequence[T]) -> Self:
        return cls.fetched(request, len(rows), lambda start, size: rows[start : start + size])

    @classmethod
    def fetched(
        cls, request: web.Request, total: int, fetch: Callable[[int, int], Sequence[T]]
    ) -> Self:
        """`fetch` is given the place of the first row and the number of rows."""
        number = min(max(number_in(request, "page", 1), 1), ceil(total / PAGE_ROWS) or 1)
        return cls(fetch((number - 1) * PAGE_ROWS, PAGE_ROWS), number, total)

    @property
    def first(self) -> int:
        return (self.number - 1) * PAGE_ROWS + 1

    @property
    def pages(self) -> int:
        return ceil(self.total / PAGE_ROWS)


def number_in(request: web.Request, name: str, default: int = 0) -> int:
    try:
        return int(request.query.get(name, default))
    except ValueError:
        raise web.HTTPBadRequest(text=f"`{name}` in the address must be a number.") from None


@cache
def _templates() -> Environment:
    """The saved pages' templates can be used too, so that both show a thing in one way."""
    saved = templates()
    assert saved.loader is not None
    return saved.overlay(loader=ChoiceLoader([PackageLoader(__package__), saved.loader]))


def rendered(
    request: web.Request, template: str, values: Mapping[str, Any], status: int = 200
) -> web.Response:
    def here(**changes: object) -> str:
        """Return this view's address with other parameters, and back on its first page."""
        return link(request.path, **{**request.query, "page": None, **changes})

    def fill(name: str, own: Mapping[str, Any]) -> str:
        given = {"link": link, "here": here, "draw": draw, "request": request, **values, **own}
        return _templates().get_template(f"{name}.html.j2").render(given)

    def draw(blocks: Blocks, links: Links | None = None, sorted_by: str = "") -> str:
        """Draw blocks. What they embed may be one of the viewer's templates, with its values."""
        of_cases: Links = {
            "tag": lambda tag: f"{here(tag=tag)}#cases",
            "show": lambda outcome: f"{here(show=outcome, tag='', q='')}#cases",
            "sort": lambda by: f"{here(sort=by)}#cases",
        }
        every = {**of_cases, **(links or {})}
        return HtmlRenderer(every, sorted_by=sorted_by, embed=fill).draw(blocks)

    text = fill(template, {"has_sample": request.app[WORKSPACE].sample.exists()})
    # Recorded text may hold half of a surrogate pair.
    body = text.encode("utf-8", "replace")
    return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")


def page(template: str) -> Callable[[View], Handler]:
    """Make a handler of a function that returns a template's values. Both run in a thread."""

    def decorate(view: View) -> Handler:
        def respond(request: web.Request) -> web.Response:
            return rendered(request, template, view(request, request.app[WORKSPACE]))

        @wraps(view)
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(respond, request)

        return handle

    return decorate


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPClientError as error:
        message, status = error.text, error.status
        if request.match_info.http_exception is error:
            message = f"The viewer has no page at {request.path}. Check the address."
    except (RagsnapError, OSError) as error:
        message, status = str(error), 422
    return rendered(request, "error", {"message": message}, status)
