"""Searches one exchange, or a whole snapshot."""

import logging
from dataclasses import dataclass
from operator import itemgetter

from ...traffic.content.texts import Texts
from ...traffic.messages import describe, iso_time
from ...traffic.progress import Progress, no_progress
from ...traffic.text import count
from ..documents import texts_of
from ..snapshot import Snapshot
from ..summary import check_upstream
from .query import SearchQuery, Snippet

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Hit:
    key: str
    position: int
    upstream: str
    request: str
    status: int
    provisional: bool
    recorded_at: str
    matches: dict[str, Snippet]  # the first one in the "request", in the "answer", or in each


def matches_in(texts: Texts, query: SearchQuery) -> dict[str, Snippet]:
    matches = {}
    for side, parts in (("request", texts.request), ("answer", texts.answer)):
        if first := next(filter(None, map(query.excerpt, parts)), None):
            matches[side] = first
    return matches


def search(
    snapshot: Snapshot, words: str, upstream: str | None = None, progress: Progress = no_progress
) -> list[Hit]:
    """Return the exchanges that hold the words, in the order of recording. It writes no index."""
    query = SearchQuery(words)
    check_upstream(snapshot, upstream)
    found, binary, total = [], 0, snapshot.count()
    for done, exchange in enumerate(snapshot.exchanges()):
        progress("Searching", done, total)
        if upstream not in (None, exchange.request.upstream):
            continue
        texts = texts_of(exchange)
        if not texts.is_whole:
            binary += 1
        if matches := matches_in(texts, query):
            hit = Hit(
                key=exchange.key.hex(),
                position=exchange.position,
                upstream=exchange.request.upstream,
                request=describe(exchange.request),
                status=exchange.answer.status,
                provisional=exchange.provisional,
                recorded_at=iso_time(exchange.recorded_at),
                matches=matches,
            )
            found.append((exchange.moment, hit))
    if binary:
        _log.warning("%s", not_searched(binary))
    return [hit for _, hit in sorted(found, key=itemgetter(0))]


def not_searched(exchanges: int) -> str:
    subject = count(exchanges, "exchange has", "exchanges have")
    return f"{subject} a binary body, which is not searched."
