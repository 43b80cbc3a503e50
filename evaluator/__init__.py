"""Scores what a pipeline retrieves, and tells a better pipeline from a changed web.

One evaluation goes through these parts, in order:

- `cases` and the `cases_*` readers load the questions, each with the documents that it should find.
- `targets/` asks the pipeline: LightRAG, an HTTP endpoint, a command or a Python function.
- `run/` sends every case to the target, each in a run of its own on a proxy, and checks the gates.
- `metrics` scores the documents that came back, and `spending` counts the calls and their cost.
- `reports/` builds the report, which states its sources, and writes it in each format.

`compare/` sets reports side by side, and runs experiments. `sources/` freezes searches and
measures how far they have drifted. `ingest` and `corpus/` load a folder into LightRAG. `demo/`
shows all of this on an invented web.
"""

from ..store.searches import SearchResult
from .sources.replay import replay

__all__ = ["SearchResult", "replay"]
