"""The start-up hooks, which bring in clients that ignore HTTPS_PROXY.

This folder is on a pipeline's PYTHONPATH, where `sitecustomize` starts `ragsnap_hook`, and
NODE_OPTIONS names `ragsnap_hook.cjs`. They run in any Python or Node, so they use its standard
library alone. They decide nothing: `intercept.hooked` tells them where each connection goes.
"""

import os
from collections.abc import Mapping
from pathlib import Path

HOOK_VARIABLE = "RAGSNAP_HOOK"  # the forward proxy's URL


def loading_variables(usual: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that load the hooks, ahead of what the user has in them."""
    folder = Path(__file__).parent
    script = (folder / "ragsnap_hook.cjs").as_posix().replace('"', r"\"")
    ours = (("PYTHONPATH", str(folder), os.pathsep), ("NODE_OPTIONS", f'--require "{script}"', " "))
    return {
        name: separator.join(filter(None, (value, usual.get(name))))
        for name, value, separator in ours
    }
