"""Bodies and query strings, parsed far enough to take fields out and to compare the rest."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from email.message import Message
from email.utils import collapse_rfc2231_value
from hashlib import sha256
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote_plus

from . import exact_json, jsonpath
from .messages import Headers, header, media_type
from .rules import Fields

FORM = "application/x-www-form-urlencoded"
# Each string is taken whole, so that nothing inside one can pass for a member.
_STRING = rb'"((?:[^"\\]|\\.)*+)"?'
_MEMBER = re.compile(rb"%s(?:\s*+:\s*+%s)?" % (_STRING, _STRING))
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")


def as_text(data: bytes) -> str:
    """Decode without loss: bytes that are not UTF-8 become lone surrogates."""
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def grouped(pairs: Iterable[tuple[str, Any]]) -> dict[str, list[Any]]:
    """Group values by name. Names lose their order; the values of one name keep theirs."""
    groups: dict[str, list[Any]] = {}
    for name, value in pairs:
        groups.setdefault(name, []).append(value)
    return groups


class _Pair(NamedTuple):
    name: str
    value: str | None  # None if there is no `=`
    raw: str


def _pair(raw: str) -> _Pair:
    name, equals, value = (
        unquote_plus(part, errors="surrogateescape") for part in raw.partition("=")
    )
    return _Pair(name, value if equals else None, raw)


class Pairs:
    """A query string or a form, which keeps the spelling of each pair."""

    def __init__(self, text: str) -> None:
        self._pairs = [_pair(raw) for raw in text.split("&") if raw]

    def remove(self, names: Collection[str], *, any_case: bool) -> list[str]:
        removed = [pair.value or "" for pair in self._pairs if _among(pair.name, names, any_case)]
        self._pairs = [pair for pair in self._pairs if not _among(pair.name, names, any_case)]
        return removed

    def replace(self, name: str, values: Collection[str], new: str) -> None:
        replacement, old = _Pair(name, new, f"{name}={new}"), set(values)
        self._pairs = [
            replacement if pair.name == name and pair.value in old else pair for pair in self._pairs
        ]

    def view(self) -> dict[str, list[Any]]:
        return grouped((pair.name, pair.value) for pair in self._pairs)

    def __str__(self) -> str:
        return "&".join(pair.raw for pair in self._pairs)


def _among(name: str, names: Collection[str], any_case: bool) -> bool:
    return name.lower() in map(str.lower, names) if any_case else name in names


class Respelling(Protocol):
    """Knows an upstream's credential names in any case, and with or without `-` and `_`."""

    def in_form(self, name: str) -> bool: ...

    def in_json(self, name: str) -> bool: ...

    def paths(self, members: Collection[str]) -> Iterable[str]: ...


class Body(Protocol):
    def remove(self, fields: Fields, *, secret: bool) -> list[Any]:
        """Take out these fields, and return their values."""

    def remove_respelt(self, names: Respelling) -> list[Any]:
        """Take out the credentials that are not spelt or typed as the rules have them."""

    def view(self) -> dict[str, Any]:
        """Return what counts when two bodies are compared."""

    def __bytes__(self) -> bytes: ...


def _member_names(fields: Fields) -> list[str]:
    return [name for path in fields.paths if (name := jsonpath.last_name(path))]


def _blanked(data: bytes, is_secret: Callable[[str], bool]) -> tuple[bytes, list[str]]:
    """Empty such members in what only looks like JSON: NDJSON, a slip, a field of an upload."""
    found = []

    def blanked(member: re.Match[bytes]) -> bytes:
        if not member[2] or not is_secret(as_text(member[1])):
            return member[0]
        found.append(as_text(member[2]))
        return data[member.start() : member.start(2)] + data[member.end(2) : member.end()]

    return (_MEMBER.sub(blanked, data) if _JSON_START.match(data) else data), found


class _Opaque:
    def __init__(self, data: bytes) -> None:
        self._data = data

    def remove(self, fields: Fields, *, secret: bool) -> list[Any]:
        if not secret:
            return []
        self._data, removed = _blanked(self._data, _member_names(fields).__contains__)
        return removed

    def remove_respelt(self, names: Respelling) -> list[Any]:
        self._data, removed = _blanked(self._data, names.in_json)
        return removed

    def view(self) -> dict[str, Any]:
        return _content(self._data) if self._data else {}

    def __bytes__(self) -> bytes:
        return self._data


def _content(data: bytes) -> dict[str, str]:
    """Show short text as itself, so that a miss can say what differs, and hash anything else."""
    if len(data) <= 65536:
        try:
            return {"text": data.decode()}
        except UnicodeDecodeError:
            pass
    return {"sha256": sha256(data).hexdigest()}


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | None)


def _may_be_credential(value: Any) -> bool:
    """An object called `api_key` is a schema or a tool's definition, and no credential."""
    if isinstance(value, list):
        return all(isinstance(item, str) for item in value)
    return _is_scalar(value)


class _Json:
    def __init__(self, data: bytes, *, declared: bool) -> None:
        self._data = data
        self._value = exact_json.loads_with_vectors(data)
        self._names, repeating = exact_json.survey(self._value)
        self._by_value = declared and not repeating

    def remove(self, fields: Fields, *, secret: bool) -> list[Any]:
        paths = [
            path
            for path in fields.paths
            if (name := jsonpath.last_name(path)) is None or name in self._names
        ]
        return self._remove(paths, _is_scalar if secret else None)

    def remove_respelt(self, names: Respelling) -> list[Any]:
        return self._remove(names.paths(self._names), _may_be_credential)

    def _remove(self, paths: Iterable[str], only: Callable[[Any], bool] | None) -> list[Any]:
        removed = []
        for path in paths:
            if jsonpath.may_read_numbers(path):
                self._value = exact_json.without_vectors(self._value)
            removed += jsonpath.remove(path, self._value, only=only)
        if removed:
            self._data = exact_json.dumps(self._value, canonical=False).encode()
        return removed

    def view(self) -> dict[str, Any]:
        return {"json": self._value} if self._by_value else _content(self._data)

    def __bytes__(self) -> bytes:
        return self._data


class _Form:
    def __init__(self, data: bytes) -> None:
        self._pairs = Pairs(as_text(data))

    def remove(self, fields: Fields, *, secret: bool) -> list[Any]:
        return self._pairs.remove(fields.form, any_case=secret)

    def remove_respelt(self, names: Respelling) -> list[Any]:
        return self._pairs.remove(set(filter(names.in_form, self._pairs.view())), any_case=False)

    def view(self) -> dict[str, Any]:
        pairs = self._pairs.view()
        return {"form": pairs} if pairs else {}

    def __bytes__(self) -> bytes:
        return as_bytes(str(self._pairs))


@dataclass(frozen=True, slots=True)
class _Part:
    name: str
    described: dict[str, str]
    content: bytes
    raw: bytes


def _parameters(value: str) -> dict[str, str]:
    message = Message()
    message["content-type"] = value.encode("ascii", "backslashreplace").decode()
    return {name: collapse_rfc2231_value(text) for name, text in (message.get_params() or [])[1:]}


class _Multipart:
    """An upload, split by hand because stored keys and bodies depend on the bytes of each part.

    `multipart` rejects a part with no Content-Disposition or with a Latin-1 file name. It,
    `python-multipart` and `email` give parsed headers, not the bytes that must be stored when a
    credential is taken out.
    """

    def __init__(self, data: bytes, content_type: str) -> None:
        self._delimiter = b"\r\n--" + _parameters(content_type).get("boundary", "").encode()
        _, *parts, end = (b"\r\n" + data).split(self._delimiter)
        if not end.startswith(b"--"):
            raise ValueError("no closing boundary")
        self._parts = [self._part(raw) for raw in parts]

    @staticmethod
    def _part(raw: bytes) -> _Part:
        head, content = raw.split(b"\r\n\r\n", 1)
        lines = (line.partition(":") for line in as_text(head).split("\r\n") if line)
        described = {name.strip().lower(): value.strip() for name, _, value in lines}
        described |= _parameters(described.pop("content-disposition", ""))
        described.pop("content-length", None)
        return _Part(described.pop("name", ""), described, content, raw)

    def remove(self, fields: Fields, *, secret: bool) -> list[Any]:
        removed = self._drop(lambda name: _among(name, fields.form, secret))
        return removed + self._blank(_member_names(fields).__contains__) if secret else removed

    def remove_respelt(self, names: Respelling) -> list[Any]:
        return self._drop(names.in_form) + self._blank(names.in_json)

    def _drop(self, unwanted: Callable[[str], bool]) -> list[str]:
        removed = [as_text(part.content) for part in self._parts if unwanted(part.name)]
        self._parts = [part for part in self._parts if not unwanted(part.name)]
        return removed

    def _blank(self, is_secret: Callable[[str], bool]) -> list[str]:
        removed = []
        for number, part in enumerate(self._parts):
            is_file = part.described.get("filename", "blob") != "blob"  # which is a user's text
            content, found = _blanked(part.content, is_secret)
            if found and not is_file:
                self._parts[number] = self._part(part.raw.removesuffix(part.content) + content)
                removed += found
        return removed

    def view(self) -> dict[str, Any]:
        return {"parts": grouped((p.name, p.described | _content(p.content)) for p in self._parts)}

    def __bytes__(self) -> bytes:
        pieces = [b"", *(part.raw for part in self._parts), b"--\r\n"]
        return self._delimiter.join(pieces).removeprefix(b"\r\n")


def parse_body(headers: Headers, data: bytes) -> Body:
    """Parse a body by its type. One that is not what its type says is compared by its bytes."""
    kind = media_type(headers)
    try:
        if kind.startswith("multipart/"):
            return _Multipart(data, header(headers, "content-type"))
        if kind.endswith("json"):
            return _Json(data, declared=True)
        if _JSON_START.match(data):
            # `curl -d` calls JSON a form. Under any other type its bytes count, but its
            # credentials still go.
            return _Json(data, declared=kind in ("", FORM))
    except ValueError:
        pass
    return _Form(data) if kind == FORM else _Opaque(data)
