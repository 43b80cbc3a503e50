"""RFC 9535 JSONPath: find values, remove them, and test conditions."""

import re
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery

from . import limits

_LAST_NAME = re.compile(r"\.([A-Za-z_]\w*)$")
_QUOTED_NAME = re.compile(r'\["[^"]*"\]$')


class _Environment(JSONPathEnvironment):
    """The library's 1.x takes no limits as arguments, and its 2.x none as class attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.max_recursion_depth = limits.JSON_DEPTH + 2
        # Each `||` counts as a level in 2.x, whose default would cap a service's conditions.
        self.max_expression_depth = sys.getrecursionlimit()


_ENVIRONMENT = _Environment()


@lru_cache(maxsize=1024)
def _compile(path: str) -> JSONPathQuery:
    try:
        return _ENVIRONMENT.compile(path)
    except (JSONPathError, OverflowError, RecursionError) as error:
        reason = error.args[0]  # in 2.x, str(error) itself fails for an empty path
        message = f"'{path}' is not a JSONPath such as $.results[*].url ({reason})"
        raise ValueError(message) from None


def checked(path: str) -> str:
    _compile(path)
    return path


def checked_condition(condition: str) -> str:
    _compile(f"$[?{condition}]")
    return condition


@lru_cache(maxsize=1024)
def last_name(path: str) -> str | None:
    """The member name that a path ends in. A document without that name need not be searched."""
    match = _LAST_NAME.search(path)
    return match[1] if match else None


def may_read_numbers(path: str) -> bool:
    """Whether a path could select or test the items of an array of numbers."""
    return "?" in path or not (last_name(path) or _QUOTED_NAME.search(path))


def find(path: str, document: Any) -> list[Any]:
    try:
        return _compile(path).find(document).values()
    except JSONPathError:  # nested past the limit
        return []


@lru_cache(maxsize=1024)
def _combined(conditions: tuple[str, ...]) -> tuple[str, frozenset[str] | None]:
    """Join the conditions into one filter, and name the members without which it cannot hold.

    The names are None where that is not easy to tell.
    """
    expression = " || ".join(f"({condition})" for condition in conditions)
    path = f"$[?{expression}]"
    by_name_only = not re.search(r"\$|@(?!\.[A-Za-z_])", expression) and not find(path, [{}])
    return path, frozenset(re.findall(r"@\.(\w+)", expression)) if by_name_only else None


@lru_cache(maxsize=256)
def _members(conditions: tuple[str, ...]) -> list[tuple[str, frozenset[str] | None]]:
    return [(each, _combined((each,))[1]) for each in conditions]


def relevant(conditions: tuple[str, ...], documents: list[Any]) -> list[str]:
    """Leave out the conditions that need a member which no document has."""
    present = {name for each in documents if isinstance(each, dict) for name in each}
    return [
        each
        for each, names in _members(conditions)
        if names is None or not names.isdisjoint(present)
    ]


def holds(conditions: tuple[str, ...], documents: list[Any]) -> bool:
    """Whether any document meets any of the filter expressions, in which `@` is the document."""
    if not conditions:
        return False
    path, names = _combined(conditions)
    if names is not None:
        documents = [
            each for each in documents if isinstance(each, dict) and not names.isdisjoint(each)
        ]
    return bool(documents and find(path, documents))


def remove(path: str, document: Any, *, only: Callable[[Any], bool] | None = None) -> list[Any]:
    """Delete what `path` selects, or just what `only` accepts, and return the values."""
    nodes = {node.location: node for node in _compile(path).find(document) if node.location}
    removed = []
    # Last first, so that deleting an array element does not move the others.
    for location in sorted(nodes, reverse=True):
        if only is None or only(nodes[location].value):
            parent = document
            for step in location[:-1]:
                parent = parent[step]
            removed.append(parent.pop(location[-1]))
    return removed


def ends_in_empty_list(path: str, document: Any) -> bool:
    """Whether a path finds nothing only because a list on its way is empty, or filtered empty."""
    for match in re.finditer(r"\[|\.\*|\.\.", path):
        try:
            found = find(path[: match.start()], document)
        except ValueError:  # a bracket inside a filter
            continue
        if found and (path.startswith("[?", match.start()) or all(value == [] for value in found)):
            return True
    return False


def member(value: Any, path: str) -> Any:
    """Follow a dotted path, in which `a.b` is the member `b` of `a`."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def with_member(target: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    *parents, name = path.split(".")
    inner = target
    for parent in parents:
        inner = inner.setdefault(parent, {})
    inner[name] = value
    return target
