"""Reads an exchange as what it is: a search, pages, a conversation or a tool's call."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar
from urllib.parse import unquote

from .. import jsonpath
from ..errors import InputError
from ..messages import Exchange, Headers, Request, media_type
from ..protocols import eventstream, jsonrpc, mcp
from ..protocols.pages import SITES, page_url, redirect_target
from ..quality import documents, is_outage
from ..rules import Rules
from . import lightrag, search
from .chat import reading as chat
from .chat.parts import text_of
from .chat.turns import Message, paired, said
from .escapes import decoded
from .main_text import NoText, PageReader
from .search import WebPage


@dataclass(frozen=True, slots=True)
class Search:
    """A query and its results. LightRAG's results are its chunks, each named by its file."""

    kind: ClassVar[str] = "search"
    query: str
    results: list[WebPage]
    answer: str | None = None
    files: list[str] | None = None  # LightRAG's ranking, which has the files of its graph too
    mode: str = ""  # LightRAG's

    @property
    def ranking(self) -> list[str]:
        return [page.url for page in self.results] if self.files is None else self.files


@dataclass(frozen=True, slots=True)
class Pages:
    """Pages that were read. The text of a dead one is None."""

    kind: ClassVar[str] = "pages"
    pages: list[WebPage]
    note: str = ""  # why a page that is not dead has no text


@dataclass(frozen=True, slots=True)
class Conversation:
    kind: ClassVar[str] = "conversation"
    model: str
    asked: list[Message]
    reply: list[Message]


@dataclass(frozen=True, slots=True)
class ToolUse:
    kind: ClassVar[str] = "tool"
    name: str
    arguments: str
    result: str


@dataclass(frozen=True, slots=True)
class Plain:
    """Any other exchange, and any failure, with its bodies as readable text."""

    kind: ClassVar[str] = "plain"
    request: str
    answer: str


Content = Search | Pages | Conversation | ToolUse | Plain


def interpret(exchange: Exchange, rules: Rules, page_text: PageReader) -> Content:
    request, answer = exchange.request, exchange.answer
    if request.upstream == SITES:
        return _site_page(exchange, page_text)
    with suppress(InputError):  # The body is past a limit, so it has no parameters to read.
        if known := _by_shape(exchange, rules):
            return known
    return Plain(readable(request.headers, request.body), readable(answer.headers, answer.body))


def readable(headers: Headers, body: bytes) -> str:
    """Return a body as text, with JSON indented and its escapes resolved."""
    if media_type(headers) == eventstream.MEDIA_TYPE and (frames := eventstream.events(body)):
        return "\n".join(json.dumps(frame.document, ensure_ascii=False) for frame in frames)
    text = decoded(headers, body)
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(text or body), indent=2, ensure_ascii=False)
    if text is None:
        return f"[{len(body):,} bytes of {media_type(headers) or 'binary data'}]"
    return text


def urls_read(request: Request, rules: Rules) -> list[str]:
    """Return the pages that a request asks a reader or their own site for."""
    if request.upstream == SITES:
        return [page_url(request)]
    shape = rules.route(request.method, request.path).read
    return search.urls_of(shape, request) if shape else []


def subject_of(request: Request, rules: Rules) -> str | None:
    """Return what a request is about: its pages, its query or its last message."""
    shape = rules.route(request.method, request.path).search
    with suppress(InputError):  # The body is past a limit, so it has no parameters to read.
        if urls := urls_read(request, rules):
            return unquote(", ".join(urls))
        asked = search.parameters(request)
        if isinstance(query := asked.get(shape.query if shape else "query"), str):
            return query
        if turns := chat.asked_turns(asked):
            return turns[-1].text
    return None


def search_in(exchange: Exchange, rules: Rules) -> Search | None:
    """Return None if the exchange is no search, or one that failed."""
    request, answer = exchange.request, exchange.answer
    route = rules.route(request.method, request.path)
    if answer.status >= 300 or _is_outage(exchange, rules):
        return None
    if route.search and (results := search.search_results(route.search, answer)) is not None:
        return Search(search.query_of(route.search, request) or "", results)
    return _of_lightrag(exchange) if rules.has_file_lists(request) else None


def pages_in(exchange: Exchange, rules: Rules) -> list[WebPage]:
    """Return the pages that a reader gave. An outage says nothing of any page."""
    request = exchange.request
    shape = rules.route(request.method, request.path).read
    if shape is None or _is_outage(exchange, rules):
        return []
    return search.read_pages(shape, request, exchange.answer, failed=exchange.provisional)


def cited_in(exchange: Exchange, rules: Rules) -> list[str]:
    """Return the pages and files that a model names, if it has searched by itself."""
    found = documents(exchange.answer) if rules.is_hosted_search(exchange.request) else []
    named = (each for place in rules.citations for each in jsonpath.find(place, found))
    return [each for each in named if isinstance(each, str)]


def _is_outage(exchange: Exchange, rules: Rules) -> bool:
    return exchange.provisional and is_outage(exchange.request, exchange.answer, rules)


def _by_shape(exchange: Exchange, rules: Rules) -> Content | None:
    if pages := pages_in(exchange, rules):
        return Pages(pages)
    if rules.protocol == "mcp":
        return _tool_use(exchange)
    request = exchange.request
    route = rules.route(request.method, request.path)
    if route.search or rules.has_file_lists(request):
        found = search_in(exchange, rules)
        # A failure with no results is shown in its own words.
        return found if found and (found.results or not exchange.provisional) else None
    # A reply that failed halfway is read too, with its error or its missing end.
    if exchange.answer.status < 400 and (reply := chat.reply_turns(exchange.answer)):
        asked = search.parameters(request)
        turns = chat.asked_turns(asked) or said("unknown", readable(request.headers, request.body))
        # A hosted tool may answer a call of the reply before.
        return Conversation(chat.model_of(asked, request.path), turns, list(paired(reply, turns)))
    return None


def _site_page(exchange: Exchange, page_text: PageReader) -> Pages:
    url = page_url(exchange.request)
    if target := redirect_target(url, exchange.answer):
        return Pages([WebPage(url, text="")], f"it redirects to {target}")
    if exchange.provisional:
        return Pages([WebPage(url)])
    try:
        return Pages([WebPage(url, text=page_text(exchange.answer))])
    except NoText as error:
        return Pages([WebPage(url, text="")], str(error))


def _tool_use(exchange: Exchange) -> ToolUse | None:
    result = mcp.result_in(exchange.answer)
    match jsonrpc.parsed(exchange.request.body), result:
        case {"method": "tools/call", "params": {"name": str(name)} as params}, dict():
            arguments = json.dumps(params.get("arguments", {}), ensure_ascii=False)
            return ToolUse(name, arguments, text_of(result.get("content")))
    return None


def _of_lightrag(exchange: Exchange) -> Search | None:
    asked = search.parameters(exchange.request)
    try:
        found = lightrag.any_reply(documents(exchange.answer))
    except ValueError:
        return None
    results = [WebPage(file, text=text) for file, text in found.passages]
    with_text = {page.url for page in results}
    results += [WebPage(file) for file in found.files() if file not in with_text]
    return Search(
        str(asked.get("query")), results, found.answer, found.files(), str(asked.get("mode", "mix"))
    )
