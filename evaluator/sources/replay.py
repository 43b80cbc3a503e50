"""`replay()`: runs a function over a snapshot's searches, with no proxy."""

import os
import warnings
from collections.abc import Callable
from typing import TypeVar

from ...proxy.config import load_config
from ...store.searches import Searches, SearchResult

T = TypeVar("T")


def replay(snapshot: str | os.PathLike[str], fn: Callable[[str, list[SearchResult]], T]) -> list[T]:
    """Call `fn(query, results)` for each frozen query, and return the list of what it returned.

    `snapshot` is a name, an id prefix or a path. The queries come in alphabetical order, and no
    connection is opened.
    """
    config = load_config()
    with config.folder.open(os.fspath(snapshot)) as file, file.steady():
        found = Searches(file, config.upstreams)
        returned = [fn(query, results) for query, results in found]
    for gap in found.gaps():
        warnings.warn(gap, stacklevel=2)
    return returned
