"""Tells a listener which requests the proxies of this process look up, found or not.

Replay can depend on an answer that it never serves, as in a circle of redirects. So these, and not
a receipt's, are the requests that a run needs.
"""

from collections.abc import Callable
from pathlib import Path

listeners: list[Callable[[Path, bytes], None]] = []  # They are called in a proxy's thread.


def note(snapshot: Path, key: bytes) -> None:
    for listener in listeners:
        listener(snapshot, key)
