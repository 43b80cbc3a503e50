"""A digest of a request without its dates, which holds whenever the request is made.

Requests with one `outline` under `clock` have the same, so a file can index it.
"""

from functools import lru_cache
from hashlib import sha256
from operator import attrgetter
from threading import Lock
from typing import Any, NamedTuple

from cachetools import LRUCache, cached

from .. import exact_json
from ..key import with_texts
from .outline import kept_mentions

_SHORT = 500
_KEPT_CHARACTERS = 4_000_000


class _Undated(NamedTuple):
    characters: int
    text: str
    has_date: bool


def undated(view: dict[str, Any]) -> bytes | None:
    """Take a `Matcher.view`. Return None if it names no day, and so never mentions "now"."""
    has_date = False

    def shortened(text: str) -> str:
        nonlocal has_date
        found = _kept(text) if len(text) > _SHORT else _kept_short(text)
        has_date = has_date or found.has_date
        return found.text

    rest = with_texts(view, shortened)
    return sha256(exact_json.dumps(rest).encode()).digest()[:16] if has_date else None


def _without_dates(text: str) -> _Undated:
    pieces, done, found = [], 0, kept_mentions(text)
    for mention in found:
        pieces.append(text[done : mention.start])
        done = mention.end
    rest = "\0".join([*pieces, text[done:]])
    if len(rest) > _SHORT:
        rest = sha256(rest.encode("utf-8", "surrogatepass")).hexdigest()
    return _Undated(len(text), rest, any(each.days for each in found))


# Each turn of a conversation repeats the texts of those before it.
_kept = cached(LRUCache(_KEPT_CHARACTERS, attrgetter("characters")), lock=Lock())(_without_dates)
_kept_short = lru_cache(4096)(_without_dates)
