"""The proxy, which stands between a pipeline and its upstreams and records or replays.

`server.Proxy` listens on the ports that `config` names. `process` runs it for `ragsnap serve` and
`ragsnap run`, and `session` and `pytest_plugin` run it inside a Python program. `child` has the
variables that point a pipeline at it.

Every request belongs to a run (`runs`), which has its own modes and snapshot. The files of
`request/` take one request from its address to its reply, starting at `request.handler`. The
outcome lands in the run's `ledger`, whose frozen copy is a `receipt`, and `monitoring` logs it.
`metrics` counts it for Prometheus.

Three folders add to that path:

    control/      the API under /_ragsnap/, which switches runs and gives their receipts
    intercept/    HTTP_PROXY and HTTPS_PROXY, for clients whose addresses are hard-coded
    startup/      the hooks that bring in Python and Node clients which ignore those variables
    approximate/  estimated answers to searches that were never recorded
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..traffic.errors import RagsnapError
    from .receipt import Receipt
    from .session import MissError, Session

__all__ = ["MissError", "RagsnapError", "Receipt", "Session"]

_MODULES = {
    "MissError": ".session",
    "RagsnapError": "..traffic.errors",
    "Receipt": ".receipt",
    "Session": ".session",
}


def __getattr__(name: str) -> object:
    # The public names load on first use, because the quick commands import this package too.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
