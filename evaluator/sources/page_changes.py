"""How a page changed, whether a reader service read it or it came from its own site."""

from collections.abc import Iterator, Mapping
from typing import Literal, Self

from pydantic import Field

from ...store.page_text import parts_of_page
from ...store.redirects import RedirectChain, RedirectChains
from ...store.rows import Entry
from ...store.snapshot import Snapshot
from ...traffic.content.exchange import pages_in, urls_read
from ...traffic.content.main_text import NoText
from ...traffic.content.search import parameters
from ...traffic.messages import Exchange, Request, Response
from ...traffic.protocols.pages import SITES, page_url, redirect_target
from ...traffic.rules import Rules
from ...traffic.text import shorten
from ...traffic.urls import identity
from ..reports.base import Record
from .text_diff import text_diff


class Change(Record):
    """`exchanges` has the key and the position in the "first" and the "second" snapshot.

    It is for the viewer's links, and is not in the JSON.
    """

    exchanges: dict[str, tuple[str, int]] = Field(default_factory=dict, exclude=True)

    def between(self, old: Exchange | Entry | None, new: Exchange | Entry | None) -> Self:
        sides = {"first": old, "second": new}
        found = {side: (each.key.hex(), each.position) for side, each in sides.items() if each}
        return self.model_copy(update={"exchanges": found})


class PageChange(Change):
    url: str
    # "around": the title, the main text and the comments are the same, and other text is not.
    change: Literal["changed", "around", "gone", "back"]
    diff: list[str] = Field(default_factory=list)


class SitePages:
    """Compares two snapshots' pages by the text at the end of their redirects."""

    def __init__(self, first: Snapshot, second: Snapshot) -> None:
        self._first, self._second = RedirectChains(first), RedirectChains(second)

    def change(self, old: Exchange, new: Exchange) -> PageChange | None:
        change = self._change(old, new)
        return change.between(old, new) if change else None

    def _change(self, old: Exchange, new: Exchange) -> PageChange | None:
        url, new_url = page_url(old.request), page_url(new.request)
        target = redirect_target(url, old.answer)
        if target is not None and target == redirect_target(new_url, new.answer):
            return None  # A change there is that page's own, and counts once.
        then, now = self._first.onward(url, old.answer), self._second.onward(new_url, new.answer)
        if then.dead and now.dead:
            return None
        if then.dead or now.dead:
            return PageChange(url=url, change="gone" if now.dead else "back", diff=_ends(then, now))
        if then.answer is None or now.answer is None:
            return PageChange(url=url, change="changed", diff=_ends(then, now))
        return content_change(url, then.answer, now.answer)


def _ends(then: RedirectChain, now: RedirectChain) -> list[str]:
    return [f"-{_end(then)}", f"+{_end(now)}"]


def _end(chain: RedirectChain) -> str:
    status = f"HTTP {chain.answer.status}" if chain.answer else "not recorded"
    return f"a redirect to {shorten(chain.url, 300)} ({status})" if chain.redirects else status


def content_change(url: str, old: Response, new: Response) -> PageChange | None:
    if old.body == new.body:
        return None
    try:
        then, now = parts_of_page(old), parts_of_page(new)
    except NoText as error:
        line = f"Compared by its bytes ({len(old.body):,} → {len(new.body):,}), since {error}."
        return PageChange(url=url, change="changed", diff=[line])
    if then.said.split() != now.said.split():
        return PageChange(url=url, change="changed", diff=text_diff(then.said, now.said))
    # What the main text is, is a guess. So a change in the rest is shown too, and counted apart.
    if then.body.split() != now.body.split():
        return PageChange(url=url, change="around", diff=text_diff(then.body, now.body))
    return None


class Respelled:
    """Compares a page that both snapshots read in the same way, but by two spellings of its URL."""

    def __init__(self, first: Snapshot, second: Snapshot, rules: Mapping[str, Rules]) -> None:
        self._first, self._second, self._rules = first, second, rules
        self._sites = SitePages(first, second)
        self._unpaired: dict[str, bytes] = {}

    def note(self, old: Entry) -> None:
        """Take a request that only the first snapshot has."""
        if name := self._name(old.request):
            self._unpaired.setdefault(name, old.key)

    def changes(self, new: Entry) -> list[PageChange]:
        """Compare a request that only the second has with its like among those."""
        key = self._unpaired.pop(self._name(new.request), None) if self._unpaired else None
        if key is None:
            return []
        then, now = self._first.last(key), self._second.last(new.key)
        if new.request.upstream != SITES:
            return list(read_changes(then, now, self._rules[new.request.upstream]))
        change = self._sites.change(then, now)
        return [change] if change else []

    def _name(self, request: Request) -> str:
        rules = self._rules[request.upstream]
        urls = urls_read(request, rules)
        if not urls:
            return ""
        # Where the URL is the target, its query is no parameter.
        asked = parameters(request) if request.body or "://" not in request.path else {}
        rest = sorted(each for each in asked.items() if each[1] not in (urls, *urls))
        pages = sorted(map(identity, urls))
        return repr((request.upstream, request.method, request.headers, pages, rest))


def read_changes(old: Exchange, new: Exchange, rules: Rules) -> Iterator[PageChange]:
    read = pages_in(new, rules)
    by_url = {page.url: page for page in read}
    by_identity = {identity(page.url): page for page in read}
    for page in pages_in(old, rules):
        other = by_url.get(page.url) or by_identity.get(identity(page.url))
        if other is None:
            continue
        then, now = page.text or "", other.text or ""
        if then and now and then != now:
            yield PageChange(url=page.url, change="changed", diff=text_diff(then, now)).between(
                old, new
            )
        elif then != now:
            yield PageChange(url=page.url, change="back" if now else "gone").between(old, new)
