"""JSON that loses nothing: numbers of any length survive, and equal values have one spelling.

orjson and the standard library both round long numbers to floats, which would give two different
requests one key.
"""

import json
import re
from json.encoder import encode_basestring_ascii as quote
from typing import Any, Self

import orjson

from . import limits
from .errors import LimitExceeded

_NUMBER = re.compile(r"(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d+))?")
_PLAIN_DIGITS = 20
_SORTING = json.JSONEncoder(separators=(",", ":"), sort_keys=True, check_circular=False)
_IN_ORDER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Number(float):
    """A float that remembers how it was written."""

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


class Repeating(dict[str, Any]):
    """An object that names a member twice. It holds the last value, though servers differ."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else Repeating(members)


def _integer(text: str) -> int | Number:
    return int(text) if len(text) <= _PLAIN_DIGITS else Number(text)


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=Number, parse_constant=Number
)


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"The JSON is nested deeper than the limit of {limits.JSON_DEPTH} levels.")


def loads(data: bytes) -> Any:
    """Parse JSON, and raise ValueError for anything else."""
    try:
        return _DECODER.decode(data.decode(json.detect_encoding(data), "surrogatepass"))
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
        orjson.dumps(value)  # It refuses a `Number`, and is the quickest way to look for one.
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
    return json.dumps(value)
