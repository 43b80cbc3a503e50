"""Quotes the part of a failure's body that says what went wrong."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from . import limits
from .text import printable

_FAILURE = re.compile("err|exception|fault|fail|detail", re.IGNORECASE)
_WORDING = re.compile("(message|msg|reason|cause|errors?|details?|exception)$", re.IGNORECASE)
_PARTICULAR = re.compile("(code|type|status|param|loc|title|description)$", re.IGNORECASE)
_MARKUP = re.compile(r"<(script|style|svg)\b.*?(?:</\1>|\Z)|<[^<>]*>", re.IGNORECASE | re.DOTALL)


def cause(body: bytes, width: int = 200) -> str:
    """Sum up a body whose credentials are scrubbed already. A short one is quoted whole."""
    if len(body) > limits.MIB:  # Reading more would keep other clients waiting.
        body = body[: limits.MIB // 2] + b" " + body[-4 * width :]
    text = " ".join(body.decode("utf-8", "replace").split())
    with suppress(ValueError, RecursionError):
        document = json.loads(body)
        text = json.dumps(document, ensure_ascii=False)
        if len(text) > width:
            text = _telling(document, width) or text
    if len(text) > width and text.startswith("<"):
        text = " ".join(_MARKUP.sub(" ", text).split()) or text
    # A traceback, or a message that repeats the request, has its cause at the end.
    return printable(_abridged(text, width))


def _abridged(text: str, width: int) -> str:
    half = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half]}…{text[-half:]}"


def _telling(document: object, width: int) -> str:
    """List the members that tell of a failure, the most telling first, as far as there is room."""
    ranked = sorted(_members(document, "", in_failure=False), key=lambda member: member[0])
    said = ""
    for member in dict.fromkeys(text for _, text in ranked):
        room = width - len(said) - 2
        if not said:
            said = member
        elif room >= min(len(member), width // 4):
            said += f"; {_abridged(member, room)}"
    return said


def _members(value: object, name: str, *, in_failure: bool) -> Iterator[tuple[int, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _members(member, key, in_failure=in_failure or bool(_FAILURE.match(key)))
    elif isinstance(value, list):
        for item in value:
            yield from _members(item, name, in_failure=in_failure)
    elif value not in (None, "", False):
        text = f"{name}: {' '.join(str(value).split())}"
        if isinstance(value, str) and _WORDING.search(name):
            yield (0 if in_failure else 1), text
        elif in_failure:
            yield (2 if _PARTICULAR.search(name) else 3), text
