"""Scores what a pipeline retrieves, and tells a better pipeline from a changed web.

One evaluation goes through these parts, in order:

- `cases/` loads the questions, each with what it should find.
- `targets/` asks the pipeline: LightRAG, an HTTP endpoint, a command or a Python function.
- `run/` sends every case to the target, each in a run of its own on a proxy, and makes the report.
- `metrics/` holds every fact about each score, and `reports/` the report, which states its sources.
- `comparison/` sets reports side by side, and `present/` draws any result.

`workflows/` joins these for the commands, and `api/` for Python. `sources/` freezes searches and
measures their drift. `lightrag/` loads a folder into LightRAG. `demo/` shows it all.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.functions import compare, evaluate
    from .cases.case import Case
    from .run.scorers import Output
    from .sources.replay import replay

__all__ = ["Case", "Output", "compare", "evaluate", "replay"]

# Every command imports this package, and few of them need these.
_HOMES = {
    "Case": ".cases.case",
    "Output": ".run.scorers",
    "compare": ".api.functions",
    "evaluate": ".api.functions",
    "replay": ".sources.replay",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:  # Or a misspelt name would pass the type check.

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(import_module(_HOMES[name], __name__), name)
