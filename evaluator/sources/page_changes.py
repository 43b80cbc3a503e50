"""How a page changed, whether a reader service read it or it came from its own site."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

from pydantic import Field

from ...store.page_text import page_text
from ...store.redirects import RedirectChain, RedirectChains
from ...store.snapshot import Snapshot
from ...traffic.content.main_text import NoText
from ...traffic.content.search import read_pages
from ...traffic.messages import Exchange, Response
from ...traffic.protocols.pages import page_url, redirect_target
from ...traffic.rules import Route
from ...traffic.text import shorten
from ..reports.base import Record

_DIFF_LINES = 60
_DIFFED_SENTENCES = 3000  # difflib is quadratic


class PageChange(Record):
    url: str
    change: Literal["changed", "gone", "back"]
    diff: list[str] = Field(default_factory=list)


class SitePages:
    """Compares two snapshots' pages by the main text at the end of their redirects."""

    def __init__(self, first: Snapshot, second: Snapshot) -> None:
        self._first, self._second = RedirectChains(first), RedirectChains(second)

    def change(self, old: Exchange, new: Exchange) -> PageChange | None:
        url = page_url(old.request)
        target = redirect_target(url, old.answer)
        if target is not None and target == redirect_target(url, new.answer):
            return None  # A change there is that page's own, and counts once.
        then, now = self._first.onward(url, old.answer), self._second.onward(url, new.answer)
        if then.dead and now.dead:
            return None
        if then.dead or now.dead:
            return PageChange(url=url, change="gone" if now.dead else "back", diff=_ends(then, now))
        if then.answer is None or now.answer is None:
            return PageChange(url=url, change="changed", diff=_ends(then, now))
        lines = _content_diff(then.answer, now.answer)
        return PageChange(url=url, change="changed", diff=lines) if lines else None


def _ends(then: RedirectChain, now: RedirectChain) -> list[str]:
    return [f"-{_end(then)}", f"+{_end(now)}"]


def _end(visit: RedirectChain) -> str:
    status = f"HTTP {visit.answer.status}" if visit.answer else "not recorded"
    return f"a redirect to {shorten(visit.url, 300)} ({status})" if visit.redirects else status


def _content_diff(old: Response, new: Response) -> list[str]:
    if old.body == new.body:
        return []
    try:
        then, now = page_text(old), page_text(new)
    except NoText as error:
        return [f"Compared by its bytes ({len(old.body):,} → {len(new.body):,}), since {error}."]
    return [] if then.split() == now.split() else _text_diff(then, now)


def read_changes(route: Route, old: Exchange, new: Exchange) -> Iterator[PageChange]:
    if route.read is None:
        return
    texts = {
        page.url: page.text
        for page in read_pages(route.read, old.request, new.answer, failed=new.provisional)
    }
    for page in read_pages(route.read, old.request, old.answer, failed=old.provisional):
        then, now = page.text or "", texts.get(page.url) or ""
        if then and now and then != now:
            yield PageChange(url=page.url, change="changed", diff=_text_diff(then, now))
        elif then != now:
            yield PageChange(url=page.url, change="back" if now else "gone")


def _sentences(text: str) -> list[str]:
    return re.split(r"\n+|(?<=[.!?]) +", text)[:_DIFFED_SENTENCES]


def _text_diff(then: str, now: str) -> list[str]:
    """Compare sentence by sentence, since a page is often one long line."""
    old, new = _sentences(then), _sentences(now)
    lines = []
    for kind, old_from, old_to, new_from, new_to in SequenceMatcher(None, old, new).get_opcodes():
        if kind != "equal":
            lines += [f"-{sentence}" for sentence in old[old_from:old_to]]
            lines += [f"+{sentence}" for sentence in new[new_from:new_to]]
    if not lines:
        return ["… only in white space, or far down the page"]
    shown = [shorten(line, 400) for line in lines[:_DIFF_LINES]]
    if len(lines) > _DIFF_LINES:
        shown.append(f"… and {len(lines) - _DIFF_LINES:,} more lines")
    return shown
