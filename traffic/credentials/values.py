"""Finds credentials again by their values, hides them, and puts the suspected ones back."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import islice
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ..bodies import as_bytes, as_text
from ..patterns import for_bytes

PLACEHOLDER = "RAGSNAP_REDACTED"
DIGEST_START = f"{PLACEHOLDER}_".encode()
# A stream may split a value. Each part of it then also says which of the value's bytes it had.
DIGEST = re.compile(rb"%s(?:(\d{1,8})to(\d{1,8})_)?([0-9a-f]{16})" % DIGEST_START)

# A shorter value may be an ordinary word, so it is hidden only in the place that gave it away.
MIN_SECRET_LENGTH = 12
# A text is searched for so many spellings, and for further values only in their places.
_MOST_SOUGHT = 32
_LONGEST_RESPELT = 4000

_PLAIN = re.compile(r"[A-Za-z0-9_.-]+")  # No encoder escapes these.
_STAND_IN = re.compile(r"[A-Z]++(?:_[A-Z]++)++")  # such as YOUR_API_KEY, or our own placeholder

Span = tuple[int, int]


def digest(spelt: bytes) -> bytes:
    return DIGEST_START + sha256(spelt).hexdigest()[:16].encode()


def _encoded(value: str) -> bytes:
    return value.encode("utf-8", "surrogatepass")


def _character(character: str) -> str:
    """Return a pattern for one character as URLs, JSON and HTML may write it."""
    raw = _encoded(character)
    literal = "".join(rf"\x{byte:02x}" for byte in raw)
    if _PLAIN.fullmatch(character):
        return literal
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        "".join(rf"\\{{1,2}}u{unit}" for unit in units),
        f"&#(?:x0*{ord(character):x}|0*{ord(character)});",
        re.escape(json.dumps(character)[1:-1]),
        {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "/": r"\\{1,3}/", " ": r"\+"}.get(
            character, ""
        ),
    ]
    return f"(?:(?i:{'|'.join(filter(None, escapes))})|{literal})"


@lru_cache(maxsize=256)
def spellings(value: str) -> Any:
    return for_bytes("".join(map(_character, value)))


@lru_cache(maxsize=1024)
def _anchor(value: str) -> bytes:
    """Return what every spelling has in common. Looking for it is quicker than the pattern."""
    return max(_PLAIN.findall(value), key=len, default="").encode()


def _exactly(spelt: bytes, data: bytes) -> Iterator[Span]:
    end = 0
    while (start := data.find(spelt, end)) >= 0:
        yield start, (end := start + len(spelt))


def occurrences(value: str, data: bytes) -> Iterator[Span]:
    """Find a value however it is escaped."""
    anchor = _anchor(value)
    if anchor not in data:
        return iter(())
    if len(anchor) == len(value) or len(value) > _LONGEST_RESPELT:
        return _exactly(_encoded(value), data)
    return (found.span() for found in spellings(value).finditer(data))


def _respelt(spelt: bytes) -> set[bytes]:
    """Return the usual other spellings of a value. Each has a digest of its own."""
    text = as_text(spelt)
    if _PLAIN.fullmatch(text) or len(text) > _LONGEST_RESPELT:
        return {spelt}
    unescaped = re.sub(r"(?i)\\u002b", "+", text).replace("\\/", "/").replace("\\n", "\n")
    once = unquote(unescaped, errors="surrogateescape")
    forms = {text, unescaped, once, unquote(once, errors="surrogateescape")}
    # Of a login, the password may come back by itself.
    forms |= {form.partition(":")[2] for form in forms}
    for form in list(forms):
        in_json = json.dumps(form)[1:-1]
        forms |= {in_json, in_json.replace("/", "\\/"), json.dumps(form, ensure_ascii=False)[1:-1]}
        forms |= {quote(as_bytes(form), safe=""), quote_plus(as_bytes(form)), html.escape(form)}
    return {spelt, *[as_bytes(form) for form in forms if len(form) >= MIN_SECRET_LENGTH]}


def _long_enough(values: Iterable[object]) -> list[str]:
    return [
        value
        for value in dict.fromkeys(values)
        if isinstance(value, str)
        and len(value) >= MIN_SECRET_LENGTH
        and PLACEHOLDER not in value
        and not _STAND_IN.fullmatch(value)
    ]


class Known:
    """Suspects from outside a request: the environment's secrets, and what answers have issued."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._lasting = self.values = tuple(_long_enough(values))

    def learn(self, values: Iterable[str]) -> None:
        issued = [*_long_enough(values), *self.values[len(self._lasting) :]]
        self.values = (*self._lasting, *islice(dict.fromkeys(issued), _MOST_SOUGHT))


class Secrets:
    """The values to hide in a text.

    A `declared` one becomes the placeholder. A `suspected` one, one that `find` finds `within` some
    texts, and a `known` one become a digest, which `restore` turns back.
    """

    def __init__(
        self,
        declared: Iterable[object] = (),
        *,
        suspected: Iterable[bytes] = (),
        known: Iterable[str] = (),
        find: Callable[[bytes], list[Span]] = lambda _: [],
        within: Sequence[bytes] = (),
    ) -> None:
        self.values = _long_enough(declared)
        self._given = tuple(suspected)
        self.known = tuple([value for value in known if value not in self.values])
        self._find, self._within = find, within

    def __bool__(self) -> bool:
        return bool(self.values or self._given or self._within or self.known)

    def extended(self, declared: Iterable[str] = (), known: Iterable[str] = ()) -> "Secrets":
        all_known = dict.fromkeys([*self.known, *known])
        return Secrets(
            [*self.values, *declared],
            suspected=self._given,
            known=all_known,
            find=self._find,
            within=self._within,
        )

    @cached_property
    def _suspected(self) -> dict[bytes, None]:
        found = (text[start:end] for text in self._within for start, end in self._find(text))
        return dict.fromkeys([*self._given, *found])

    @cached_property
    def sought(self) -> set[bytes]:
        """These spellings of the suspected values are hidden wherever they stand."""
        long = (each for each in self._suspected if len(each) >= MIN_SECRET_LENGTH)
        forms = (form for each in long for form in sorted(_respelt(each)))
        return set(islice(forms, _MOST_SOUGHT))

    @cached_property
    def _restorable(self) -> set[bytes]:
        known = {form for each in self.known for form in _respelt(_encoded(each))}
        return {*self._suspected, *self.sought, *known}

    @cached_property
    def _by_digest(self) -> dict[bytes, bytes]:
        return {digest(spelt): spelt for spelt in self._restorable}

    def spans(self, data: bytes) -> list[Span]:
        """Return where the values stand, in order."""
        found = []
        if not self.sought.issuperset(self._suspected):
            found = [
                span for span in self._find(data) if data[span[0] : span[1]] in self._suspected
            ]
        spans = [
            *found,
            *(span for value in (*self.values, *self.known) for span in occurrences(value, data)),
            *(span for spelt in self.sought for span in _exactly(spelt, data)),
        ]
        apart, done = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done:
                apart.append((start, done := end))
        return apart

    def spelt_in(self, data: bytes) -> set[bytes]:
        """Return the declared and known values as a text spells them."""
        found: set[bytes] = set()
        for value in sorted((*self.values, *self.known), key=len, reverse=True):
            # Taking a spelling out at once is much quicker than finding each of its places.
            for _ in range(_MOST_SOUGHT):
                if (span := next(occurrences(value, data), None)) is None:
                    break
                found.add(spelt := data[slice(*span)])
                data = data.replace(spelt, b"\n")
        return found

    def stand_in(self, spelt: bytes) -> bytes:
        return digest(spelt) if spelt in self._restorable else PLACEHOLDER.encode()

    def scrub(self, data: bytes) -> bytes:
        return replaced(data, self.spans(data), self.stand_in) if self else data

    def scrub_text(self, text: str) -> str:
        return as_text(self.scrub(as_bytes(text))) if self else text

    def restore(self, data: bytes) -> bytes:
        def value(found: re.Match[bytes]) -> bytes:
            if (spelt := self._by_digest.get(DIGEST_START + found[3])) is None:
                return found[0]
            return spelt[int(found[1]) : int(found[2])] if found[1] else spelt

        return DIGEST.sub(value, data)


def digested(data: bytes, values: Iterable[bytes]) -> bytes:
    # Longest first, because one may contain another.
    for spelt in sorted(values, key=lambda spelt: (-len(spelt), spelt)):
        data = data.replace(spelt, digest(spelt))
    return data


def replaced(data: bytes, spans: Iterable[Span], stand_in: Callable[[bytes], bytes]) -> bytes:
    pieces: list[bytes] = []
    done = 0
    for start, end in spans:
        pieces += data[done:start], stand_in(data[start:end])
        done = end
    return b"".join([*pieces, data[done:]]) if pieces else data
