"""The reverse proxy.

A request's way through: `server` listens, `gate` turns strangers away, and `front` reads the run and the
upstream from the address. `modes` decides between snapshot and upstream, `relay` forwards and stores, and
`misses` explains what replay could not answer. Each outcome lands in the run's `receipt`.

`control` is the API under /_ragsnap/, and `client` is the CLI's side of it.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..traffic.errors import RagsnapError
    from .session import MissError, Receipt, Session

__all__ = ["MissError", "RagsnapError", "Receipt", "Session"]


def __getattr__(name: str) -> object:
    # On first use, because the quick commands import this package too.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ..traffic import errors
    from . import session

    return getattr(errors if name == "RagsnapError" else session, name)
