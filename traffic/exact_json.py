"""JSON that loses nothing: numbers of any length survive, and equal values have one spelling.

orjson and the standard library both round long numbers to floats, which would give two different
requests one key.
"""

import json
import re
from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from json.encoder import encode_basestring_ascii as quote
from typing import Any, Self

import orjson

from . import limits
from .errors import LimitExceeded

_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_PLAIN_DIGITS = 20
_VECTOR = rb"\[\s*+-?\d[-+.,\deE\s]{200,}+\]"
_ANY_VECTOR = re.compile(rb"\[\s*+-?\d[-+.,\deE\s]{200}")
_STRING_OR_CUT = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|NaN|' + _VECTOR)
_PIECE_BYTES = 128 * 1024
_SORTING = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False)
_IN_ORDER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Number(float):
    """A float that remembers how it was written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def canonical(self) -> str:
        match = _NUMBER.fullmatch(self.text)
        if match is None or len(match[4] or "") > 100:  # NaN, Infinity, or an absurd exponent
            return self.text
        sign, whole, fraction, power = match.groups("")
        padded = (whole + fraction).lstrip("0")
        digits = padded.rstrip("0")
        if not digits:
            return "0"
        exponent = int(power or 0) - len(fraction) + len(padded) - len(digits)
        if 0 <= exponent <= _PLAIN_DIGITS - len(digits):
            return sign + digits + "0" * exponent
        return f"{sign}{digits}e{exponent}"


class Vector:
    """A long array of numbers, kept as its text. An object for each would take 15 times as much."""

    def __init__(self, written: bytes) -> None:
        self._numbers = written[1:-1].translate(None, b" \t\r\n") + b","

    def start(self) -> str:
        return f"[{self._numbers[:100].decode()}"

    def as_written(self) -> str:
        """As in any other array, the integer -0 is written 0."""
        numbers = re.sub(rb",-0(?=,)", b",0", b"," + self._numbers)
        return f"[{numbers[1:-1].decode()}]"

    @cached_property
    def canonical(self) -> str:
        from .vectors import canonical  # numpy is slow to import

        pieces = [canonical(piece, _PLAIN_DIGITS, _spelt) for piece in _pieces(self._numbers)]
        return f"[{b''.join(pieces)[:-1].decode()}]"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Vector) and other._numbers == self._numbers:
            return True
        return isinstance(other, Vector | list) and dumps(other) == self.canonical


def _pieces(numbers: bytes) -> Iterator[bytes]:
    """Cut after commas, so that no one step takes much memory or keeps other threads waiting."""
    start = 0
    while start < len(numbers):
        end = numbers.find(b",", start + _PIECE_BYTES) + 1 or len(numbers)
        yield numbers[start:end]
        start = end


@lru_cache(maxsize=16)  # A sparse vector is mostly one number.
def _spelt(number: bytes) -> bytes:
    return Number(number.decode()).canonical().encode()


class Repeating(dict[str, Any]):
    """An object that names a member twice. It holds the last value, though servers differ."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else Repeating(members)


def _integer(text: str) -> int | Number:
    return int(text) if len(text) <= _PLAIN_DIGITS else Number(text)


_decoder = partial(
    json.JSONDecoder, object_pairs_hook=_object, parse_int=_integer, parse_float=Number
)
_DECODER = _decoder(parse_constant=Number)


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"The JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels.")


def loads(data: bytes) -> Any:
    """Parse JSON, and raise ValueError for anything else."""
    return _decoded(_DECODER, data)


def loads_with_vectors(data: bytes) -> Any:
    """Parse as `loads` does, but give each long array of numbers as a `Vector`."""
    if not _ANY_VECTOR.search(data) or not json.detect_encoding(data).startswith("utf-8"):
        return loads(data)
    # The decoder has no hook for arrays. So each becomes a NaN, for which it has one.
    cut: deque[Vector | Number] = deque()

    def cut_out(found: re.Match[bytes]) -> bytes:
        text = found[0]
        if text == b"NaN":
            cut.append(Number("NaN"))
        elif text.startswith(b"[") and _is_valid(text):
            cut.append(Vector(text))
        else:
            return text
        return b"NaN"

    decoder = _decoder(parse_constant=lambda name: cut.popleft() if name == "NaN" else Number(name))
    return _decoded(decoder, _STRING_OR_CUT.sub(cut_out, data))


def without_vectors(value: Any) -> Any:
    """Return a value as `loads` would have given it."""
    if isinstance(value, Vector):
        return loads(value.as_written().encode())
    if isinstance(value, dict):
        return {name: without_vectors(member) for name, member in value.items()}
    return [without_vectors(item) for item in value] if isinstance(value, list) else value


def _is_valid(array: bytes) -> bool:
    try:
        # The 0 stands for the number that follows a piece's last comma.
        for piece in _pieces(array[1:-1] + b","):
            orjson.loads(b"[%s0]" % piece)
    except orjson.JSONDecodeError:
        return False
    return True


def _decoded(decoder: json.JSONDecoder, data: bytes) -> Any:
    try:
        return decoder.decode(data.decode(json.detect_encoding(data), "surrogatepass"))
    except RecursionError:
        raise _too_deep() from None


def survey(value: Any) -> tuple[set[str], bool]:
    """Return every member name, and whether an object repeats one. Enforce the depth limit."""
    names: set[str] = set()
    repeating = False
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.JSON_DEPTH + 1):
        if not level:
            return names, repeating
        below: list[Any] = []
        for node in level:
            if isinstance(node, dict):
                names.update(node)
                repeating = repeating or isinstance(node, Repeating)
            children = node.values() if isinstance(node, dict) else node
            below += [child for child in children if isinstance(child, dict | list)]
        level = below
    raise _too_deep()


def dumps(value: Any, *, canonical: bool = True) -> str:
    """Write compact ASCII. `canonical` sorts the members and spells equal numbers alike."""
    try:
        orjson.dumps(value)  # The quickest way to look for a `Number` or `Vector` is its refusal.
    except orjson.JSONEncodeError:
        return _with_numbers(value, canonical)
    return (_SORTING if canonical else _IN_ORDER).encode(value)


def _with_numbers(value: Any, canonical: bool) -> str:
    if isinstance(value, str):
        return quote(value)
    if type(value) is int:
        return str(value)
    if isinstance(value, dict):
        if not value:
            return "{}"
        names = sorted(value) if canonical else value
        members = [f"{quote(name)}:{dumps(value[name], canonical=canonical)}" for name in names]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join([_with_numbers(item, canonical) for item in value]) + "]"
    if isinstance(value, Number):
        return value.canonical() if canonical else value.text
    if isinstance(value, Vector):
        return value.canonical if canonical else value.as_written()
    return json.dumps(value)
