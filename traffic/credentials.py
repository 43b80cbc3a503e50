"""Removes credentials from what is stored, and looks for any that no rule caught."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, quote_plus

from . import exact_json, jsonpath
from .bodies import Pairs, as_bytes, as_text
from .errors import LimitExceeded
from .messages import Answer, Exchange, Headers
from .rules import Rules, globs
from .text import shorten

PLACEHOLDER = "RAGSNAP_REDACTED"

# A shorter value may be an ordinary word, and retrieved text is never altered on a guess.
MIN_SECRET_LENGTH = 12
_SHAPES = {
    "an OpenAI or Anthropic key": ("sk-", r"(?=[\w-]*\d)[\w-]{20,}"),
    "a srezai key": ("srz_live_", r"\w{8,}"),
    "a Tavily key": ("tvly-", r"[\w-]{16,}"),
    "a Firecrawl key": ("fc-", r"[0-9a-f]{32}"),
    "a Jina key": ("jina_", r"(?=[\w-]*\d)[\w-]{28,}"),
    "an AWS key": ("AKIA", r"[0-9A-Z]{16}\b"),
    "a Google key": ("AIza", r"[\w-]{35}"),
    "a GitHub token": ("gh", r"[pousr]_[A-Za-z0-9]{36}"),
    "a fine-grained GitHub token": ("github_pat_", r"\w{22,}"),
    "a Hugging Face token": ("hf_", r"[A-Za-z0-9]{30,}"),
    "a Slack token": ("xox", r"[abprs]-[\w-]{10,}"),
    "a login token (JWT)": ("eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    "a private key": ("-----BEGIN ", r"[A-Z ]{0,20}PRIVATE KEY-----"),
}


def _token_pattern(prefix: str, rest: str) -> re.Pattern[bytes]:
    # The literal prefix comes first, which makes the search fast. Only then is the text before it
    # checked: a token starts a word, or follows an escape such as \n or %20.
    starts_word = rf"(?<![A-Za-z0-9]{prefix})"
    follows_escape = rf"(?<=\\[nt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix})"
    return re.compile(f"{prefix}(?:{starts_word}|{follows_escape}){rest}".encode())


_PATTERNS = {kind: _token_pattern(prefix, rest) for kind, (prefix, rest) in _SHAPES.items()}


def header_secrets(name: str, value: str) -> list[str]:
    """Return the parts of a credential header that could recur elsewhere."""
    if name == "cookie":
        # Cookies also hold settings such as Europe/Berlin; a session id mixes letters and digits.
        values = (pair.partition("=")[2].strip() for pair in value.split(";"))
        return [v for v in values if any(map(str.isdigit, v)) and any(map(str.isalpha, v))]
    scheme, _, token = value.partition(" ")
    if not token or not name.endswith("authorization"):
        return [value]
    token = token.strip()
    if scheme.lower() == "basic":
        try:
            user, _, password = as_text(base64.b64decode(token)).partition(":")
        except ValueError:
            return [token]
        return [token, password or user]
    return [token]


@lru_cache(maxsize=256)
def _spellings(secret: str) -> frozenset[bytes]:
    raw = secret.encode("utf-8", "surrogatepass")
    escaped = json.dumps(secret)[1:-1]
    texts = (quote(raw), quote(raw, safe=""), quote_plus(raw), escaped, escaped.replace("/", "\\/"))
    return frozenset({raw, *(text.encode() for text in texts)})


class Secrets:
    """Credential values, to be replaced wherever they recur: plain, URL-encoded or JSON-escaped."""

    def __init__(self, values: Iterable[object] = ()) -> None:
        self.values = [v for v in values if isinstance(v, str) and len(v) >= MIN_SECRET_LENGTH]
        needles = {needle for value in self.values for needle in _spellings(value)}
        # Longest first, because one secret may contain another.
        self._needles = sorted(needles, key=lambda needle: (-len(needle), needle))

    def scrub(self, data: bytes) -> bytes:
        for needle in self._needles:
            data = data.replace(needle, PLACEHOLDER.encode())
        return data

    def scrub_text(self, text: str) -> str:
        return as_text(self.scrub(as_bytes(text))) if self._needles else text


@lru_cache(maxsize=256)
def secrets_among(*values: object) -> Secrets:
    return Secrets(values)


def without_credentials(target: str, names: Iterable[str]) -> tuple[str, list[str]]:
    """Return a URL or target without these query parameters, and their values."""
    path, _, query = target.partition("?")
    if not query:
        return target, []
    pairs = Pairs(query)
    found = pairs.remove(tuple(names), any_case=True)
    if not found:
        return target, []
    kept = str(pairs)
    return (f"{path}?{kept}" if kept else path), found


def redact_answer(answer: Answer, rules: Rules, secrets: Secrets) -> Answer:
    """Return the answer to store: no credentials, and no headers that change on every call."""
    declared = rules.reply_credentials
    body, found = _hide_members(answer.body, declared.paths)
    found += [value for name, value in answer.headers if _among(name, declared.headers)]
    if found:
        secrets = Secrets([*secrets.values, *found])
    lasting = tuple(
        [pair for pair in answer.headers if not _among(pair[0], rules.volatile.headers)]
    )
    headers = _stored_headers(lasting, declared.headers, rules.credentials.query, secrets)
    return Answer(answer.status, headers, secrets.scrub(body), answer.chunks)


@lru_cache(maxsize=1024)
def _among(name: str, patterns: tuple[str, ...]) -> bool:
    return bool(globs(patterns).match(name))


@lru_cache(maxsize=256)
def _stored_headers(
    headers: Headers, hidden: tuple[str, ...], in_query: tuple[str, ...], secrets: Secrets
) -> Headers:
    def stored(name: str, value: str) -> str:
        if name == "location":
            value, _ = without_credentials(value, in_query)
        return PLACEHOLDER if _among(name, hidden) else secrets.scrub_text(value)

    # Sorted by name alone, because the order of one header's values has meaning.
    return tuple(
        (name, stored(name, value)) for name, value in sorted(headers, key=lambda pair: pair[0])
    )


def _hide_members(body: bytes, paths: tuple[str, ...]) -> tuple[bytes, list[str]]:
    """Put the placeholder at these paths, and leave every other byte alone."""
    paths = tuple(path for path in paths if (jsonpath.last_name(path) or "").encode() in body)
    try:
        document = exact_json.loads(body) if paths else None
    except (ValueError, LimitExceeded):
        return body, []
    found = [v for path in paths for v in jsonpath.find(path, document) if isinstance(v, str) and v]
    for value in found:
        if not any(b'"%s"' % spelling in body for spelling in _spellings(value)):  # unusual escapes
            body = exact_json.dumps(exact_json.loads(body), canonical=False).encode()
        for spelling in _spellings(value):
            body = body.replace(b'"%s"' % spelling, b'"%s"' % PLACEHOLDER.encode())
    return body, found


@dataclass(frozen=True, slots=True)
class Leak:
    key: str
    place: str
    kind: str
    start: str  # too little of it to be of use to anyone

    def __str__(self) -> str:
        return f"{self.key[:12]} {self.place}: {self.kind} ({self.start}…)"


def leaks(exchange: Exchange) -> Iterator[Leak]:
    request, answer = exchange.request, exchange.answer
    places = {
        "the request's target": as_bytes(request.target),
        "the request's headers": as_bytes(" ".join(value for _, value in request.headers)),
        "the request's body": request.body,
        "the answer's headers": as_bytes(" ".join(value for _, value in answer.headers)),
        "the answer's body": answer.body,
    }
    everything = b"\n".join(places.values())
    for kind, pattern in _PATTERNS.items():
        if not pattern.search(everything):
            continue
        prefix, _ = _SHAPES[kind]
        for place, data in places.items():
            if found := pattern.search(data):
                where = f"{shorten(request.upstream, 64)}, in {place}"
                start = found[0][: len(prefix) + 3].decode()
                yield Leak(exchange.key.hex(), where, kind, start)
