"""A snapshot seen as queries with their results and pages."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar
from urllib.parse import unquote

from ..traffic.errors import InputError
from ..traffic.key import REPEAT_HEADER
from ..traffic.messages import header
from ..traffic.quality import is_outage
from ..traffic.search import Page, query_of, read_pages, search_results, urls_of
from ..traffic.text import count
from ..traffic.upstream import Upstream, rules_for
from .snapshot import Snapshot

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class SearchResult:
    """`result["url"]` works too, for code that was written against plain dictionaries."""

    url: str
    title: str
    snippet: str
    content: str
    state: Literal["read", "dead", "unread"]  # the last two have no content

    def __getitem__(self, name: str) -> str:
        if name not in self.__slots__:
            raise KeyError(name)
        return str(getattr(self, name))

    def get(self, name: str, default: T | None = None) -> str | T | None:
        return self[name] if name in self.__slots__ else default


def _page_name(url: str) -> str:
    return unquote(url.partition("#")[0])


class FrozenWeb:
    """Holds keys only. Each page is read from the file when a result needs it."""

    def __init__(self, snapshot: Snapshot, local: Mapping[str, Upstream]) -> None:
        self._snapshot = snapshot
        self._rules = {
            name: rules_for(stored, local) for name, stored in snapshot.upstreams().items()
        }
        self._searches: list[tuple[str, bytes]] = []
        self._reads: dict[str, list[bytes]] = {}
        self._failed = self._unread = 0
        for entry in snapshot.entries():
            request = entry.request
            if (
                entry.position
                or header(request.headers, REPEAT_HEADER)
                or request.upstream not in self._rules
            ):
                continue
            route = self._rules[request.upstream].route(request.method, request.path)
            if route.search and (query := query_of(route.search, request)) is not None:
                self._searches.append((query, entry.key))
            for url in urls_of(route.read, request) if route.read else ():
                self._reads.setdefault(_page_name(url), []).append(entry.key)
        if not self._searches:
            raise InputError(
                f"{snapshot.name} holds no search that a preset describes. `ragsnap freeze` records some."
            )

    def __iter__(self) -> Iterator[tuple[str, list[SearchResult]]]:
        """In the order of the queries' text. A search that failed is left out."""
        for query, key in sorted(self._searches):
            exchange = self._snapshot.last(key)
            request, rules = exchange.request, self._rules[exchange.request.upstream]
            shape = rules.route(request.method, request.path).search
            pages = (
                search_results(shape, exchange.answer)
                if shape and exchange.answer.status < 300
                else None
            )
            if pages is None or (
                exchange.provisional and is_outage(request, exchange.answer, rules)
            ):
                self._failed += 1
            else:
                yield query, [self._result(page) for page in pages]

    def _result(self, found: Page) -> SearchResult:
        texts = [found.text] if found.text is not None else list(self._texts(_page_name(found.url)))
        content = max(texts, key=len, default="")
        self._unread += not texts
        return SearchResult(
            found.url,
            found.title,
            found.snippet,
            content,
            "read" if content else "dead" if texts else "unread",
        )

    def _texts(self, name: str) -> Iterator[str]:
        for key in self._reads.get(name, ()):
            exchange = self._snapshot.last(key)
            request, rules = exchange.request, self._rules[exchange.request.upstream]
            shape = rules.route(request.method, request.path).read
            if shape and not (exchange.provisional and is_outage(request, exchange.answer, rules)):
                pages = read_pages(shape, request, exchange.answer, failed=exchange.provisional)
                yield from (page.text or "" for page in pages if _page_name(page.url) == name)

    def gaps(self) -> list[str]:
        """After iterating: what a score on these results would otherwise hide."""
        found = [
            f"{count(self._failed, 'search', 'searches')} failed while recording, and were left out."
        ] * bool(self._failed)
        if self._unread:
            found.append(
                f"{count(self._unread, 'result')} have no content because their pages were never read."
            )
        return found
