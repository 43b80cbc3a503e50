"""Guesses at credentials in any text: by their shape, or by the words that lead up to them."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

from ..bodies import as_bytes, as_text
from ..messages import Exchange
from ..patterns import for_bytes
from ..text import shorten
from .values import PLACEHOLDER, Secrets, Span

_API_KEYS = {
    "an OpenAI or Anthropic key": r"sk-[\w-]{20,}",
    "a srezai key": r"srz_live_\w{8,}",
    "a Tavily key": r"tvly-[\w-]{16,}",
    "a Firecrawl key": r"fc-[0-9a-f]{32}",
    "a Jina key": r"jina_[\w-]{28,}",
    "an AWS key": r"AKIA[0-9A-Z]{16}",
    "a Google key": r"AIza[\w-]{35}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36}",
    "a fine-grained GitHub token": r"github_pat_\w{22,}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "a Slack token": r"xox[abprs]-[\w-]{10,}",
}
_SHAPES = _API_KEYS | {
    "a login token (JWT)": r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
    r"(?:[A-Za-z0-9+/=\r\n]|\\{1,2}[nr/]|\\u002[Bb])*",
}
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4})"
_LABELS = "api[-_]?key|access[-_]?token|refresh[-_]?token|client[-_]?secret|subscription[-_]?key"
_SIGNATURES = "sig|(?:x-amz-|x-goog-)?signature|x-amz-security-token"
_PUNCTUATION = r"""[\\"':={\] +]|%(?:25)?(?:22|3a|3d|5d|20|5c)"""
_CODED = r"[\w.~-]|%2[^0236Ff]|%3[^Ff]|%[^23]"  # in a URL inside a URL, up to a delimiter
# The address of an article, such as sk-learn-in-2026-for-beginners, is left readable.
_WORDS = re.compile(rb"(?:[a-z]{1,15}+\d?|\d{1,4}+)(?:-(?:[a-z]{1,15}+\d?|\d{1,4}+))++")
# Each digest takes time. These keep the worst text within a few times that of a plain one.
_MOST_IN_A_STRING, _MOST_IN_A_BODY, _BYTES_FOR_ONE_MORE = 40, 64, 1000
_LONGEST_LEAD = 2000  # A value that has not shown itself by then is hidden with its lead.
_REST_OF_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+')


def _any_of(shapes: dict[str, str]) -> str:
    return "|".join(shapes.values())


class Detector:
    """Finds the suspects in a text. `parameters` are an upstream's own names for credentials."""

    def __init__(self, parameters: tuple[str, ...] = ()) -> None:
        names = "|".join([_LABELS, _SIGNATURES, "password", *map(re.escape, parameters)])
        self._source = "|".join([
            rf"{_WORD_START}({_any_of(_SHAPES)})",
            # After a label, in any text, such as the JSON inside a tool call's arguments.
            rf"(?i:{_LABELS}|bearer)(?i:{_PUNCTUATION}|value){{1,16}}"
            r"([\w-]{16,}(?:\.[\w-]{8,})*)",
            # A login or a parameter in a URL, as it is and inside another URL.
            r""":(?://|\\/\\/)([^/?#@:\\\s"'<>]*:[^/?#\\\s"'<>]+)@""",
            rf"(?i:%3A%2F%2F)([\w.~-]*%3[Aa](?:{_CODED})+)(?:%40|@)",
            rf"(?i:(?:[?&;]|\\u0026)(?:{names})(?:=|\\u003d))((?:[\w.~+/=%:-]|\\/|\\u002[Bb])+)",
            rf"(?i:(?:%3F|%26)(?:{names})%3D)((?:{_CODED}|%2[Ff])+)",
        ])  # fmt: skip
        self._pattern = for_bytes(self._source, groups=False)

    @cached_property
    def _value_in(self) -> Callable[[bytes, int, int], Any]:
        """RE2 is slow to say where a group is. In what it has matched, `re` cannot go astray."""
        return re.compile(self._source.encode()).match

    def may_find(self, data: bytes) -> bool:
        return self._pattern.search(data) is not None

    def __call__(self, data: bytes, *, bounded: bool = False) -> list[Span]:
        """If `bounded`, a string or a body that is full of suspects ends in one for its rest."""
        spans: list[Span] = []
        done, string_end, in_string = 0, -1, 0
        for seen in itertools.count(1):
            if (found := self._pattern.search(data, done)) is None:
                break
            start, done, may_be_words = self._value(data, *found.span())
            if bounded and start > string_end:
                string_end, in_string = _end_of_string(data, start), 0
            in_string += 1
            if bounded and seen > _MOST_IN_A_BODY + start // _BYTES_FOR_ONE_MORE:
                return [*spans, (start, len(data))]
            if bounded and in_string > _MOST_IN_A_STRING and string_end > done:
                spans.append((start, done := string_end))
                continue
            value = data[start:done]
            if not (may_be_words and _WORDS.fullmatch(value)) and PLACEHOLDER.encode() not in value:
                spans.append((start, done))
        return spans

    def _value(self, data: bytes, start: int, end: int) -> tuple[int, int, bool]:
        """Narrow a match down to its value, and say whether a slug could pass for that."""
        place = self._value_in(data, start, min(end, start + _LONGEST_LEAD))
        if place is None:
            return start, end, False
        start, value_end = place.span(place.lastindex)
        return start, value_end if place.end() == end else end, place.lastindex <= 2


def _end_of_string(data: bytes, start: int) -> int:
    rest = _REST_OF_STRING.match(data, start)
    return rest.end() if rest and data[:16].lstrip().startswith((b"{", b"[")) else len(data)


detector = lru_cache(maxsize=64)(Detector)


def is_api_key(value: str) -> bool:
    """Say whether a value has the shape of a well-known key. A login token may be a cursor too."""
    data = as_bytes(value)
    return bool(for_bytes(_any_of(_API_KEYS)).fullmatch(data)) and not _WORDS.fullmatch(data)


def _suspected_in(*texts: str) -> Secrets:
    return Secrets(find=detector(), within=[as_bytes(text) for text in texts])


def disguised(text: str) -> str:
    """Return a text, such as a URL, as a request that holds it is stored."""
    return _suspected_in(text).scrub_text(text)


def revealed(text: str, *sources: str) -> str:
    """Put back each value that a stored text has the digest of, and one of the sources holds."""
    if PLACEHOLDER not in text:
        return text
    return as_text(_suspected_in(*sources).restore(as_bytes(text)))


@dataclass(frozen=True, slots=True)
class Leak:
    key: str
    place: str
    kind: str
    start: str  # too little of it to be of use to anyone

    def __str__(self) -> str:
        start = f" ({self.start}…)" if self.start else ""
        return f"{self.key[:12]} {self.place}: {self.kind}{start}"


@cache
def _leak_kinds() -> tuple[list[str], str]:
    signature = rf"(?i:[?&;]|\\u0026)((?i:{_SIGNATURES})=[\w%+/-]{{16,}})"
    shapes = "|".join(f"({shape})" for shape in _SHAPES.values())
    return [*_SHAPES, "the signature of a URL"], f"{_WORD_START}(?:{shapes})|{signature}"


def leaks(exchange: Exchange, known: Secrets | None = None) -> Iterator[Leak]:
    """Find the keys that are still in an exchange: one of each kind in each of its parts."""
    request, answer = exchange.request, exchange.answer
    places = {
        "the request's target": as_bytes(request.target),
        "the request's headers": as_bytes(" ".join(value for _, value in request.headers)),
        "the request's body": request.body,
        "the answer's headers": as_bytes(" ".join(value for _, value in answer.headers)),
        "the answer's body": answer.body,
    }
    kinds, pattern = _leak_kinds()
    for place, data in places.items():
        examples = {}
        for found in for_bytes(pattern).finditer(data):
            value = found[found.lastindex]
            if not _WORDS.fullmatch(value) and PLACEHOLDER.encode() not in value:
                examples[kinds[found.lastindex - 1]] = as_text(value[:6])
        for start, _ in known.spans(data)[:1] if known else ():
            examples["a secret of your environment"] = data[start : start + 3].decode("latin-1")
        for kind, start_of_it in examples.items():
            where = f"{shorten(request.upstream, 64)}, in {place}"
            yield Leak(exchange.key.hex(), where, kind, start_of_it)
