"""Which proxy a page watches, and what was last seen of it."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

from ....proxy.control.client import ControlClient
from ....proxy.control.discovery import token_for
from ....traffic.errors import InputError
from ..workspace import Workspace


@dataclass(frozen=True, slots=True)
class Sighting:
    url: str
    time: datetime
    restart: tuple[str, ...]  # the commands that bring it back
    running: list[str]  # all the proxies that ran then


def sightings(workspace: Workspace) -> dict[str | None, Sighting]:
    """By URL. The latest of all is under None, too."""
    return cast(dict[str | None, Sighting], workspace.cached("proxies seen", dict))


def watched(url: str | None, running: list[str], last: Sighting | None) -> str | None:
    """Stay with a proxy. Once it has stopped, only one that was started since takes its place."""
    if url in running:
        return url
    if last is None:
        return url or next(iter(running), None)
    if url is None:
        return last.url if last.url in running else next(iter(running), None)
    successors = [each for each in running if each not in last.running]
    return successors[0] if len(successors) == 1 else None


def chosen(url: str | None, running: list[str]) -> ControlClient:
    """A page only chooses among this folder's proxies, so nothing else is ever dialled."""
    if not running:
        raise InputError("No proxy runs in this folder. Start one with `ragsnap serve`.")
    url = running[0] if url is None else url
    if url not in running:
        raise InputError(f"No proxy of this folder runs at '{url}'.")
    return ControlClient(url, token_for(url))
