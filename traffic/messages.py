"""Requests, answers and exchanges: the values that pass between the layers."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import unquote, urljoin, urlsplit

from . import limits
from .context import Context
from .text import shorten

Headers = tuple[tuple[str, str], ...]
"""Headers are kept in order, with lower-case names. A name may repeat."""

HOP_BY_HOP = frozenset({
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
    "te", "trailer", "transfer-encoding", "upgrade",
})  # fmt: skip

UPSTREAM_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")

# Stands for the upstream's address in a stored `Location`, so that a redirect works on any port.
UPSTREAM_BASE = "{upstream}"

MICROSECONDS = 1_000_000  # in a second


def header(headers: Headers, name: str) -> str:
    for found, value in headers:
        if found == name:
            return value
    return ""


def media_type(headers: Headers) -> str:
    return header(headers, "content-type").partition(";")[0].strip().lower()


def end_to_end(headers: Headers) -> Headers:
    """Drop what describes one connection (RFC 9110, 7.6.1), and what speaks to or for ragsnap."""
    named = {
        word.strip().lower()
        for name, value in headers
        if name == "connection"
        for word in value.split(",")
    }
    return tuple(
        (name, value)
        for name, value in headers
        if name not in HOP_BY_HOP and name not in named and not name.startswith("x-ragsnap")
    )


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment_of(seconds: int, microsecond: int | None) -> int:
    """Return the Unix microseconds by which exchanges sort into the order of recording."""
    return seconds * MICROSECONDS + (microsecond or 0)


def parse_time(text: str) -> int:
    """Return the Unix seconds of an ISO 8601 date or time. One without a zone is read as UTC."""
    moment = datetime.fromisoformat(text)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


@dataclass(frozen=True, slots=True)
class Request:
    upstream: str
    method: str
    target: str  # path and query as sent, below the upstream's base URL
    headers: Headers = ()
    body: bytes = b""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0] or "/"

    def __str__(self) -> str:
        return f"{self.method} {self.upstream}{self.target}"


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    headers: Headers = ()
    body: bytes = b""  # after content decoding, unless it is a range of coded bytes
    # For each piece of a stream: the milliseconds since the request, and the bytes so far.
    chunks: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Shortcuts:
    """A request's values in the two columns that `traffic.shortcuts` derives."""

    fingerprint: bytes | None
    outline: bytes | None


@dataclass(frozen=True, slots=True)
class Exchange:
    """A redacted request and one answer to it."""

    key: bytes
    request: Request
    answer: Response
    recorded_at: int
    provisional: bool = False
    position: int = 0  # among the answers to its request
    # None of the next three counts for a snapshot's id.
    milliseconds: int | None = None  # how long the upstream took
    utc_offset: int | None = None  # of the recorder's clock, in seconds
    versions: tuple[str, ...] = ()  # marks of the pipeline versions that asked while recording
    runs: tuple[str, ...] = ()  # marks of the runs that got this answer, and not a rival
    context: Context | None = None  # None if it depended on nothing but its request
    microsecond: int | None = None  # within the second `recorded_at`; not in the id either
    # Only a recorder has these at hand. Without them, whoever writes the exchange derives them.
    shortcuts: Shortcuts | None = field(default=None, compare=False, repr=False)

    @property
    def moment(self) -> int:
        return moment_of(self.recorded_at, self.microsecond)


def gist(body: bytes, width: int = 80) -> str:
    """Sum up a request's body in a few readable words."""
    if len(body) <= limits.MIB:  # Parsing more would keep other clients waiting.
        with suppress(ValueError, RecursionError):
            return shorten(_in_words(json.loads(body)), width)
    return shorten(" ".join(body[: 4 * width].decode("utf-8", "replace").split()), width)


def _in_words(document: object) -> str:
    """Leave out the envelope of a JSON-RPC request, which would fill the line by itself."""
    match document:
        case {"jsonrpc": _, "method": "tools/call", "params": {"name": str(name)} as params}:
            words, shown = f"tools/call {name} ", params.get("arguments", {})
        case {"jsonrpc": _, "method": str(method), "params": dict(params)}:
            words, shown = f"{method} ", {key: params[key] for key in params if key != "_meta"}
        case _:
            words, shown = "", document
    return words + json.dumps(shown, ensure_ascii=False)


def describe(redacted: Request) -> str:
    return f"{shorten(unquote(str(redacted)), 160)} {gist(redacted.body)}".strip()


def portable_headers(received: Headers, request: Request, base: str) -> Headers:
    """Keep the headers that hold for the decoded body, and make redirects work at any address."""
    headers = end_to_end(received)
    coded = any(name == "content-encoding" for name, _ in headers)
    return tuple(
        (name, _portable(value, base, request.target) if name == "location" else value)
        for name, value in headers
        if name != "content-length" or (request.method == "HEAD" and not coded)
    )


def _portable(location: str, base: str, target: str) -> str:
    try:
        home, there = urlsplit(base), urlsplit(urljoin(base + target, location))
        # Behind a TLS terminator, a service often names itself with http://.
        ports = {home.port, there.port}
        same = home.hostname == there.hostname and (len(ports) == 1 or ports <= {None, 80, 443})
    except ValueError:
        return location
    below = there.path.removeprefix(home.path)
    upgrade = (home.scheme, there.scheme) == ("http", "https")
    if not same or upgrade or not there.path.startswith(home.path) or below[:1] not in ("", "/"):
        return location
    return UPSTREAM_BASE + there._replace(scheme="", netloc="", path=below).geturl()
