"""Starts ragsnap's hook in a pipeline's Python, and then the `sitecustomize` that this hides.

A Python that is too old for the hook must still get through this file.
"""

import importlib
import os
import sys

if __name__ == "sitecustomize":
    _url = os.environ.get("RAGSNAP_HOOK") if sys.hexversion >= 0x03070000 else None
    _hook = importlib.import_module("ragsnap_hook") if _url else None
    _here = os.path.dirname(__file__)  # noqa: PTH120
    sys.path[:] = [place for place in sys.path if place != _here]
    _ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", _ours)
        if _hook is not None:
            _hook.start(_url)
