"""Finds a running proxy and its token."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ...store.userfiles.environment import variables
from ...traffic.errors import InputError
from ...traffic.urls import base_url, plain_url, split_address
from .client import ControlClient

_NOTICE = ".ragsnap-proxy-{}.json"


@dataclass(frozen=True, slots=True)
class _Notice:
    """What a proxy leaves in its working folder."""

    urls: list[str]  # the main one first, and then those of upstreams with their own port
    token: str


@contextmanager
def announced(urls: list[str], port: int, token: str) -> Iterator[bool]:
    """Leave a notice where commands in this folder find it, and yield whether that worked."""
    path = Path(_NOTICE.format(port))
    try:
        path.unlink(missing_ok=True)
        only_for_owner = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(only_for_owner, "w", encoding="utf-8") as file:
            json.dump(asdict(_Notice(urls, token)), file)
        written = True
    except OSError:
        written = False
    try:
        yield written
    finally:
        with suppress(OSError):
            path.unlink()


def _notices() -> list[_Notice]:
    """Read the notices in this folder. A proxy that was killed leaves its notice behind."""
    found = []
    for path in sorted(Path().glob(_NOTICE.format("*"))):
        with suppress(OSError, ValueError, KeyError, TypeError):
            data = json.loads(path.read_text(encoding="utf-8"))
            if urls := [str(url) for url in data["urls"]]:
                found.append(_Notice(urls, str(data["token"])))
    return found


def all_running_here() -> list[str]:
    """Return the URL of each proxy that runs in this folder."""
    return [notice.urls[0] for notice in _notices() if _listens(notice.urls[0])]


def running_here() -> str | None:
    """Return the URL of the proxy that runs in this folder, if there is one."""
    running = all_running_here()
    if len(running) > 1:
        raise InputError(
            f"Several proxies run in this folder: {', '.join(running)}. Name one with --proxy."
        )
    return running[0] if running else None


def _listens(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or 80), timeout=1).close()
    except (OSError, ValueError):
        return False
    return True


def token_for(url: str) -> str | None:
    for notice in _notices():
        if plain_url(url) in map(plain_url, notice.urls):
            return notice.token
    return variables().get("RAGSNAP_TOKEN")


def find_proxy(url: str | None, config: Path | None) -> ControlClient:
    """Find the proxy that is named, or else the one in this folder, or else the config's."""
    url = url or variables().get("RAGSNAP_URL")
    if url is None and config is None:
        url = running_here()
    if url is None:
        from ..config import load_config

        url = base_url(*split_address(load_config(config).listen))
    if "://" not in url:
        url = f"http://{url}"
    url = url.rstrip("/")
    return ControlClient(url, token_for(url))
