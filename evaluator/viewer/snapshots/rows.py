"""Words an exchange as one row of a list."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote

from ....store.fulltext.query import Snippet
from ....store.rows import Entry
from ....traffic.content.exchange import subject_of
from ....traffic.messages import gist, iso_time
from ....traffic.protocols.pages import SITES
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
        said = subject_of(request, rules)
        subject = (
            (gist(request.body, _WIDTH) if said is None else said).strip()
            or unquote(request.target)
            or "/"
        )
        path = "" if request.upstream == SITES else unquote(request.path)
        return cls(
            entry,
            shorten(" ".join(subject[: 4 * _WIDTH].split()), _WIDTH),
            shorten(f"{request.method} {request.upstream}{path}", _WIDTH),
            iso_time(entry.recorded_at),
        )
