"""What a pooled page said, as the snapshot of its report has it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum

from ...store.page_text import page_text
from ...store.redirects import RedirectChains
from ...store.snapshot import Snapshot
from ...traffic.content.lightrag import base_name
from ...traffic.content.main_text import NoText
from ...traffic.content.search import parameters, read_pages, search_results
from ...traffic.credentials.suspects import revealed
from ...traffic.jsonpath import member
from ...traffic.messages import Exchange
from ...traffic.quality import documents
from ...traffic.rules import Route
from ...traffic.upstream import Upstream, rules_for
from ...traffic.urls import address, identity


class Kind(IntEnum):
    """Where a text is from. A later kind says more about its page."""

    PASSAGE = 1
    SNIPPET = 2
    CHUNK = 3
    PAGE = 4


@dataclass(frozen=True, slots=True)
class PageText:
    kind: Kind
    text: str
    query: str | None = None  # for a chunk, the question that it was retrieved for
    characters: int | None = None  # for the start of a passage, the length of all of it


_LEADS = {Kind.PASSAGE: "[Start of the retrieved text] ", Kind.SNIPPET: "[Search snippet] "}
_NO_TEXT = "[No text was recorded for this document. Open it to judge it.]"


def best_text(texts: Collection[PageText], prompt: str) -> str:
    """Choose what to show a judge. The choice never depends on the order of the reports."""
    usable = [each for each in texts if each.text.strip() and each.query in (None, prompt)]
    if not usable:
        return _NO_TEXT
    kind = max(each.kind for each in usable)
    found = sorted({each.text.strip() for each in usable if each.kind == kind})
    if kind == Kind.PAGE:
        return max(found, key=len)
    whole = [text for text in found if not any(text in other for other in found if other != text)]
    return _LEADS.get(kind, "") + " […] ".join(whole)


def same_text(ours: Collection[PageText], theirs: Collection[PageText]) -> bool:
    """Say whether two documents read alike. Where both are known whole, excerpts do not count."""

    def of(texts: Collection[PageText], kind: Kind) -> set[PageText]:
        return {each for each in texts if each.kind == kind and each.text.strip()}

    if of(ours, Kind.PAGE) and of(theirs, Kind.PAGE):
        return not of(ours, Kind.PAGE).isdisjoint(theirs)
    return any(of(ours, kind) and of(ours, kind) == of(theirs, kind) for kind in Kind)


def frozen_texts(
    snapshot: Snapshot, local: Mapping[str, Upstream], names: Collection[str]
) -> dict[str, set[PageText]]:
    """Return the texts that a snapshot has of these documents, by the identity of each."""
    wanted = {identity(name): name for name in sorted(names)}
    found: dict[str, set[PageText]] = defaultdict(set)
    rules = {name: rules_for(stored, local) for name, stored in snapshot.upstreams().items()}
    for entry in snapshot.requests():
        request = entry.request
        if request.upstream not in rules:
            continue
        route = rules[request.upstream].route(request.method, request.path)
        if route.search or route.read or request.path.endswith("/query/data"):
            for name, text in _texts_in(snapshot.last(entry.key), route):
                if spelt := wanted.get(identity(name)):
                    found[identity(name)].add(replace(text, text=revealed(text.text, spelt)))
    visits = RedirectChains(snapshot)
    for url in filter(address, names):
        visit = visits.to(url)
        if visit.answer is not None and not visit.dead:
            with suppress(NoText):  # The cell then says what it holds instead.
                found[identity(url)].add(PageText(Kind.PAGE, page_text(visit.answer)))
    return found


def _texts_in(exchange: Exchange, route: Route) -> list[tuple[str, PageText]]:
    request, answer = exchange.request, exchange.answer
    if route.search:
        pages = search_results(route.search, answer) or []
    elif route.read:
        pages = read_pages(route.read, request, answer, failed=exchange.provisional)
    else:
        return _chunks(exchange)
    texts = [(page.url, PageText(Kind.PAGE, page.text)) for page in pages if page.text]
    return texts + [(page.url, PageText(Kind.SNIPPET, page.snippet)) for page in pages]


def _chunks(exchange: Exchange) -> list[tuple[str, PageText]]:
    """Return the chunks in an answer of LightRAG's, which before 1.4.9 has no envelope."""
    query = str(parameters(exchange.request).get("query"))
    answer = next(iter(documents(exchange.answer)), None)
    chunks = member(answer, "data.chunks") or member(answer, "chunks")
    texts = []
    for chunk in chunks if isinstance(chunks, list) else []:
        path, content = member(chunk, "file_path"), member(chunk, "content")
        if isinstance(path, str) and isinstance(content, str):
            texts.append((base_name(path), PageText(Kind.CHUNK, content, query)))
    return texts
