"""Turns values into columns, and the columns of an untrusted file back into values."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from pydantic import ValidationError

from ..traffic.context import Context, parse_context
from ..traffic.key import MatchRules
from ..traffic.messages import HOP_BY_HOP, MICROSECONDS, UPSTREAM_NAME, Headers
from ..traffic.upstream import StoredUpstream

_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]+")
_CONTROL = re.compile(r"[\0-\x08\n-\x1f\x7f]")
_MARK = re.compile(r"[0-9a-f]{1,64}")
_DAY_SECONDS = 86_400

MOST_MILLISECONDS = (1 << 40) - 1


# Each attempt of an experiment reads all upstreams, and each version may have its own.
@lru_cache(maxsize=4096)
def load_upstream(name: str, preset: str | None, rules: str) -> StoredUpstream:
    if not UPSTREAM_NAME.fullmatch(name) or (preset and not UPSTREAM_NAME.fullmatch(preset)):
        raise ValueError(f"{name!r} is not the name of an upstream")
    try:
        return StoredUpstream(name, preset, MatchRules.model_validate_json(rules))
    except ValidationError:
        raise ValueError(f"the match rules of '{name}' cannot be read") from None


@lru_cache(maxsize=256)
def dump_headers(headers: Headers) -> str:
    return json.dumps(headers, separators=(",", ":"))


@lru_cache(maxsize=256)
def load_headers(text: str) -> Headers:
    headers = tuple((name, value) for name, value in json.loads(text))
    for name, value in headers:
        if not _TOKEN.fullmatch(name) or _CONTROL.search(value) or name in HOP_BY_HOP:
            raise ValueError(f"the stored header {name!r} is not valid")
    return headers


def dump_chunks(chunks: tuple[tuple[int, int], ...]) -> str | None:
    return json.dumps(chunks, separators=(",", ":")) if chunks else None


def load_chunks(text: str | None) -> tuple[tuple[int, int], ...]:
    if not text:
        return ()
    chunks = tuple((time, end) for time, end in json.loads(text))
    for number in chain.from_iterable(chunks):
        if type(number) is not int or not 0 <= number < 1 << 40:
            raise ValueError("the chunk times of a stream are not valid")
    return chunks


def check_scalars(status: int, recorded_at: int) -> None:
    if type(status) is not int or not 200 <= status <= 999:
        raise ValueError(f"{status!r} is not an HTTP status")
    check_time(recorded_at)


def check_time(recorded_at: int) -> None:
    if type(recorded_at) is not int or not 0 <= recorded_at < 1 << 35:
        raise ValueError(f"{recorded_at!r} is not a recording time")


def checked_milliseconds(value: object) -> int | None:
    if value is None or (type(value) is int and 0 <= value <= MOST_MILLISECONDS):
        return value
    raise ValueError(f"{value!r:.40} is not a duration in milliseconds")


def checked_offset(value: object) -> int | None:
    if value is None or (type(value) is int and abs(value) < _DAY_SECONDS):
        return value
    raise ValueError(f"{value!r:.40} is not an offset from UTC in seconds")


def checked_microsecond(value: object) -> int | None:
    if value is None or (type(value) is int and 0 <= value < MICROSECONDS):
        return value
    raise ValueError(f"{value!r:.40} is not a microsecond within a second")


def checked_marks(marks: object) -> tuple[str, ...]:
    """Return the marks of versions or of runs, sorted and each once."""
    if not isinstance(marks, list | tuple):
        raise ValueError(f"{marks!r:.40} is not a list of marks")
    for mark in marks:
        if not isinstance(mark, str) or not _MARK.fullmatch(mark):
            raise ValueError(f"{mark!r:.40} is not the mark of a version or a run")
    return tuple(sorted(set(marks)))


def dump_marks(marks: Iterable[str]) -> str | None:
    checked = checked_marks(list(marks))
    return json.dumps(checked, separators=(",", ":")) if checked else None


def load_marks(text: str | None) -> tuple[str, ...]:
    return () if text is None else checked_marks(json.loads(text))


def dump_context(context: Context | None) -> str | None:
    return None if context is None else str(context)


def load_context(text: str | None) -> Context | None:
    return None if text is None else parse_context(text)
