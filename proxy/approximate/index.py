"""The search index of a snapshot. It lives in the cache, so the snapshot does not change."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...store.documents import Documents
from ...store.files import publish, scratch_beside
from ...store.forget import index_folder
from ...store.schema import uri, write_error
from ...store.snapshot import Snapshot
from ...traffic import exact_json
from ...traffic.content.search import WebPage, query_of, result_items, result_page
from ...traffic.errors import WriteFailed
from ...traffic.key import Matcher
from ...traffic.messages import Exchange, Request
from ...traffic.quality import documents
from ...traffic.rules import ReadShape, SearchShape
from ...traffic.upstream import Upstream
from ...traffic.urls import identity
from .words import page_stems, query_stems

_VERSION = 3  # of all that decides the index's content
_SCHEMA = """
CREATE TABLE searches (id INTEGER PRIMARY KEY, key BLOB, context BLOB, query TEXT,
    items TEXT, echoes INTEGER);
CREATE TABLE offers (context BLOB, page INTEGER, search INTEGER, place INTEGER,
    PRIMARY KEY (context, page, search)) WITHOUT ROWID;
CREATE INDEX offers_by_search ON offers (search);
CREATE TABLE pages (id INTEGER PRIMARY KEY, url TEXT);
CREATE TABLE reads (context BLOB, key BLOB, PRIMARY KEY (context, key)) WITHOUT ROWID;
CREATE VIRTUAL TABLE page_words USING fts5(stems, content='', tokenize='ascii');
CREATE VIRTUAL TABLE query_words USING fts5(stems, content='', tokenize='ascii');
CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, page_words, row);
"""


@dataclass(frozen=True, slots=True)
class UpstreamReader:
    """How to read one upstream's exchanges."""

    rules: Upstream
    matcher: Matcher


def context_of(request: Request, shape: SearchShape | ReadShape, matcher: Matcher) -> bytes:
    """Hash all of a request but what can be honoured.

    Only requests that share this hash stand in for each other.
    """
    if isinstance(shape, SearchShape):
        free = {shape.query, shape.count, shape.include_domains, shape.exclude_domains}
    else:
        free = set(shape.length)
    view = matcher.view(request)
    for part in ("query", "form", "json"):
        if isinstance(view.get(part), dict):
            view[part] = {name: value for name, value in view[part].items() if name not in free}
    return sha256(exact_json.dumps(view).encode()).digest()[:16]


def _storable(text: str) -> str:
    return text.encode("utf-8", "replace").decode()


class _Builder:
    def __init__(
        self, db: sqlite3.Connection, snapshot: Snapshot, known: Mapping[str, UpstreamReader]
    ) -> None:
        self._db, self._snapshot, self._known = db, snapshot, known
        self._documents = Documents(snapshot, {name: each.rules for name, each in known.items()})
        self._pages: dict[str, int] = {}
        self._listed: dict[int, WebPage] = {}  # each page as its first search has it, without text

    def _shapes(self, request: Request) -> tuple[SearchShape | None, ReadShape | None]:
        known = self._known.get(request.upstream)
        route = known.rules.route(request.method, request.path) if known else None
        return (route.search, route.read) if route else (None, None)

    def build(self) -> None:
        for entry in self._snapshot.requests():
            request = entry.request
            search, read = self._shapes(request)
            if (
                search
                and not entry.provisional
                and (query := query_of(search, request)) is not None
            ):
                self._add_search(self._snapshot.last(entry.key), search, query)
            if read:
                context = context_of(request, read, self._known[request.upstream].matcher)
                self._db.execute("INSERT INTO reads VALUES (?, ?)", (context, entry.key))
        for number, page in self._listed.items():
            stems = " ".join(page_stems(self._text(page)))
            self._db.execute("INSERT INTO page_words (rowid, stems) VALUES (?, ?)", (number, stems))
        self._db.execute("INSERT INTO page_words (page_words) VALUES ('optimize')")
        self._db.execute(
            "CREATE TABLE frequencies (stem TEXT PRIMARY KEY, pages INTEGER) WITHOUT ROWID"
        )
        self._db.execute("INSERT INTO frequencies SELECT term, doc FROM temp.vocabulary")

    def _add_search(self, exchange: Exchange, shape: SearchShape, query: str) -> None:
        items = result_items(shape, exchange.answer)
        if items is None:
            return
        context = context_of(
            exchange.request, shape, self._known[exchange.request.upstream].matcher
        )
        echoes = any(
            isinstance(each, dict) and isinstance(each.get("query"), str)
            for each in documents(exchange.answer)
        )
        row = exchange.key, context, _storable(query), json.dumps(items), echoes
        search = self._db.execute(
            "INSERT INTO searches VALUES (NULL, ?, ?, ?, ?, ?)", row
        ).lastrowid
        stems = " ".join(stem for word in query_stems(query) for stem in sorted(word))
        self._db.execute("INSERT INTO query_words (rowid, stems) VALUES (?, ?)", (search, stems))
        for place, item in enumerate(items):
            listed = result_page(item, shape)
            if url := listed.url:
                page = self._pages.setdefault(identity(url), len(self._pages) + 1)
                self._listed.setdefault(page, WebPage(url, listed.title, listed.snippet))
                self._db.execute(
                    "INSERT OR IGNORE INTO pages VALUES (?, ?)", (page, _storable(url))
                )
                self._db.execute(
                    "INSERT OR IGNORE INTO offers VALUES (?, ?, ?, ?)",
                    (context, page, search, place),
                )

    def _text(self, listed: WebPage) -> str:
        """The title with the page's text, or with its snippet if that is longer."""
        text = self._documents.text_of(listed.url).text
        return f"{listed.title} {max(listed.snippet, text, key=len)}"


def _filled(
    db: sqlite3.Connection, snapshot: Snapshot, known: Mapping[str, UpstreamReader]
) -> sqlite3.Connection:
    db.executescript(f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; {_SCHEMA}")
    with db:
        _Builder(db, snapshot, known).build()
    return db


def open_index(snapshot: Snapshot, known: Mapping[str, UpstreamReader]) -> sqlite3.Connection:
    """Built once for each snapshot id and set of routes. Blocks."""
    routes: dict[str, Any] = {
        name: each.rules.model_dump(mode="json", include={"routes"}) for name, each in known.items()
    }
    with snapshot.steady():
        digest = sha256(
            json.dumps([_VERSION, snapshot.id(), routes], sort_keys=True).encode()
        ).hexdigest()
        path = index_folder() / f"{digest[:32]}.sqlite"
        with suppress(sqlite3.Error):  # absent or damaged: it is only a cache
            return _opened(path)
        try:
            with scratch_beside(path) as scratch:
                with closing(sqlite3.connect(scratch)) as db:
                    _filled(db, snapshot, known)
                publish(scratch, path, replace=True)
            return _opened(path)
        except (WriteFailed, sqlite3.Error):
            pass
        try:  # with no cache to write to, SQLite keeps a temporary file
            return _filled(sqlite3.connect("", check_same_thread=False), snapshot, known)
        except sqlite3.Error as error:
            raise write_error(path, error) from None


def _opened(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(uri(path, "ro") + "&immutable=1", uri=True, check_same_thread=False)
    db.execute("SELECT * FROM frequencies LIMIT 1").fetchall()
    return db
