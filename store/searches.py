"""A snapshot as queries with their results and pages, for `replay()` and pages-json."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from ..traffic.content.search import WebPage
from ..traffic.credentials.suspects import revealed
from ..traffic.errors import InputError
from ..traffic.text import count, printable
from ..traffic.upstream import Upstream
from .documents import Documents, Reading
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


class Searches:
    def __init__(self, snapshot: Snapshot, local: Mapping[str, Upstream]) -> None:
        self.documents = Documents(snapshot, local)
        self._textless: dict[str, str] = {}  # why, by URL
        self._failed = self._unread = 0
        if not self.documents.queries:
            raise InputError(
                f"{snapshot.name} holds no search that a preset describes. "
                "`ragsnap freeze` records some."
            )

    def __iter__(self) -> Iterator[tuple[str, list[SearchResult]]]:
        """Yield each query with its results, alphabetically. A search that failed is left out."""
        for query, key in sorted(self.documents.queries):
            if search := self.documents.search(key):
                yield query, [self._result(page) for page in search.results]
            else:
                self._failed += 1

    def _result(self, found: WebPage) -> SearchResult:
        if found.text is None:
            reading = self.documents.text_of(found.url)
        elif found.text:  # A search that brings a page's text keeps its own.
            reading = Reading("read", revealed(found.text, found.url))
        else:
            reading = self.documents.site_text(found.url) or Reading("dead")
        self._unread += reading.state == "unread"
        if reading.lack:
            self._textless[found.url] = reading.lack
        return SearchResult(found.url, found.title, found.snippet, reading.text, reading.state)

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
