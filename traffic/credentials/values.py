"""Finds known credentials again, however they are escaped."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from hashlib import sha256

from ..bodies import as_bytes, as_text

PLACEHOLDER = "RAGSNAP_REDACTED"
MARK = re.compile(rb"%s_[0-9a-f]{16}" % PLACEHOLDER.encode())

# A shorter value may be an ordinary word, and retrieved text is never altered on a guess.
MIN_SECRET_LENGTH = 12

_PLAIN = re.compile(r"[A-Za-z0-9]+")  # No encoder escapes these.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}


def mark(value: str) -> str:
    """Return a placeholder that differs for each value, so that different requests stay apart."""
    digest = sha256(value.encode("utf-8", "surrogatepass")).hexdigest()
    return f"{PLACEHOLDER}_{digest[:16]}"


def _character(character: str) -> bytes:
    """Return a pattern for one character as URLs, JSON and HTML may write it."""
    raw = character.encode("utf-8", "surrogatepass")
    if _PLAIN.fullmatch(character):
        return raw
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#(?:x0*{ord(character):x}|0*{ord(character)});",
        re.escape(json.dumps(character)[1:-1]),
    ]
    if character in _ENTITIES:
        escapes.append(_ENTITIES[character])
    if character == "/":
        escapes.append(r"\\{1,3}/")
    if character == " ":
        escapes.append(r"\+")
    return b"(?:(?i:%s)|%s)" % ("|".join(escapes).encode(), re.escape(raw))


@lru_cache(maxsize=256)
def spellings(value: str) -> re.Pattern[bytes]:
    return re.compile(b"".join(map(_character, value)))


@lru_cache(maxsize=1024)
def _anchor(value: str) -> bytes:
    """Return what every spelling has in common. Looking for it is quicker than the pattern."""
    return max(_PLAIN.findall(value), key=len, default="").encode()


def occurs(value: str, data: bytes) -> bool:
    return _anchor(value) in data and spellings(value).search(data) is not None


class Secrets:
    """Credential values, to be replaced wherever they recur.

    Those among `marked` become their `mark`, and the others the plain placeholder.
    """

    def __init__(self, values: Iterable[object] = (), marked: Collection[str] = ()) -> None:
        long_enough = {
            value
            for value in values
            if isinstance(value, str)
            and len(value) >= MIN_SECRET_LENGTH
            and not value.startswith(PLACEHOLDER)
        }
        # Longest first, because one secret may contain another.
        self.values = sorted(long_enough, key=lambda value: (-len(value), value))
        self.marked = marked

    def scrub(self, data: bytes) -> bytes:
        for value in self.values:
            if _anchor(value) in data:
                data = spellings(value).sub(self._replacement(value), data)
        return data

    def places(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """Yield where each secret starts and ends, and what would take its place."""
        for value in self.values:
            if _anchor(value) in data:
                for found in spellings(value).finditer(data):
                    yield found.start(), found.end(), self._replacement(value)

    def _replacement(self, value: str) -> bytes:
        return (mark(value) if value in self.marked else PLACEHOLDER).encode()

    def scrub_text(self, text: str) -> str:
        return as_text(self.scrub(as_bytes(text))) if self.values else text


@lru_cache(maxsize=256)
def secrets_among(*values: str) -> Secrets:
    return Secrets(values)
