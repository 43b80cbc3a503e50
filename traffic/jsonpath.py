"""RFC 9535 JSONPath: find values, remove them, and test conditions."""

import re
from functools import lru_cache
from typing import Any

from jsonpath_rfc9535 import JSONPathEnvironment, JSONPathError, JSONPathQuery

from . import limits

_LAST_NAME = re.compile(r"\.([A-Za-z_]\w*)$")


class _Environment(JSONPathEnvironment):
    max_recursion_depth = limits.JSON_DEPTH + 2


_ENVIRONMENT = _Environment()


@lru_cache(maxsize=1024)
def _compile(path: str) -> JSONPathQuery:
    try:
        return _ENVIRONMENT.compile(path)
    except (JSONPathError, OverflowError, RecursionError) as error:
        raise ValueError(f"'{path}' is not a JSONPath such as $.results[*].url ({error})") from None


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


def find(path: str, document: Any) -> list[Any]:
    try:
        return _compile(path).find(document).values()
    except JSONPathError:  # nested past the limit
        return []


@lru_cache(maxsize=1024)
def _combined(conditions: tuple[str, ...]) -> tuple[str, frozenset[str] | None]:
    """One filter for them all; and the member names without which it cannot hold, if that is easy to tell."""
    expression = " || ".join(f"({condition})" for condition in conditions)
    path = f"$[?{expression}]"
    by_name_only = not re.search(r"\$|@(?!\.[A-Za-z_])", expression) and not find(path, [{}])
    return path, frozenset(re.findall(r"@\.(\w+)", expression)) if by_name_only else None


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


def remove(path: str, document: Any, *, only: type | tuple[type, ...] = object) -> list[Any]:
    """Delete what `path` selects, if it is of type `only`, and return the values."""
    nodes = {node.location: node for node in _compile(path).find(document) if node.location}
    removed = []
    # Last first, so that deleting an array element does not move the others.
    for location in sorted(nodes, reverse=True):
        node = nodes[location]
        if node.parent is not None and isinstance(node.value, only):
            parent: Any = node.parent.value
            removed.append(parent.pop(location[-1]))
    return removed


def ends_in_empty_list(path: str, document: Any) -> bool:
    """For a path that finds nothing: is that because a list on its way is empty, or a filter let nothing through?"""
    for match in re.finditer(r"\[|\.\*|\.\.", path):
        try:
            found = find(path[: match.start()], document)
        except ValueError:  # a bracket inside a filter
            continue
        if found and (path.startswith("[?", match.start()) or all(value == [] for value in found)):
            return True
    return False
