"""Links from a case to the exchanges that hold its pages, with expected passages highlighted."""

from collections import defaultdict
from dataclasses import dataclass

from yarl import URL

from ....store.documents import content_of
from ....traffic.content.exchange import Pages, Search
from ....traffic.content.search import WebPage
from ....traffic.messages import Exchange
from ....traffic.urls import identity
from ...matching.passages import Searchable
from ...trace.steps import TraceStep
from .sides import CaseSide

# Each byte may take three characters of an address, and the server reads 8,190 of them.
_HIGHLIGHTED_BYTES = 2000


@dataclass(frozen=True, slots=True)
class FrozenDocument:
    """A document as one step holds it."""

    side: CaseSide
    step: TraceStep
    page: WebPage

    @property
    def text(self) -> str:
        return self.page.text or self.page.snippet

    @property
    def link(self) -> str:
        return exchange_link(self.side, self._exchange(), self.text)

    def _exchange(self) -> Exchange:
        """A batch is stored as one exchange for each of its pages."""
        *others, last = self.step.exchanges
        for exchange in others:
            match content_of(exchange, self.side.rules[exchange.request.upstream]):
                case Pages(pages) | Search(_, pages) if self.page in pages:
                    return exchange
        return last


class Library:
    """The documents in one side's steps, each where most of its text is."""

    def __init__(self, side: CaseSide) -> None:
        self._held: dict[str, list[FrozenDocument]] = defaultdict(list)
        for step in side.steps:
            match step.content:
                case Pages(pages) | Search(_, pages):
                    for page in pages:
                        self._held[identity(page.url)].append(FrozenDocument(side, step, page))

    def find(self, document: str) -> FrozenDocument | None:
        held = self._held[identity(document)]
        if len(held) > 1:  # An agent may meet one page hundreds of times, so choose only once.
            held[:] = [max(held, key=self._worth)]
        return held[0] if held else None

    @staticmethod
    def _worth(found: FrozenDocument) -> tuple[bool, bool, int]:
        """Prefer a page that was read to a result, and of LightRAG's chunks the expected one."""
        was_read = isinstance(found.step.content, Pages) and bool(found.text)
        passages = found.side.result.expected_text
        has_passage = bool(passages) and any(map(Searchable(found.text).find, passages))
        return was_read, has_passage, len(found.text)


def exchange_link(side: CaseSide, exchange: Exchange, text: str = "") -> str:
    """Of each passage, highlight the wording that the text has, or else the first."""
    passages = list(filter(None, side.result.expected_text))
    searchable = Searchable(text if any(len(wordings) > 1 for wordings in passages) else "")
    query = [("snapshot", side.snapshot or ""), ("key", exchange.key.hex())]
    query.append(("position", str(exchange.position)))
    for wordings in passages:
        wording = next((each for each in wordings if searchable.find([each])), wordings[0])
        query.append(("highlight", _first_words(wording, _HIGHLIGHTED_BYTES // len(passages))))
    return str(URL("/snapshots/exchange").with_query(query))


def _first_words(text: str, most_bytes: int) -> str:
    start = text.encode(errors="ignore")[:most_bytes].decode(errors="ignore")
    return text if start == text else start.rpartition(" ")[0] or start
