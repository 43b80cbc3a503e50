"""A snapshot's pages from any site, as a client that follows redirects meets them."""

from dataclasses import dataclass

from ..traffic.credentials.answers import restore_answer
from ..traffic.errors import InputError
from ..traffic.messages import Response
from ..traffic.protocols.pages import SITES, page_request, page_rules, redirect_target
from ..traffic.upstream import Service
from .snapshot import Snapshot

MOST_REDIRECTS = 30  # as many as the most patient of the usual clients follows


@dataclass(frozen=True, slots=True)
class RedirectChain:
    """Where the redirects from a URL end."""

    url: str
    answer: Response | None  # None if the snapshot lacks that page
    redirects: int = 0

    @property
    def dead(self) -> bool:
        """A redirect is the end only if it leads nowhere, or in a circle."""
        return self.answer is not None and self.answer.status >= 300


class RedirectChains:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        stored = snapshot.upstreams().get(SITES)
        self._service = Service(SITES, page_rules(), stored) if stored else None

    def to(self, url: str) -> RedirectChain:
        return self.onward(url, self._answer(url))

    def onward(self, url: str, answer: Response | None) -> RedirectChain:
        """Follow the redirects from an answer that is already at hand."""
        passed: list[str] = []
        while answer is not None and url not in passed and len(passed) < MOST_REDIRECTS:
            target = redirect_target(url, answer)
            if target is None:
                break
            passed.append(url)
            url, answer = target, self._answer(target)
        return RedirectChain(url, answer, len(passed))

    def _answer(self, url: str) -> Response | None:
        if self._service is None:
            return None
        try:
            request = page_request(url)
        except InputError:
            return None
        asked = self._service.identify(request, 0)
        for key in asked.keys:
            if stored := self._snapshot.find(key):
                return restore_answer(stored.answer, asked.identity.secrets)
        return None
