"""Regular expressions that run on traffic, or come from a snapshot. RE2 never backtracks."""

import re
from functools import lru_cache
from typing import Any

_BLOCK_BYTES = 16 * 1024


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode("utf-8", "replace")
        raise ValueError(f"'{pattern}' is not a regular expression for RE2 ({reason})") from None


@lru_cache(maxsize=512)
def for_bytes(pattern: str, *, groups: bool = True) -> Any:
    """Compile a pattern of our own, in which each byte is a character."""
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = not groups
    return re2.compile(pattern.encode(), options)


def checked(pattern: str) -> str:
    _compiled(pattern)
    return pattern


def without_matches(text: str, patterns: tuple[str, ...]) -> str:
    data = text.encode("utf-8", "surrogatepass")
    for pattern in patterns:
        data = _compiled(pattern).sub(b"", data)
    return data.decode("utf-8", "surrogatepass")


@lru_cache(maxsize=64)
def _any_of(words: tuple[str, ...]) -> Any:
    return _compiled("|".join(map(re.escape, words)))


def holds_any(data: bytes, words: tuple[str, ...]) -> bool:
    """Look for all the words in one pass."""
    if len(data) <= 2 * _BLOCK_BYTES:
        return _any_of(words).search(data) is not None
    reach = _BLOCK_BYTES + 4 * max(map(len, words))  # so that no word is cut in every block
    starts = range(0, len(data), _BLOCK_BYTES)
    return any(_block_holds(data[start : start + reach], words) for start in starts)


@lru_cache(maxsize=512)
def _block_holds(block: bytes, words: tuple[str, ...]) -> bool:
    """Each turn of a conversation starts like the one before, and hashing beats searching."""
    return _any_of(words).search(block) is not None
