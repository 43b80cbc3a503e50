"""The lines that show how two texts differ. The two lines of a pair never read the same."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from unicodedata import category, normalize

from ...traffic.text import printable, shorten

_LINES = 60
_WIDTH = 400
_BEFORE = 80  # characters that lead up to a change in a long line
_AROUND = 12  # tokens
_WINDOW = 3000  # sentences or tokens, since difflib is quadratic
_SENTENCE_END = re.compile(r"\n+|(?<=[.!?]) +")
_TOKEN = re.compile(r"\w{1,30} ?|\W")


def text_diff(then: str, now: str) -> list[str]:
    """Compare sentence by sentence, since a page is often one long line."""
    old, new = (list(filter(None, _SENTENCE_END.split(text))) for text in (then, now))
    pairs = (
        pair
        for before, after in _stretches(old, new, 0)
        for pair in zip_longest(old[before], new[after], fillvalue="")
        if pair[0] != pair[1]
    )
    lines: list[str] = []
    more = 0
    for pair in pairs:
        if len(lines) < _LINES:
            lines += _lines_of(*pair)
        else:
            more += sum(map(bool, pair))
    if more := more + len(lines[_LINES:]):
        return [*lines[:_LINES], f"… and {more:,} more lines"]
    return lines or ["… only in white space"]


def _stretches(old: list[str], new: list[str], around: int) -> Iterator[tuple[slice, slice]]:
    """Yield where two lists differ, with some items on each side. They are matched in windows."""
    tail = max(_shared(old[::-1], new[::-1]) - around, 0)
    old, new = old[: len(old) - tail], new[: len(new) - tail]
    i = j = max(_shared(old, new) - around, 0)
    while i < len(old) or j < len(new):
        then, now = old[i : i + _WINDOW], new[j : j + _WINDOW]
        matcher, ends = SequenceMatcher(None, then, now), (len(then), len(now))
        *matches, _ = matcher.get_matching_blocks()
        if matches and (i + _WINDOW < len(old) or j + _WINDOW < len(new)):
            # What follows the last match may be matched in the next window.
            last = matches[-1]
            if max(last.a, last.b) + last.size > _WINDOW // 2:
                ends = last.a + last.size, last.b + last.size
                matcher.set_seqs(then[: ends[0]], now[: ends[1]])
        for group in matcher.get_grouped_opcodes(around):
            (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
            yield slice(i + old_from, i + old_to), slice(j + new_from, j + new_to)
        i, j = i + ends[0], j + ends[1]


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    unequal = (n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))


def _lines_of(old: str, new: str) -> Iterator[str]:
    if not (old and new):
        yield shorten(f"-{old}" if old else f"+{new}", _WIDTH)
    elif max(len(old), len(new)) < _WIDTH:
        yield from _pair(old, new)
    else:
        then, now = _TOKEN.findall(old), _TOKEN.findall(new)
        for before, after in _stretches(then, now, _AROUND):
            if then[before] != now[after]:
                yield from _pair(_part(then, before), _part(now, after))


def _part(tokens: list[str], part: slice) -> str:
    before, after = "…" if part.start else "", "…" if part.stop < len(tokens) else ""
    return before + "".join(tokens[part]) + after


def _pair(old: str, new: str) -> tuple[str, str]:
    shared = _shared(old, new)
    if shared > _WIDTH - _BEFORE:
        old, new, shared = f"…{old[shared - _BEFORE :]}", f"…{new[shared - _BEFORE :]}", _BEFORE + 1
    if _as_seen(old[: _WIDTH - 2]) == _as_seen(new[: _WIDTH - 2]):
        old, new = (_spelled_out(text, shared) for text in (old, new))
    return shorten(f"-{old}", _WIDTH), shorten(f"+{new}", _WIDTH)


def _as_seen(text: str) -> list[str]:
    seen = "".join(each for each in normalize("NFC", text) if category(each) != "Cf")
    return printable(seen).split()


def _spelled_out(text: str, place: int) -> str:
    """Name the character at which two lines part that look the same."""
    name = f"U+{ord(text[place]):04X}" if text[place:] else "end"
    return f"{text[:place]}[{name}]{text[place + 1 :]}"
