"""Searches and page reads in any service's spelling, by way of the shapes in its rules."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from posixpath import dirname
from typing import Any, Literal
from urllib.parse import quote, unquote, urlencode, urlsplit

from ..bodies import Pairs, parse_body
from ..errors import InputError
from ..exact_json import without_vectors
from ..jsonpath import member, with_member
from ..messages import Request, Response
from ..quality import documents
from ..rules import ReadShape, Route, Rules, SearchShape, Shape
from ..urls import identity

JSON_TYPE = ("content-type", "application/json")
IN_PATH = "{path}"


@dataclass(frozen=True, slots=True)
class WebPage:
    """A search result or a page that was read. `text` is None if the answer has none."""

    url: str
    title: str = ""
    snippet: str = ""
    text: str | None = None


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One path of an upstream at which it searches or reads."""

    upstream: str
    route: Route
    path: str
    full_path: str

    def request(self, shape: Shape, values: Mapping[str, Any], suffix: str = "") -> Request:
        """Build a request to this path. A value of None leaves its parameter out."""
        sent = {
            name: value for name, value in {**shape.fixed, **values}.items() if value is not None
        }
        headers = tuple(shape.headers.items())
        if shape.send == "json":
            body = json.dumps(sent, ensure_ascii=False).encode("utf-8", "backslashreplace")
            return Request(self.upstream, "POST", self.path + suffix, (*headers, JSON_TYPE), body)
        query = urlencode(
            {name: v if isinstance(v, str) else json.dumps(v) for name, v in sent.items()}
        )
        target = self.path + suffix
        return Request(self.upstream, "GET", f"{target}?{query}" if query else target, headers)

    def search(self, query: str, count: int, extra: Mapping[str, Any]) -> Request:
        shape = self.route.search
        assert shape is not None
        values: dict[str, Any] = {shape.query: query}
        if shape.count:
            values[shape.count] = count
        return self.request(shape, {**values, **extra})

    def read(self, url: str, extra: Mapping[str, Any]) -> Request:
        shape = self.route.read
        assert shape is not None
        if shape.page == IN_PATH:
            return self.request(
                shape, extra, quote(url.partition("#")[0], safe="%/:?&=@+,;!$'()*~")
            )
        return self.request(
            shape, {shape.page: [url] if shape.page in (shape.pages or ()) else url, **extra}
        )


def endpoint(
    name: str,
    rules: Rules,
    url: str | None,
    kind: Literal["search", "read"],
    path: str | None = None,
    near: str = "",
) -> Endpoint:
    """Find the route at `path`, or else the first that fits the URL and lies beside `near`."""
    base = urlsplit(url or "").path
    known = [
        (route, full.removesuffix("*"))
        for route in rules.routes
        if getattr(route, kind)
        for full in route.path
    ]
    if not known:
        if kind == "read":
            lack = "reads pages. Name an upstream that does with --reader."
        else:
            lack = "searches. Give it a search service's preset."
        raise InputError(f"Upstream '{name}' has no route that {lack}")
    if path is not None:
        if not path.startswith("/"):
            raise InputError(f"A path starts with a slash: write /{path}.")
        route = next((route for route, full in known if full == path), known[0][0])
        return Endpoint(name, route, path, base + path)
    fitting = [(route, full) for route, full in known if full.startswith(f"{base}/")]
    candidates = fitting or known
    beside = [(route, full) for route, full in candidates if dirname(full) == dirname(near)]
    route, full = (beside or candidates)[0]
    return Endpoint(name, route, full.removeprefix(base) if fitting else full, full)


def parameters(request: Request) -> dict[str, Any]:
    """Gather parameters from the query, the form and the JSON: clients use any of them."""
    view = parse_body(request.headers, request.body).view()
    pairs = Pairs(request.target.partition("?")[2]).view() | view.get("form", {})
    found = {name: values[0] if len(values) == 1 else values for name, values in pairs.items()}
    return found | (without_vectors(view["json"]) if isinstance(view.get("json"), dict) else {})


def _text(item: Any, paths: Iterable[str]) -> str | None:
    for path in paths:
        value = member(item, path)
        if isinstance(value, str):
            return value
        if isinstance(value, list) and value and all(isinstance(part, str) for part in value):
            return "\n".join(value)
    return None


def result_page(item: Any, shape: Shape, url: str = "") -> WebPage:
    snippet = _text(item, shape.snippet) if isinstance(shape, SearchShape) else None
    return WebPage(
        url or _text(item, shape.url) or "",
        _text(item, shape.title) or "",
        snippet or "",
        _text(item, shape.text),
    )


def query_of(shape: SearchShape, request: Request) -> str | None:
    query = parameters(request).get(shape.query)
    return query if isinstance(query, str) else None


def result_items(shape: SearchShape, answer: Response) -> list[Any] | None:
    """Return the results as the service wrote them, or None if the answer has another shape."""
    parsed = documents(answer)
    if not parsed:
        return None
    items = member(parsed[0], shape.results)
    if isinstance(items, list):
        return items
    # Some services leave the list out when nothing matches.
    if shape.may_omit_results and isinstance(parsed[0], dict) and answer.status < 300:
        return []
    return None


def search_results(shape: SearchShape, answer: Response) -> list[WebPage] | None:
    items = result_items(shape, answer)
    pages = [page for item in items or () if (page := result_page(item, shape)).url]
    return None if items is None or (items and not pages) else pages


def urls_of(shape: ReadShape, request: Request) -> list[str]:
    if shape.page == IN_PATH and request.path != "/":
        url = request.target[1:]
        is_escaped = "%3A" in request.target[:12].upper()  # as in https%3A
        return [unquote(url) if is_escaped else url]
    asked = parameters(request)
    names = shape.page, *(shape.pages or ("url",))
    urls: Any = next((asked[name] for name in names if asked.get(name)), [])
    return [url for url in (urls if isinstance(urls, list) else [urls]) if isinstance(url, str)]


def page_items(shape: ReadShape, document: Any) -> list[Any]:
    for path in shape.results:
        if (found := member(document, path)) is not None:
            return found if isinstance(found, list) else [found]
    return [document]


def read_pages(
    shape: ReadShape, request: Request, answer: Response, *, failed: bool = False
) -> list[WebPage]:
    """Return a page for each URL asked for. A dead page has no text, whatever its error says."""
    urls = urls_of(shape, request)
    parsed = documents(answer)
    if answer.status >= 300 or (failed and len(urls) == 1):
        return [WebPage(url) for url in urls]
    if not parsed or not isinstance(parsed[-1], dict):
        return [WebPage(url, text=answer.body.decode("utf-8", "replace")) for url in urls[:1]]
    items = page_items(shape, parsed[-1])
    by_url = {_text(item, shape.url) or "": item for item in items}
    by_identity = {identity(url): item for url, item in by_url.items()}
    # A redirect changes a page's URL, so its place in the list is the last clue.
    in_place = items if len(items) == len(urls) else [None] * len(urls)
    return [
        result_page(by_url.get(url, by_identity.get(identity(url), other)), shape, url)
        for url, other in zip(urls, in_place, strict=True)
    ]


def _item(page: WebPage, shape: Shape) -> dict[str, Any]:
    fields = [(shape.url, page.url), (shape.title, page.title), (shape.text, page.text)]
    if isinstance(shape, SearchShape):
        fields.append((shape.snippet, page.snippet))
    item: dict[str, Any] = {}
    for paths, value in fields:
        if paths and value is not None:
            with_member(item, paths[0], value)
    return item


def json_answer(value: object, status: int = 200) -> Response:
    return Response(
        status,
        (JSON_TYPE,),
        json.dumps(value, ensure_ascii=False).encode("utf-8", "backslashreplace"),
    )


def search_answer(shape: SearchShape, query: str, pages: Sequence[WebPage]) -> Response:
    return json_answer(
        with_member({"query": query}, shape.results, [_item(page, shape) for page in pages])
    )


def read_answer(shape: ReadShape, page: WebPage) -> Response:
    return json_answer(_item(page, shape))
