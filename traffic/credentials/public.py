"""Hides credentials in what people read and pass on: messages and reports.

Nothing here is keyed or replayed, so a suggestive name is reason enough to hide a long value.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import unquote

from ..bodies import as_text
from ..preset_rules import with_preset
from ..rules import Credentials
from .names import Names, header_secrets
from .suspects import detector
from .values import MIN_SECRET_LENGTH, PLACEHOLDER, Secrets, replaced

_SUGGESTIVE = re.compile(
    r"(?i)auth|authorization|credentials?|(?:[\w-]+[-_]|[\w-]*(?:api|access|auth|secret|bearer"
    r"|subscription))?(?:key|token|secret|password)"
)
# As in `api_key=x`, `--api-key=x`, `'api_key': 'x'` and `Authorization: Bearer x`.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<start>(?P<name>[\w-]{3,64})(?:=["']?|["']?: ?["']?)(?:Bearer |Basic )?)"""
    r"""(?!//)(?P<value>[\w.~+/%-][\w.~+/=%-]*)""",
    re.ASCII,
)


@cache
def _names() -> Names:
    return Names(Credentials.model_validate(with_preset(None, {})["credentials"]))


def _is_credential(name: str, value: str) -> bool:
    if _names().in_query(name) or _names().is_header(name.lower()):
        return True
    looks_random = len(value) >= MIN_SECRET_LENGTH and any(map(str.isdigit, value))
    return looks_random and _SUGGESTIVE.fullmatch(name.lstrip("-")) is not None


def public_text(text: str, known: Iterable[str] = ()) -> str:
    """Hide the credentials in URLs and assignments, what is shaped like a key, and the `known`."""
    found = list(known)

    def assignment(match: re.Match[str]) -> str:
        name, value = match["name"], match["value"]
        # After a colon, prose goes on with a word: "wrong api_key: check your account".
        is_prose = match["start"].endswith(": ") and value.isalpha()
        if is_prose or not _is_credential(name, value):
            return match[0]
        found.append(value)
        return match["start"] + PLACEHOLDER

    data = Secrets(found).scrub(text.encode("utf-8", "backslashreplace"))
    spans = detector()(data)
    guessed = [as_text(data[start:end]) for start, end in spans]
    text = _ASSIGNMENT.sub(
        assignment, as_text(replaced(data, spans, lambda _: PLACEHOLDER.encode()))
    )
    passwords = [unquote(value).partition(":")[2] for value in guessed]
    return Secrets([*found, *map(unquote, guessed), *passwords]).scrub_text(text)


def public_words(command: Sequence[str], known: Sequence[str] = ()) -> list[str]:
    """Hide the credentials in a command, also the word after a flag such as `--api-key`."""
    return [
        PLACEHOLDER if _is_value_of(flag, word) else public_text(word, known)
        for flag, word in zip(["", *command], command, strict=False)
    ]


def _is_value_of(flag: str, word: str) -> bool:
    is_value = flag.startswith("--") and not word.startswith(("-", "{", "$"))
    return is_value and _is_credential(flag.lstrip("-"), word)


def public_value(value: Any) -> Any:
    """Return a JSON value with the placeholder for each credential in it, at any depth."""
    known = secret_values(value)

    def hidden(name: str, item: Any) -> Any:
        if isinstance(item, Mapping):
            return {inner: hidden(str(inner), each) for inner, each in item.items()}
        if isinstance(item, list | tuple):
            return [hidden(name, each) for each in item]
        if not isinstance(item, str):
            return item
        return PLACEHOLDER if item and _is_credential(name, item) else public_text(item, known)

    return hidden("", value)


def secret_values(value: Any) -> list[str]:
    """Return the credentials in a JSON value, or in a mapping of environment variables."""
    return list(_secret_values("", value))


def _secret_values(name: str, item: Any) -> Iterator[str]:
    if isinstance(item, Mapping):
        for inner, each in item.items():
            yield from _secret_values(str(inner), each)
    elif isinstance(item, list | tuple):
        for each in item:
            yield from _secret_values(name, each)
    elif isinstance(item, str) and _is_credential(name, item):
        yield from header_secrets(name.lower(), item)
