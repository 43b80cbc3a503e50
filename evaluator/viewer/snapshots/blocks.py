"""Lays out an exchange as a column of texts: results, pages, turns, or its raw bytes."""

from dataclasses import dataclass

from ....traffic.content.chat import Message
from ....traffic.content.escapes import decoded
from ....traffic.content.exchange import (
    Content,
    Conversation,
    Pages,
    Plain,
    Search,
    ToolUse,
    readable,
)
from ....traffic.content.search import Page
from ....traffic.messages import Request, Response, media_type
from .highlights import Marked, Marker


@dataclass(frozen=True, slots=True)
class Block:
    label: str
    style: str  # asked, reply, result, page or code
    text: Marked
    title: Marked | None = None
    url: Marked | None = None
    address: str = ""  # the URL again, by which a frozen page is looked up
    note: str = ""


def title_of(content: Content) -> str:
    match content:
        case Search():
            return "Search"
        case Pages(pages):
            return "Page" if len(pages) == 1 else f"{len(pages)} pages"
        case Conversation(model):
            return f"Conversation with {model}" if model else "Conversation"
        case ToolUse(name):
            return f"Call of the tool {name}"
        case Plain():
            return "Exchange"


def blocks_of(content: Content, mark: Marker) -> list[Block]:
    match content:
        case Search():
            return _search(content, mark)
        case Pages(pages, note):
            return [_page(page, note, mark) for page in pages]
        case Conversation(_, asked, reply):
            return [
                *(_turn(turn, "asked", mark) for turn in asked),
                *(_turn(turn, "reply", mark) for turn in reply),
            ]
        case ToolUse(_, arguments, result):
            return [
                Block("arguments", "code", mark(_indented(arguments))),
                Block("result", "reply", mark(_indented(result))),
            ]
        case Plain(request, answer):
            return [_body("request", request, mark), _body("answer", answer, mark)]


def raw_blocks(message: Request | Response, mark: Marker) -> list[Block]:
    first_line = str(message) if isinstance(message, Request) else f"Status {message.status}"
    head = "\n".join([first_line, *(f"{name}: {value}" for name, value in message.headers)])
    text = decoded(message.headers, message.body)
    if text is None:
        kind = media_type(message.headers) or "binary data"
        body = Block("body", "code", mark(""), note=f"It is {kind}, and can only be downloaded.")
    else:
        body = _body("body", text, mark)
    return [Block("head", "code", mark(head)), body]


def _body(label: str, text: str, mark: Marker) -> Block:
    return Block(label, "code", mark(text), note="" if text else "There is no body.")


def _search(search: Search, mark: Marker) -> list[Block]:
    note = "" if search.results else "The search found nothing."
    blocks = [Block("query", "asked", mark(search.query), note=note)]
    if search.answer:
        blocks.append(Block("answer", "reply", mark(search.answer)))
    for rank, page in enumerate(search.results, 1):
        texts = (
            [page.text] if page.text and page.snippet in page.text else [page.snippet, page.text]
        )
        text = mark("\n\n".join(filter(None, texts)))
        title = mark(page.title) if page.title else None
        blocks.append(Block(str(rank), "result", text, title, mark(page.url), page.url))
    return blocks


def _page(page: Page, why_empty: str, mark: Marker) -> Block:
    note = ""
    if page.text is None:
        note = "This page was dead when it was recorded."
    elif not page.text:
        note = f"There is no text to show: {why_empty or 'the page has none'}."
    title = mark(page.title) if page.title else None
    return Block("page", "page", mark(page.text or ""), title, mark(page.url), note=note)


def _turn(turn: Message, style: str, mark: Marker) -> Block:
    text = _indented(turn.text) if turn.role.startswith("tool") else turn.text
    return Block(turn.role, style, mark(text), mark(turn.tool) if turn.tool else None)


def _indented(text: str) -> str:
    return readable((), text.encode("utf-8", "replace"))
