"""Which versions form a full grid of parameters, so that each one's effect can be told apart."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import prod

from pydantic import JsonValue

from ..reports.model import Report
from ..targets.template import as_text
from .confounders import Labelled


@dataclass(frozen=True, slots=True)
class Factor:
    """A parameter that varies. It has several names if they only ever change together."""

    names: tuple[str, ...]
    values: list[str]  # as they are shown, in the order of their first use
    levels: list[int]  # for each version, the index of its value

    @property
    def name(self) -> str:
        return " and ".join(self.names)


@dataclass(frozen=True, slots=True)
class Grid:
    versions: list[Labelled]
    factors: list[Factor]

    @property
    def points(self) -> list[tuple[int, ...]]:
        return list(zip(*(factor.levels for factor in self.factors), strict=True))

    @property
    def combinations(self) -> int:
        return prod(len(factor.values) for factor in self.factors)

    @property
    def full(self) -> bool:
        """Tell whether every combination of values occurs exactly once."""
        return len(set(self.points)) == len(self.versions) == self.combinations

    def neighbours(self) -> Iterator[tuple[Labelled, Labelled]]:
        """Yield the pairs of versions that differ in one factor."""
        placed = zip(self.versions, self.points, strict=True)
        for (one, here), (other, there) in combinations(placed, 2):
            if sum(a != b for a, b in zip(here, there, strict=True)) == 1:
                yield one, other


def parameters_of(report: Report) -> dict[str, JsonValue]:
    settings = report.configuration.model_dump(
        include={"query_mode", "top_k", "chunk_top_k"}, exclude_none=True, by_alias=False
    )
    if settings.get("query_mode") == str(report.parameters.get("mode")).lower():
        del settings["query_mode"]  # It is the same parameter under its other name.
    return settings | report.parameters


def find_grid(versions: Sequence[Labelled]) -> Grid | None:
    """Return the sweep among the versions, or None if no parameter varies among three of them.

    It is the largest group with the same parameters, less a baseline that stands outside the grid.
    """
    alike = defaultdict(list)
    for version in versions:
        alike[frozenset(parameters_of(version.report))].append(version)
    group = max(alike.values(), key=len)
    if len(group) < 3 or not _varies(group):
        return None
    grid = _grid(group)
    if not grid.full and group[0] is versions[0] and len(group) > 3:
        rest = _grid(group[1:])
        if rest.full and _varies(group[1:]):
            return rest
    return grid


def _varies(versions: Sequence[Labelled]) -> bool:
    return len({_key(parameters_of(version.report)) for version in versions}) > 1


def _grid(versions: list[Labelled]) -> Grid:
    settings = [_settings(version) for version in versions]
    factors: dict[tuple[int, ...], Factor] = {}
    for name in settings[0]:
        shown: dict[str, str] = {}
        for setting in settings:
            shown.setdefault(setting[name].key, setting[name].shown)
        if len(shown) > 1:
            levels = [list(shown).index(setting[name].key) for setting in settings]
            twin = factors.get(tuple(levels))
            names = (*twin.names, name) if twin else (name,)
            factors[tuple(levels)] = Factor(names, list(shown.values()), levels)
    return Grid(versions, list(factors.values()))


@dataclass(frozen=True, slots=True)
class _Value:
    key: str
    shown: str


def _settings(version: Labelled) -> dict[str, _Value]:
    """Return the parameters, and what else could explain a difference between versions."""
    report = version.report
    settings = {
        name: _Value(_key(value), as_text(value)) for name, value in parameters_of(report).items()
    }
    target = dict(report.configuration.target or {})
    target.pop("params", None)
    if isinstance(lightrag := target.get("lightrag"), dict):
        target["lightrag"] = lightrag.get("url")  # Its other settings count as parameters.
    function = target.get("function")
    named = function if isinstance(function, str) else f"that of {version.label}"
    commit = report.git.commit if report.git else "unknown"
    return settings | {
        "the target": _Value(_key(target), named),
        "the commit": _Value(commit, commit[:12]),
    }


def _key(value: JsonValue) -> str:
    return json.dumps(value, sort_keys=True)
