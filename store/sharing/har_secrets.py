"""Picks, from all the credentials in a capture, those that one text may hold.

Rotating cookies give a capture as many credentials as entries, and scrubbing each answer with all
of them would take quadratic time.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from ...traffic.credentials.values import MIN_SECRET_LENGTH, Secrets

_FEW = 50  # up to here, scrubbing with all of them is quicker than picking
_JSON_ESCAPES = re.compile(r"""(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+""")


def _readings(text: str) -> set[str]:
    """Return the text as it is, and with JSON's escapes, a URL's, or both undone."""
    unescaped = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text)
    return {_plain(each) for each in (text, unescaped, unquote(text), unquote(unescaped))}


def _plain(text: str) -> str:
    return text.replace("+", " ")  # as a form spells a space


class SecretIndex:
    def __init__(self, values: Iterable[str]) -> None:
        self._values = sorted(values)
        self._all = Secrets(self._values) if len(self._values) <= _FEW else None
        self._by_end: dict[str, list[str]] = defaultdict(list)
        for value in self._values:
            self._by_end[_plain(value[-MIN_SECRET_LENGTH:])].append(value)

    def within(self, text: str) -> Secrets:
        if self._all is not None:
            return self._all
        found: set[str] = set()
        for reading in _readings(text):
            windows = (reading[start : start + MIN_SECRET_LENGTH] for start in range(len(reading)))
            for end in self._by_end.keys() & windows:
                found.update(value for value in self._by_end[end] if _plain(value) in reading)
        return Secrets(sorted(found))
