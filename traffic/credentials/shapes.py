"""Recognises strings that are shaped like well-known keys."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..bodies import as_bytes
from ..messages import Exchange
from ..text import shorten

# The address of an article, such as sk-learn-in-2026-for-beginners, is no key.
_SLUG = re.compile(r"(?:[a-z]{1,15}|\d{1,4})(?:-(?:[a-z]{1,15}\d?|\d{1,4}))*")


class Shape(NamedTuple):
    kind: str
    prefix: bytes
    pattern: re.Pattern[bytes]
    is_api_key: bool  # A login token is not: services also use them as cursors and ids.


def _shape(kind: str, prefix: str, rest: str, *, is_api_key: bool = True) -> Shape:
    # The literal prefix comes first, which makes the search fast. Only then is the text before it
    # checked: a token starts a word, or follows an escape such as \n or %20.
    starts_word = rf"(?<![A-Za-z0-9]{prefix})"
    escapes = (r"\\[nrt]", "%[0-9A-Fa-f]{2}", r"\\u[0-9A-Fa-f]{4}")
    follows_escape = "|".join(f"(?<={escape}{prefix})" for escape in escapes)
    pattern = re.compile(f"{prefix}(?:{starts_word}|{follows_escape}){rest}".encode())
    return Shape(kind, prefix.encode(), pattern, is_api_key)


_SHAPES = (
    _shape("an OpenAI or Anthropic key", "sk-", r"(?=[\w-]{0,200}\d)[\w-]{20,}"),
    _shape("a srezai key", "srz_live_", r"\w{8,}"),
    _shape("a Tavily key", "tvly-", r"[\w-]{16,}"),
    _shape("a Firecrawl key", "fc-", r"[0-9a-f]{32}"),
    _shape("a Jina key", "jina_", r"(?=[\w-]{0,200}\d)[\w-]{28,}"),
    _shape("an AWS key", "AKIA", r"[0-9A-Z]{16}\b"),
    _shape("a Google key", "AIza", r"[\w-]{35}"),
    _shape("a GitHub token", "gh", r"[pousr]_[A-Za-z0-9]{36}"),
    _shape("a fine-grained GitHub token", "github_pat_", r"\w{22,}"),
    _shape("a Hugging Face token", "hf_", r"[A-Za-z0-9]{30,}"),
    _shape("a Slack token", "xox", r"[abprs]-[\w-]{10,}"),
    _shape(
        "a login token (JWT)", "eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}", is_api_key=False
    ),
    _shape(
        "a private key",
        "-----BEGIN ",
        r"[A-Z ]{0,20}PRIVATE KEY-----(?:[A-Za-z0-9+/=\r\n]|\\{1,2}[nr/]|\\u002[Bb]){0,13000}",
        is_api_key=False,
    ),
)
# On short text one search for all prefixes is quickest, and on long text one for each.
_SHORT = 500
_LONG_WORD = b"w" * 15  # the length of the shortest key
_LEAD = 100
_WORD_OR_SPACE = re.sub(rb"[^w]", b" ", re.sub(rb"[\w.-]", b"w", bytes(range(256))))
_PLAIN_WORD = re.compile(rb"[A-Z]?[a-z]++\.?")  # German has many long ones.
_NUMBERS = re.compile(rb",[-.,\de\s]{200,},")
_ANY_PREFIX = re.compile(b"|".join(shape.prefix for shape in _SHAPES))


def around_long_words(data: bytes) -> bytes:
    """Cut a long text down to the places where a key could be, with what leads up to them.

    Prose has few words as long as a key, and finding those is several times quicker than a search
    for every shape. A vector has many, but only the first can follow a credential's name.
    """
    if len(data) < _SHORT or b"-----BEGIN " in data:
        return data
    words = data.translate(_WORD_OR_SPACE) + b" "
    pieces, taken, end = [], 0, 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        end = words.find(b" ", start)
        if _PLAIN_WORD.fullmatch(data, start, end):
            continue
        if start - _LEAD > taken:
            pieces.append(b"\n")
        pieces.append(data[max(start - _LEAD, taken) : end])
        taken = end
        if numbers := _NUMBERS.match(data, end):
            pieces.append(b"\n")
            taken = end = numbers.end()
    return b"".join(pieces)


def shaped(data: bytes) -> dict[str, Shape]:
    """Return each string in `data` that is shaped like a key."""
    found: dict[str, Shape] = {}
    if len(data) < _SHORT and not _ANY_PREFIX.search(data):
        return found
    for shape in _SHAPES:
        for match in shape.pattern.finditer(data):
            if not _SLUG.fullmatch(token := match[0].decode()):
                found[token] = shape
    return found


@dataclass(frozen=True, slots=True)
class Leak:
    key: str
    place: str
    kind: str
    start: str  # too little of it to be of use to anyone

    def __str__(self) -> str:
        return f"{self.key[:12]} {self.place}: {self.kind} ({self.start}…)"


def leaks(exchange: Exchange) -> Iterator[Leak]:
    """Find the keys that are still in an exchange: one of each kind in each of its parts."""
    request, answer = exchange.request, exchange.answer
    places = {
        "the request's target": as_bytes(request.target),
        "the request's headers": as_bytes(" ".join(value for _, value in request.headers)),
        "the request's body": request.body,
        "the answer's headers": as_bytes(" ".join(value for _, value in answer.headers)),
        "the answer's body": answer.body,
    }
    for place, data in places.items():
        where = f"{shorten(request.upstream, 64)}, in {place}"
        examples = {shape: token for token, shape in shaped(around_long_words(data)).items()}
        for shape, token in examples.items():
            yield Leak(exchange.key.hex(), where, shape.kind, token[: len(shape.prefix) + 3])
