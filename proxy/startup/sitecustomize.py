"""Starts ragsnap's hook in a pipeline's Python, and then the `sitecustomize` that this hides."""

import importlib
import os
import sys
from pathlib import Path


def _start() -> None:
    hook = importlib.import_module("ragsnap_hook")
    here = Path(__file__).parent
    sys.path[:] = [place for place in sys.path if Path(place) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
        if os.environ.get("RAGSNAP_HOOK"):
            hook.start(os.environ["RAGSNAP_HOOK"])


if __name__ == "sitecustomize":
    _start()
