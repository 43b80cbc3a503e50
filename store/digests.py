"""Turns digests back for readers, where the snapshot or a report spells the value out elsewhere.

A read of a page is stored under a digest if its address looks like a key, while the search that
found the page still has the address.
"""

from collections.abc import Iterable
from dataclasses import replace

from ..traffic.credentials.answers import restore_answer
from ..traffic.credentials.requests import changed, text_of
from ..traffic.credentials.suspects import detector
from ..traffic.credentials.values import DIGEST_START, Secrets
from ..traffic.messages import Exchange, Request


def has_digest(request: Request) -> bool:
    return DIGEST_START in text_of(request)


class Spellings:
    """The suspected values that some texts spell out."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        find = detector()
        self._found = Secrets(suspected=(text[a:b] for text in texts for a, b in find(text)))

    def request(self, stored: Request) -> Request:
        return changed(stored, self._found.restore) if has_digest(stored) else stored

    def exchange(self, stored: Exchange) -> Exchange:
        answer = restore_answer(stored.answer, self._found)
        return replace(stored, request=self.request(stored.request), answer=answer)
