"""JSON-RPC 2.0 messages, as MCP uses them."""

import json
import re
from typing import Any, NamedTuple

from .. import exact_json

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603

_DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s{,:]*")


def parsed(text: str | bytes) -> dict[str, Any]:
    """Return the message in a text, which is empty if there is none."""
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def called_tool(body: bytes) -> str | None:
    """Return the name of the tool that a request calls."""
    match parsed(body):
        case {"method": "tools/call", "params": {"name": str(name)}}:
            return name
    return None


def is_response(message: dict[str, Any]) -> bool:
    return "jsonrpc" in message and ("result" in message or "error" in message)


def written(**members: object) -> str:
    return exact_json.dumps({"jsonrpc": "2.0", **members}, canonical=False)


def error(request_id: object, code: int, message: str) -> str:
    return written(id=request_id, error={"code": code, "message": message})


class _Span(NamedTuple):
    start: int
    end: int


def _members(text: str, position: int) -> dict[str, _Span]:
    """Say where each value of an object is. Of a repeated name, parsers take the last."""

    def skipped(position: int) -> int:
        punctuation = _PUNCTUATION.match(text, position)
        return punctuation.end() if punctuation else position

    members = {}
    while text[position := skipped(position)] != "}":
        name, position = _DECODER.raw_decode(text, position)
        start = text.index(":", position) + 1
        while text[start].isspace():
            start += 1
        _, position = _DECODER.raw_decode(text, start)
        members[name] = _Span(start, position)
    return members


def with_member(text: str, path: tuple[str, ...], value: object) -> str:
    """Set one member in valid JSON, and leave every other character as it is.

    The objects that lead to the member must exist.
    """
    spelt, start = exact_json.dumps(value, canonical=False), text.index("{")
    for name in path[:-1]:
        start = _members(text, start)[name].start
    members = _members(text, start)
    if old := members.get(path[-1]):
        return text[: old.start] + spelt + text[old.end :]
    comma = "," if members else ""
    return f'{text[: start + 1]}"{path[-1]}":{spelt}{comma}{text[start + 1 :]}'
