"""A snapshot seen as queries with their results and pages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar
from urllib.parse import unquote

from ..traffic.content.exchange import Content, interpret
from ..traffic.content.main_text import NoText
from ..traffic.content.search import Page, query_of, read_pages, search_results, urls_of
from ..traffic.credentials.suspects import disguised, revealed
from ..traffic.errors import InputError
from ..traffic.key import REPEAT_HEADER
from ..traffic.messages import Exchange, Request, header
from ..traffic.protocols.pages import SITES
from ..traffic.quality import is_outage
from ..traffic.rules import Route, Rules
from ..traffic.text import count, printable
from ..traffic.upstream import Upstream, rules_for
from .page_text import page_text
from .redirects import RedirectChains
from .snapshot import Snapshot

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class SearchResult:
    """One result of a search, with the text of its page.

    `result["url"]` works too, for code that was written against plain dictionaries.
    """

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


def content_of(exchange: Exchange, rules: Rules) -> Content:
    """Say what an exchange is. A site's page is given as its main text."""
    return interpret(exchange, rules, page_text)


def _page_name(url: str) -> str:
    return unquote(disguised(url.partition("#")[0]))


class Documents:
    """A snapshot's searches. It holds only keys, and reads a page when a result needs it."""

    def __init__(self, snapshot: Snapshot, local: Mapping[str, Upstream]) -> None:
        self._snapshot = snapshot
        self._rules = {
            name: rules_for(stored, local) for name, stored in snapshot.upstreams().items()
        }
        self._searches: list[tuple[str, bytes]] = []
        self._reads: dict[str, list[bytes]] = {}
        self._visits = RedirectChains(snapshot)
        self._textless: dict[str, str] = {}  # why, by URL
        self._failed = self._unread = 0
        self.other_requests: Counter[str] = Counter()  # neither searches nor reads, by upstream
        for entry in snapshot.requests():
            request = entry.request
            if header(request.headers, REPEAT_HEADER) or request.upstream not in self._rules:
                continue
            route = self._rules[request.upstream].route(request.method, request.path)
            if route.search and (query := query_of(route.search, request)) is not None:
                self._searches.append((query, entry.key))
            elif route.read and (urls := urls_of(route.read, request)):
                for url in urls:
                    self._reads.setdefault(_page_name(url), []).append(entry.key)
            elif request.upstream != SITES:
                self.other_requests[request.upstream] += 1
        if not self._searches:
            raise InputError(
                f"{snapshot.name} holds no search that a preset describes. "
                "`ragsnap freeze` records some."
            )

    def __iter__(self) -> Iterator[tuple[str, list[SearchResult]]]:
        """Yield each query with its results, alphabetically. A search that failed is left out."""
        for query, key in sorted(self._searches):
            pages = self._found(self._snapshot.last(key))
            if pages is None:
                self._failed += 1
            else:
                yield query, [self._result(page) for page in pages]

    def _route(self, request: Request) -> Route:
        return self._rules[request.upstream].route(request.method, request.path)

    def _is_outage(self, exchange: Exchange) -> bool:
        rules = self._rules[exchange.request.upstream]
        return exchange.provisional and is_outage(exchange.request, exchange.answer, rules)

    def _found(self, search: Exchange) -> list[Page] | None:
        """Return the pages that a search found, or None if it failed."""
        shape = self._route(search.request).search
        if shape is None or search.answer.status >= 300 or self._is_outage(search):
            return None
        return search_results(shape, search.answer)

    def _result(self, found: Page) -> SearchResult:
        texts = [found.text] if found.text is not None else list(self._texts(_page_name(found.url)))
        if not any(texts) and (visited := self._visited(found)):
            return visited
        if not texts:
            self._unread += 1
            return SearchResult(found.url, found.title, found.snippet, "", "unread")
        content = revealed(max(texts, key=len), found.url)
        return SearchResult(
            found.url, found.title, found.snippet, content, "read" if content else "dead"
        )

    def _visited(self, found: Page) -> SearchResult | None:
        """Return the result with the main text of its page, if that was fetched from its site."""
        visit = self._visits.to(found.url)
        if visit.answer is None:
            return None
        if visit.dead:
            return SearchResult(found.url, found.title, found.snippet, "", "dead")
        try:
            content, lack = page_text(visit.answer), "it has no main text"
        except NoText as error:
            content, lack = "", str(error)
        if not content:
            self._textless[found.url] = lack
        return SearchResult(found.url, found.title, found.snippet, content, "read")

    def _texts(self, name: str) -> Iterator[str]:
        """Yield the text of each read of a page. That of a dead page is empty."""
        for key in self._reads.get(name, ()):
            read = self._snapshot.last(key)
            shape = self._route(read.request).read
            if shape and not self._is_outage(read):
                pages = read_pages(shape, read.request, read.answer, failed=read.provisional)
                yield from (page.text or "" for page in pages if _page_name(page.url) == name)

    def read_besides(self, urls: Iterable[str]) -> list[str]:
        """Return the pages that a reader was asked for, and that are not among these."""
        return sorted(self._reads.keys() - map(_page_name, urls))

    def gaps(self) -> list[str]:
        """Say what a score on these results would otherwise hide. Call it after iterating."""
        gaps = []
        if self._failed:
            searches = count(self._failed, "search", "searches")
            gaps.append(f"{searches} failed while recording, and were left out.")
        if self._unread:
            results = count(self._unread, "result")
            gaps.append(f"{results} have no content because their pages were never read.")
        if self._textless:
            url, why = min(self._textless.items())
            pages = count(len(self._textless), "page")
            gaps.append(f"{pages} gave no content, such as {printable(url)}: {why}.")
        return gaps
