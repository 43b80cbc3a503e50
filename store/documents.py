"""A snapshot's searches, and the texts that it has of each document.

Two URLs name one document if `traffic.urls.identity` says so.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, Self
from urllib.parse import unquote

from ..traffic.content.exchange import Content, Search, interpret, pages_in, search_in, urls_read
from ..traffic.content.main_text import NoText
from ..traffic.content.search import IN_PATH, query_of
from ..traffic.content.texts import Texts, all_texts
from ..traffic.credentials.suspects import disguised, revealed
from ..traffic.key import REPEAT_HEADER
from ..traffic.messages import Exchange, Request, header
from ..traffic.protocols.pages import SITES
from ..traffic.rules import Rules
from ..traffic.upstream import Upstream, rules_for
from ..traffic.urls import has_route, identity
from .page_text import page_text
from .redirects import RedirectChains
from .snapshot import Snapshot


def content_of(exchange: Exchange, rules: Rules) -> Content:
    """Say what an exchange is. A site's page is given as its main text."""
    return interpret(exchange, rules, page_text)


def texts_of(exchange: Exchange) -> Texts:
    """Return all that people would read in an exchange, whatever its kind."""
    return all_texts(exchange, page_text)


class TextKind(IntEnum):
    """Where a text is from. A later kind says more about its document."""

    PASSAGE = 1
    SNIPPET = 2
    CHUNK = 3
    PAGE = 4


@dataclass(frozen=True, slots=True)
class PageText:
    kind: TextKind
    text: str
    query: str | None = None  # for a chunk, the question that it was retrieved for
    characters: int | None = None  # for the start of a passage, the length of all of it


@dataclass(frozen=True, slots=True)
class Reading:
    """What came of asking for a page."""

    state: Literal["read", "dead", "unread"]
    text: str = ""
    lack: str = ""  # why a page that was read has no text


def _worth(reading: Reading) -> tuple[int, bool]:
    return len(reading.text), reading.state == "read"


def _as_asked(url: str) -> str:
    return unquote(disguised(url.partition("#")[0]))


class Documents:
    """It holds only keys, and reads an exchange when its text is asked for."""

    def __init__(self, snapshot: Snapshot, local: Mapping[str, Upstream]) -> None:
        self._snapshot = snapshot
        self._rules = {name: rules_for(each, local) for name, each in snapshot.upstreams().items()}
        self._chains = RedirectChains(snapshot)
        self._listings: list[bytes] = []  # every answer that lists documents
        # These two go by identity.
        self._reads: dict[str, list[tuple[str, bytes]]] = defaultdict(list)
        self._site_urls: dict[str, set[str]] = defaultdict(set)
        self._site_keys: dict[str, bytes] = {}  # by URL
        self._listed_in: list[dict[str, dict[bytes, bool]]] = []  # is shared with each copy
        self.queries: list[tuple[str, bytes]] = []  # of a search service, each with its key
        self.other_requests: Counter[str] = Counter()  # neither those nor reads, by upstream
        for entry in snapshot.requests():
            if entry.request.upstream in self._rules:
                self._add(entry.key, entry.request)

    def _add(self, key: bytes, request: Request) -> None:
        rules = self._rules[request.upstream]
        route = rules.route(request.method, request.path)
        if route.search or rules.has_file_lists(request):
            self._listings.append(key)
        if header(request.headers, REPEAT_HEADER):
            return
        if route.search and (query := query_of(route.search, request)) is not None:
            self.queries.append((query, key))
        elif urls := urls_read(request, rules):
            for url in urls:
                if request.upstream == SITES:
                    self._site_urls[identity(url)].add(url)
                    self._site_keys[url] = key
                else:
                    self._reads[identity(url)].append((url, key))
        else:
            self.other_requests[request.upstream] += 1

    def on(self, snapshot: Snapshot) -> Self:
        """Use these keys with the same file, opened anew."""
        same = copy(self)
        same._snapshot, same._chains = snapshot, RedirectChains(snapshot)
        return same

    def page_exchange(self, url: str) -> Exchange | None:
        """Return the exchange in which a page was read, and a good one if there is one."""
        keys = [key for _, key in self._reads_of(url)]
        for asked in sorted(self._site_urls.get(identity(url), ())):
            keys.append(self._site_keys.get(self._chains.to(asked).url, self._site_keys[asked]))
        return min(map(self._snapshot.last, keys), key=lambda each: each.provisional, default=None)

    def search(self, key: bytes) -> Search | None:
        """Return what a search found, or None if it failed."""
        exchange = self._snapshot.last(key)
        return search_in(exchange, self._rules[exchange.request.upstream])

    def text_of(self, url: str) -> Reading:
        """Return a page's longest text. One that was read under this very spelling goes first."""
        readings = list(self._readings(url))
        own = [each for asked, each in readings if each.text and _as_asked(asked) == _as_asked(url)]
        if own:
            return max(own, key=_worth)
        found = [each for _, each in readings]
        if not any(each.text for each in found):
            # A page may be in most searches, so only those that bring its text are read again.
            listings = self._listed.get(identity(url), {})
            listed = self._listed_texts(url, (key for key in listings if listings[key]))
            found += [Reading("read", each.text) for each in listed if each.kind == TextKind.PAGE]
        return max(found, key=_worth, default=Reading("unread"))

    def texts_of(self, name: str) -> set[PageText]:
        """Return every text of a page or a file: whole, as a chunk and as a snippet."""
        read = {PageText(TextKind.PAGE, each.text) for _, each in self._readings(name)}
        listed = self._listed_texts(name, self._listed.get(identity(name), ()))
        return {each for each in (*read, *listed) if each.text}

    def site_text(self, url: str) -> Reading | None:
        """Return the main text at the end of this URL's redirects, if its site was asked."""
        chain = self._chains.to(url)
        if chain.answer is None:
            return None
        if chain.dead:
            return Reading("dead")
        try:
            text = page_text(chain.answer)
        except NoText as error:
            return Reading("read", lack=str(error))
        return Reading("read", text, "" if text else "it has no main text")

    def read_besides(self, urls: Iterable[str]) -> list[str]:
        """Return the pages that a reader was asked for, and that are not among these."""
        used = {read for url in urls for read in self._reads_of(url)}
        unused = (reads[0] for reads in self._reads.values() if used.isdisjoint(reads))
        return sorted(unquote(url) for url, _ in unused)

    def _reads_of(self, url: str) -> Iterator[tuple[str, bytes]]:
        yield from self._reads.get(identity(url), ())
        if has_route(url):  # A reader that takes the URL as its path is never sent a fragment.
            for asked, key in self._reads.get(identity(url.partition("#")[0]), ()):
                request = self._snapshot.last(key).request
                shape = self._rules[request.upstream].route(request.method, request.path).read
                if shape and shape.page == IN_PATH:
                    yield asked, key

    def _readings(self, url: str) -> Iterator[tuple[str, Reading]]:
        """Yield each reading of a page, with the spelling that it was asked for by."""
        for asked, key in self._reads_of(url):
            exchange = self._snapshot.last(key)
            for page in pages_in(exchange, self._rules[exchange.request.upstream]):
                if page.url == asked:
                    text = revealed(page.text or "", url)
                    yield asked, Reading("read" if text else "dead", text)
        others = (revealed(each, url) for each in self._site_urls.get(identity(url), ()))
        for asked in sorted({url, *others}):
            if reading := self.site_text(asked):
                yield asked, reading

    @property
    def _listed(self) -> dict[str, dict[bytes, bool]]:
        """The searches that list each document, and whether they bring a text of it."""
        if self._listed_in:
            return self._listed_in[0]
        listed: dict[str, dict[bytes, bool]] = defaultdict(dict)
        for key in self._listings:
            for page in search.results if (search := self.search(key)) else ():
                listings = listed[identity(page.url)]
                listings[key] = listings.get(key) or bool(page.text)
        self._listed_in.append(listed)
        return listed

    def _listed_texts(self, name: str, keys: Iterable[bytes]) -> Iterator[PageText]:
        for search in filter(None, map(self.search, keys)):
            for page in search.results:
                if identity(page.url) != identity(name):
                    continue
                text = revealed(page.text or "", name)
                if search.files is not None:
                    yield PageText(TextKind.CHUNK, text, search.query)
                    continue
                yield PageText(TextKind.SNIPPET, revealed(page.snippet, name))
                if text:
                    yield PageText(TextKind.PAGE, text)
