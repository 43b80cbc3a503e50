"""Recognises a request to a hard-coded address that the snapshot holds under an upstream's name.

A snapshot has no addresses, so a teammate without the recorder's config meets this.
"""

import shlex
from urllib.parse import urlsplit

from ...store.snapshot import Snapshot
from ...traffic.protocols.pages import SITES
from ..runs import Run


def lacks_addresses(run: Run) -> bool:
    """Say whether a replay has an upstream that a client cannot find at any address."""
    upstreams = (each.upstream for name, each in run.services.items() if name != SITES)
    return run.plan.mode == "replay" and any(
        not (each.url or each.vendor_url or each.command) for each in upstreams
    )


def _routes(snapshot: Snapshot) -> set[tuple[str, str, str]]:
    return snapshot.routes(but=SITES)


async def upstream_advice(run: Run, method: str, url: str) -> str | None:
    """Name the flag under which this URL would be a path that the snapshot has, if there is one."""
    if run.snapshot is None or run.plan.mode != "replay":
        return None
    parts = urlsplit(url)
    asked = parts.path or "/"

    def fitting(routes: set[tuple[str, str, str]]) -> list[tuple[str, str]]:
        # Every URL ends in an empty path, so that one must be the whole of it.
        return sorted(
            (asked.removesuffix(path).rstrip("/"), name)
            for name, recorded, path in routes
            if recorded == method and (asked.endswith(path) if path.strip("/") else asked == "/")
        )

    found = await run.snapshot.derived(_routes, fitting)
    flags = [
        f"`--upstream {shlex.quote(f'{name}={parts.scheme}://{parts.netloc}{base}')}`"
        for base, name in found
        if base == found[0][0]
    ]
    if not flags:
        return None
    return f"The snapshot has this path under an upstream's name: add {' or '.join(flags)}."
