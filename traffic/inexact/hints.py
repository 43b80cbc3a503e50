"""Names the setting that would have turned a miss into a hit."""

import json
import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from ..key import without_spans
from .clock import Moment, doubt
from .outline import Tolerance, outline

# Text that often changes from run to run, and changes nothing about what is asked.
_USUAL_SPANS = (
    "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    r"(/home|/var/home|/Users|[A-Za-z]:[/\\]+Users)[/\\]+[\pL\pN_.@-]+|\B/root\b",
    r"/tmp/tmp\w+",
    r"\b[0-9a-f]{32}\b",
    r"\b0x[0-9a-f]{6,16}\b",
)
# A Unix time, perhaps with its fraction, or what `Math.random` gives.
_CACHE_BUSTER = re.compile(r"[12]\d{9}(\d{3}|\.\d+)?|0\.\d{8,}")
_USUAL_SEPARATORS = (("\n",), ("\n", '"'), ("\n", '"', "<SEP>"))


class Hint(NamedTuple):
    """What it takes for two requests to match."""

    settings: tuple[str, ...]  # lines for the upstream's config
    needs_rekey: bool


def hint(
    recorded: dict[str, Any], asked: dict[str, Any], then: Moment, now: Moment, tolerance: Tolerance
) -> Hint | None:
    """Take two `Matcher.view`s, and the tolerance that was not enough."""
    names = _cache_busters(recorded["query"], asked["query"])
    asked = asked | {"query": asked["query"] | {name: recorded["query"][name] for name in names}}
    for patterns in _useful_patterns(recorded, asked):
        old, new = without_spans(recorded, patterns), without_spans(asked, patterns)
        for wider in _wider(tolerance):
            before, after = outline(old, wider, then), outline(new, wider, now)
            if before.digest == after.digest and doubt(before.dates, after.dates) is not None:
                return Hint(_settings(names, patterns, tolerance, wider), bool(names or patterns))
    return None


def _cache_busters(recorded: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    """Name the parameters that differ, and hold a time or a random number on both sides."""
    return [
        name
        for name in sorted(recorded.keys() & asked.keys())
        if recorded[name] != asked[name]
        and all(_CACHE_BUSTER.fullmatch(value or "") for value in (*recorded[name], *asked[name]))
    ]


def _useful_patterns(recorded: dict[str, Any], asked: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """Yield the choices among the patterns that occur in the request, fewest first."""
    occurring = [each for each in _USUAL_SPANS if without_spans(asked, (each,)) != asked]
    for number in range(len(occurring) + 1):
        yield from combinations(occurring, number)


def _wider(tolerance: Tolerance) -> Iterator[Tolerance]:
    for separators in dict.fromkeys([tolerance.separators, *_USUAL_SEPARATORS]):
        for clock in dict.fromkeys([tolerance.clock, True]):
            yield Tolerance(clock, separators)


def _settings(
    names: list[str], patterns: tuple[str, ...], tolerance: Tolerance, wider: Tolerance
) -> tuple[str, ...]:
    ignored = [f"query: {json.dumps(names)}"] if names else []
    if patterns:
        quoted = ", ".join(f"'{pattern}'" for pattern in patterns)
        ignored.append(f"text: [{quoted}]")
    lines = [f"`ignore: {{{', '.join(ignored)}}}`"] if ignored else []
    if wider.clock != tolerance.clock:
        lines.append("`clock: true`")
    if wider.separators != tolerance.separators:
        further = [each for each in wider.separators if each != "\n"]
        lines.append(f"`unordered_lines: {json.dumps(further or True)}`")
    return tuple(lines)
