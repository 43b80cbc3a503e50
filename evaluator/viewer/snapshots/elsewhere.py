"""What an exchange says beside its content: a title, comments, and whatever else a search found."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from ....store.documents import texts_of
from ....store.fulltext.query import SearchQuery, plain
from ....store.page_text import parts_of_page
from ....traffic.content.exchange import Content, Pages, Search, readable
from ....traffic.content.main_text import NoText
from ....traffic.content.texts import has_tags
from ....traffic.messages import Exchange, media_type
from ....traffic.protocols.pages import SITES
from ....traffic.quality import documents
from ...present.step import PartKind, StepPart, parts_of

_MOST = 20  # places
_MATCHES_IN_A_TEXT = 100
_AROUND = 200  # characters that are shown on each side of a match
_NEIGHBOURS = 16  # characters, by which one match is told from another


def all_parts(exchange: Exchange, content: Content) -> list[StepPart]:
    """Return the parts of a trace's step, and those that no score rests on."""
    parts, answer = parts_of(content), exchange.answer
    match content, documents(answer) if isinstance(content, Search) else None:
        case Search(answer=None), [{"answer": str(said)}] if said:
            parts.insert(1, StepPart("answer", "answer", said))
        case Pages([page], note), _ if exchange.request.upstream == SITES and page.text is not None:
            if media_type(answer.headers).endswith("json") and page.text:
                return [replace(parts[0], text=readable(answer.headers, answer.body))]
            with suppress(NoText):  # The page's own part says why.
                if not note:
                    whole = parts_of_page(answer)
                    parts[0] = replace(parts[0], title=whole.title)
                    if whole.comments:
                        parts.append(StepPart("page", "comments", whole.comments))
    return parts


def found_elsewhere(exchange: Exchange, query: SearchQuery, shown: Iterable[str]) -> list[StepPart]:
    """Return the matches that the shown texts lack, from the very texts that a search reads."""
    texts, seen = texts_of(exchange), [plain(text) for text in shown]
    sides: dict[PartKind, list[str]] = {"request": texts.request, "answer": texts.answer}
    places = (
        StepPart(side, f"also in the {side}", excerpt)
        for side, own in sides.items()
        for excerpt in _unseen(own, query, seen)
    )
    parts = list(islice(places, _MOST + 1))
    if parts[_MOST:]:
        parts[_MOST] = replace(parts[_MOST], note="later places are left out")
    return parts


def _unseen(texts: list[str], query: SearchQuery, seen: list[str]) -> Iterator[str]:
    spans: list[tuple[int, int]] = []
    for text in texts:
        # Markup follows its own text without the tags, and would show each place again.
        is_repeat = bool(spans) and has_tags(text)
        spans = [] if is_repeat else list(islice(query.spans(text), _MATCHES_IN_A_TEXT))
        for start, end in spans:
            before, after = text[max(start - _NEIGHBOURS, 0) : end], text[start : end + _NEIGHBOURS]
            # At a text's edge, one of the two is only the match, and tells nothing.
            signs = {plain(before), plain(after)} - {plain(text[start:end])} or {plain(before)}
            if not any(sign in each for sign in signs for each in seen):
                first, last = max(start - _AROUND, 0), end + _AROUND
                excerpt = " ".join(text[first:last].split())
                seen.append(plain(excerpt))
                yield "…" * bool(first) + excerpt + "…" * (last < len(text))
