"""The request headers that an answer says it depends on (RFC 9110, 12.5.5)."""

from collections.abc import Callable
from hashlib import sha256

from .bodies import as_bytes
from .context import Vary
from .messages import Headers
from .rules import Rules, globs

HeaderLookup = Callable[[str], str]
"""Gives the value of a request's header, or nothing if it has none."""

# These differ between two visitors, or two versions of a library, that want the same page.
_NOT_HONOURED = (
    "[*]", "accept-encoding", "access-control-*", "connection", "content-length", "cookie", "host",
    "origin", "sec-*", "user-agent", "x-ragsnap*",
)  # fmt: skip
_READABLE = ("accept", "accept-charset", "accept-language")


def varied(answer_headers: Headers, sent: HeaderLookup, rules: Rules) -> Vary:
    names = {
        name.strip().lower()
        for field, value in answer_headers
        if field == "vary"
        for name in value.split(",")
    }
    if not names:
        return ()
    left_out = globs((*_NOT_HONOURED, *rules.credentials.headers, *rules.ignore.headers)).match
    return tuple(
        (name, stored_value(name, sent)) for name in sorted(names) if name and not left_out(name)
    )


def fits(vary: Vary, sent: HeaderLookup) -> bool:
    return all(stored_value(name, sent) == value for name, value in vary)


def stored_value(name: str, sent: HeaderLookup) -> str:
    """Any other header than those that choose a form may hold a credential, so it is hashed."""
    value = sent(name)
    if name in _READABLE:
        value = "".join(value.lower().split())
        return value or ("*/*" if name == "accept" else "")
    return value and sha256(as_bytes(value)).hexdigest()[:16]


def readable(vary: Vary) -> Headers:
    """Return the headers with which the request can be sent again."""
    return tuple(
        each for each in vary if each[0] in _READABLE and each[1].isprintable() and each[1]
    )
