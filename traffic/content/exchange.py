"""Reads an exchange as what it is: a search, pages, a conversation or a tool's call."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import ClassVar

from ..errors import InputError
from ..messages import Exchange, Headers, Response, media_type
from ..protocols import jsonrpc, mcp
from ..protocols.pages import SITES, page_url, redirect_target
from ..quality import documents
from ..rules import Rules
from . import chat, lightrag, search
from .chat import Message
from .main_text import NoText
from .search import Page


@dataclass(frozen=True, slots=True)
class Search:
    """A query and its results. LightRAG's results are its chunks, each named by its file."""

    kind: ClassVar[str] = "search"
    query: str
    results: list[Page]
    answer: str | None = None


@dataclass(frozen=True, slots=True)
class Pages:
    """Pages that were read. The text of a dead one is None."""

    kind: ClassVar[str] = "pages"
    pages: list[Page]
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
PageReader = Callable[[Response], str]  # gives the main text of a page, or raises `NoText`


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
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(body), indent=2, ensure_ascii=False)
    if b"\0" in body[:1024]:
        return f"[{len(body):,} bytes of {media_type(headers) or 'binary data'}]"
    return body.decode("utf-8", "replace")


def _by_shape(exchange: Exchange, rules: Rules) -> Content | None:
    request, answer = exchange.request, exchange.answer
    route = rules.route(request.method, request.path)
    if route.read:
        pages = search.read_pages(route.read, request, answer, failed=exchange.provisional)
        return Pages(pages) if pages else None
    if rules.protocol == "mcp":
        return _tool_use(exchange)
    if exchange.provisional:
        return None
    if route.search:
        query = search.query_of(route.search, request)
        results = search.search_results(route.search, answer)
        return None if query is None or results is None else Search(query, results)
    if route.lists_files:
        return _of_lightrag(exchange)
    if reply := chat.reply_turns(answer):
        asked = search.parameters(request)
        return Conversation(str(asked.get("model", "")), chat.asked_turns(asked), reply)
    return None


def _site_page(exchange: Exchange, page_text: PageReader) -> Pages:
    url = page_url(exchange.request)
    if target := redirect_target(url, exchange.answer):
        return Pages([Page(url, text="")], f"it redirects to {target}")
    if exchange.provisional:
        return Pages([Page(url)])
    try:
        return Pages([Page(url, text=page_text(exchange.answer))])
    except NoText as error:
        return Pages([Page(url, text="")], str(error))


def _tool_use(exchange: Exchange) -> ToolUse | None:
    result = mcp.result_in(exchange.answer)
    match jsonrpc.parsed(exchange.request.body), result:
        case {"method": "tools/call", "params": {"name": str(name)} as params}, dict():
            arguments = json.dumps(params.get("arguments", {}), ensure_ascii=False)
            said = chat.asked_turns({"messages": result.get("content")})
            return ToolUse(name, arguments, "\n".join(turn.text for turn in said))
    return None


def _of_lightrag(exchange: Exchange) -> Search | None:
    query = search.parameters(exchange.request).get("query")
    has_answer = not exchange.request.path.endswith("/data")
    try:
        (reply,) = documents(exchange.answer)
        found = lightrag.answered(reply) if has_answer else lightrag.retrieval(reply)
    except ValueError:
        return None
    results = [Page(file, text=text) for file, text in found.passages]
    with_text = {page.url for page in results}
    results += [Page(file) for file in found.files() if file not in with_text]
    return Search(str(query), results, found.answer)
