"""Turns an exchange into the texts that people would read in it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .. import coding
from ..errors import LimitExceeded
from ..messages import Exchange, Request, Response, media_type
from ..protocols import eventstream
from ..quality import documents, is_event_stream
from .escapes import decoded, unescaped
from .main_text import NoText, PageReader

_Path = tuple[str | int, ...]

_FORM = "application/x-www-form-urlencoded"
_GZIP = b"\x1f\x8b\x08"
_JSON_START = re.compile(r'\s*[\[{"]')
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")
_TAG_IN_A_WORD = re.compile(
    r"</?(?:a|b|em|font|i|mark|small|span|strong|sub|sup|u|wbr)\b[^<>]*>", re.IGNORECASE
)
# An image or a vector in Base64 holds nearly every short word by chance.
_BASE_64 = re.compile(r"(?:data:[\w/+.-]+;base64,|(?=.*[+/]))[A-Za-z0-9+/]{1000,}={0,2}")
_EVENT_DATA = re.compile(r"^(?:data: ?)?(?:\{.*\}\s*$)?", re.MULTILINE)
_MOST_EQUAL_PIECES = 3  # More of them are a label of each event, such as the model's name.


@dataclass(frozen=True, slots=True)
class Texts:
    request: list[str]
    answer: list[str]
    is_whole: bool  # or a body is binary, and gave no text


def all_texts(exchange: Exchange, page_text: PageReader) -> Texts:
    path, separator, query = exchange.request.target.partition("?")
    target = unescaped(path + separator + query.replace("+", " "))
    asked, answered = _of_body(exchange.request, page_text), _of_body(exchange.answer, page_text)
    is_whole = asked is not None and answered is not None
    return Texts([*(asked or []), target], answered or [], is_whole)


def _of_body(message: Request | Response, page_text: PageReader) -> list[str] | None:
    # The proxy has undone a Content-Encoding, but a file such as sitemap.xml.gz names none.
    named = (("content-encoding", "gzip"),) if message.body.startswith(_GZIP) else message.headers
    body = message.body
    with suppress(coding.BadCoding, LimitExceeded):
        body = coding.decoded(named, body)
    if body.startswith(b"%PDF-"):
        try:
            return [page_text(Response(200, (("content-type", "application/pdf"),), body))]
        except NoText:
            return None
    is_framed = media_type(message.headers) == eventstream.MEDIA_TYPE
    text = "" if is_framed else decoded(message.headers, body)
    if text is None:
        return None
    if is_event_stream(message.headers):
        found = _of_stream(documents(Response(200, message.headers, body)), text)
    elif media_type(message.headers) == _FORM and not _JSON_START.match(text):
        found = _of_text(text.replace("+", " "))
    else:
        found = _of_text(text)
    return [each for each in dict.fromkeys(found) if each]


def _of_text(text: str) -> Iterator[str]:
    """Read a body or a string in it. That may be JSON again, as a tool's arguments are."""
    if _JSON_START.match(text):
        with suppress(ValueError, RecursionError):
            leaves = list(_leaves(json.loads(text), ()))
            for _, value in leaves:
                yield from _of_text(value)
            yield _names([path for path, _ in leaves])
            return
    if _BASE_64.fullmatch(text):
        return
    if has_tags(text):
        yield unescaped(_TAG.sub(" ", _TAG_IN_A_WORD.sub("", text)))
    yield unescaped(text)


def has_tags(text: str) -> bool:
    return bool(_TAG.search(text))


def _of_stream(events: list[Any], text: str) -> Iterator[str]:
    """Join what stands at the same place in each event, since a word may come in pieces."""
    pieces: dict[_Path, list[str]] = {}
    with suppress(RecursionError):
        for event in events:
            for path, value in _leaves(event, ()):
                pieces.setdefault(path, []).append(value)
    for values in pieces.values():
        is_label = len(values) > _MOST_EQUAL_PIECES and len(set(values)) == 1
        yield from _of_text(values[0] if is_label else "".join(values))
    yield _names(list(pieces))
    yield unescaped(_EVENT_DATA.sub("", text) if events else text)  # all that is no JSON


def _leaves(value: Any, path: _Path) -> Iterator[tuple[_Path, str]]:
    """Yield each string and number with its place, but not the numbers of a vector."""
    if isinstance(value, dict):
        # The pieces of several choices or tool calls arrive in turns.
        if isinstance(index := value.get("index"), int):
            path = (*path, index)
        for name, member in value.items():
            yield from _leaves(member, (*path, name))
    elif isinstance(value, list):
        for number, item in enumerate(value):
            if not isinstance(item, float):
                yield from _leaves(item, (*path, number))
    else:
        yield path, "" if value is None else str(value)


def _names(paths: list[_Path]) -> str:
    """Return the names of the members, each once."""
    names = dict.fromkeys(step for path in paths for step in path if isinstance(step, str))
    return unescaped(", ".join(names))
