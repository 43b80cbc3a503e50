"""Orders the frozen pages for a new query, as the live engine might have.

BM25 alone errs in two ways, and the nearest recorded query corrects both. A query that contains a
recorded one would have got much the same pages, so those are lifted. One that keeps little of it
would have met rivals that were never frozen, so those pages are held back.
"""

import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from math import fsum, log

from .words import query_stems

# Set on the odd-numbered Cranfield queries, so that as many of the recorded pages stay in the top
# five as do live.
_LIFT, _LIFT_POWER, _LIFT_DECAY = 0.15, 6, 0.05
_UNSEEN_RIVALS = 2

_CANDIDATES = 200
_NEAR_QUERIES = 20
_MANY_PAGES = 1000

Word = frozenset[str]


@dataclass(frozen=True, slots=True)
class Ranking:
    pages: list[int]
    nearest: int | None  # the recorded search that is most like the query


def _any_of(stems: Iterable[str]) -> str:
    """Stems are letters and digits, so in quotes none is search syntax."""
    return " OR ".join(f'"{stem}"' for stem in sorted(stems))


class Ranker:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._size: int = db.execute("SELECT count(*) FROM pages").fetchone()[0]

    def _frequency(self, stem: str) -> int:
        row = self._db.execute("SELECT pages FROM frequencies WHERE stem = ?", (stem,)).fetchone()
        return int(row[0]) if row else 0

    def _weight(self, words: Iterable[Word]) -> float:
        found = (max(map(self._frequency, word)) for word in words)
        return fsum(log(1 + (self._size - pages + 0.5) / (pages + 0.5)) for pages in found)

    def _nearest(
        self, words: list[Word], context: bytes, without: int | None
    ) -> tuple[int | None, float]:
        """Return the nearest recorded search, and how much of its query the new one covers."""
        stems, asked = frozenset().union(*words), self._weight(words)
        rows = self._db.execute(
            "SELECT s.id, s.query FROM query_words JOIN searches s ON s.id = query_words.rowid"
            " WHERE query_words MATCH ? AND s.context = ? AND s.id IS NOT ?"
            " ORDER BY rank, s.id LIMIT ?",
            (_any_of(stems), context, without, _NEAR_QUERIES),
        )
        nearest: int | None = None
        best = coverage = 0.0
        for search, query in rows.fetchall():
            theirs = query_stems(query)
            shared, whole = (
                self._weight(word for word in theirs if word & stems),
                self._weight(theirs),
            )
            if (likeness := shared / max(whole + asked - shared, shared)) > best:
                best, nearest, coverage = likeness, search, shared / whole
        return nearest, coverage

    def _matching(self, words: list[Word]) -> Iterable[tuple[int, float]]:
        """Return pages with their BM25 scores, best first."""
        found = {stem: pages for word in words for stem in word if (pages := self._frequency(stem))}
        # BM25 gives no weight to a word in most pages, but is slow to find that out.
        telling = [
            stem for stem, pages in found.items() if pages < max(self._size / 2, _MANY_PAGES)
        ] or list(found)
        sql = "SELECT rowid, -rank FROM page_words WHERE page_words MATCH ? ORDER BY rank, rowid"
        return self._db.execute(sql, (_any_of(telling),)) if telling else ()

    def rank(
        self,
        query: str,
        context: bytes,
        count: int,
        wanted: Callable[[int], bool],
        without: int | None = None,
    ) -> Ranking:
        """Rank the pages that are `wanted`, as if the search `without` had never been recorded."""
        if not (words := query_stems(query)):
            return Ranking([], None)
        nearest, coverage = self._nearest(words, context, without)
        places = dict(
            self._db.execute("SELECT page, place FROM offers WHERE search = ?", (nearest,))
        )
        recorded = self._db.execute(
            "SELECT query FROM searches WHERE id = ?", (nearest,)
        ).fetchone()
        if (
            recorded == (query,)
            and len(listed := sorted(filter(wanted, places), key=places.__getitem__)) >= count
        ):
            return Ranking(listed[:count], nearest)  # only the count or a filter is new
        scores = dict(
            islice(
                ((p, score) for p, score in self._matching(words) if wanted(p)),
                max(_CANDIDATES, count),
            )
        )
        top = max(scores.values(), default=1.0)
        for page in filter(wanted, places):
            lift = _LIFT * coverage**_LIFT_POWER * max(0, 1 - _LIFT_DECAY * places[page])
            scores[page] = scores.get(page, 0.0) + top * lift

        # The other frozen pages are a sample of the web, so each that outranks a page stands for
        # several more.
        rivals = 1 + _UNSEEN_RIVALS * (1 - coverage)
        own: list[tuple[float, int]] = []
        others: list[int] = []
        for page in sorted(scores, key=lambda page: (-scores[page], page)):
            if page in places:
                own.append((len(own) + rivals * len(others) + 0.25, page))
            else:
                others.append(page)
        pages: list[int] = []
        while len(pages) < count and (own or others):
            due = own and (own[0][0] < len(pages) + 1 or not others)
            pages.append(own.pop(0)[1] if due else others.pop(0))
        return Ranking(pages, nearest)
