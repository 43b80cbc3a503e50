"""Requests that are neither sent nor recorded, in any mode, and are no miss."""

from collections.abc import Mapping

from ..config import Config
from ..request.call import Failure
from ..runs import Run
from .browser import is_background
from .hosts import fits, is_blocked


def block(run: Run, host: str, port: int) -> Failure:
    run.ledger.met(f"{host}:{port}", "blocked")
    return Failure(403, "blocked", "this is blocked, by `sites` or as a browser's own traffic.")


def check_wanted(
    config: Config, run: Run, host: str, port: int, target: str, headers: Mapping[str, str]
) -> None:
    """Raise for a beacon, or for a browser's own traffic. A CONNECT has no target."""
    if fits(config.allow_hosts, host, port):
        return
    if is_blocked(config.site_rules.block, host, port, target) or is_background(host, headers):
        raise block(run, host, port)
