"""Scores what a pipeline retrieves, and tells a better pipeline from a changed web.

`cases` are fired at a target (`targets`) by `evaluation`, each in a run of its own on the proxy that `link`
provides. `scoring` turns the retrieved documents into metrics, and `sources` sums the receipts up. The result is
a `report`, which `pages` renders and `gates` checks.
"""

from ..store.searches import SearchResult
from .sources.replay import replay

__all__ = ["SearchResult", "replay"]
