"""Words an exchange as one row of a list."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from ....store.fulltext.query import Snippet
from ....store.rows import Entry
from ....traffic.content import chat, search
from ....traffic.errors import InputError
from ....traffic.messages import Request, gist, iso_time
from ....traffic.protocols.pages import SITES, page_url
from ....traffic.rules import Rules
from ....traffic.text import shorten

_WIDTH = 160


@dataclass(frozen=True, slots=True)
class ExchangeRow:
    entry: Entry
    subject: str  # the query, the page or the last message
    route: str
    recorded: str
    matches: dict[str, Snippet] = field(default_factory=dict)

    @classmethod
    def of(cls, entry: Entry, rules: Rules) -> Self:
        request = entry.request
        subject = _subject(request, rules).strip() or unquote(request.target) or "/"
        path = "" if request.upstream == SITES else unquote(request.path)
        return cls(
            entry,
            shorten(" ".join(subject[: 4 * _WIDTH].split()), _WIDTH),
            shorten(f"{request.method} {request.upstream}{path}", _WIDTH),
            iso_time(entry.recorded_at),
        )


def _subject(request: Request, rules: Rules) -> str:
    if request.upstream == SITES:
        return unquote(page_url(request))
    route = rules.route(request.method, request.path)
    with suppress(InputError):  # The body is past a limit, so it has no parameters to read.
        if route.read and (urls := search.urls_of(route.read, request)):
            return unquote(", ".join(urls))
        asked = search.parameters(request)
        query = asked.get(route.search.query if route.search else "query")
        if isinstance(query, str):
            return query
        if turns := chat.asked_turns(asked):
            return turns[-1].text
    return gist(request.body, _WIDTH)
