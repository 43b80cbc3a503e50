"""Finds a running proxy and its token. It imports little, so that `ragsnap mode` feels instant."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ...traffic.errors import InputError
from ...traffic.urls import base_url, plain_url, split_address
from ..variables import variables
from .client import ControlClient

_NOTICE = ".ragsnap-proxy-{}.json"


@contextmanager
def announced(urls: list[str], port: int, token: str) -> Iterator[bool]:
    """Leave the address and token where commands in this folder find them. Yields whether that worked."""
    path = Path(_NOTICE.format(port))
    try:
        path.unlink(missing_ok=True)
        with os.fdopen(
            os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8"
        ) as file:
            json.dump({"urls": urls, "token": token}, file)
        written = True
    except OSError:
        written = False
    try:
        yield written
    finally:
        with suppress(OSError):
            path.unlink()


def _announcements() -> list[tuple[list[str], str]]:
    """The URLs (main one first) and token of each proxy started in this folder. A killed one may be among them."""
    found = []
    for path in sorted(Path().glob(_NOTICE.format("*"))):
        with suppress(OSError, ValueError, KeyError, TypeError):
            notice = json.loads(path.read_text(encoding="utf-8"))
            found.append(([str(url) for url in notice["urls"]], str(notice["token"])))
    return found


def running_here() -> str | None:
    """The URL of the proxy that runs in this folder."""
    running = [url for urls, _ in _announcements() for url in urls[:1] if _listens(url)]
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
    announced_here = (
        token for urls, token in _announcements() if plain_url(url) in map(plain_url, urls)
    )
    return next(announced_here, None) or variables().get("RAGSNAP_TOKEN")


def find_proxy(url: str | None, config: Path | None) -> ControlClient:
    """The one named, or else the one started in this folder, or else the one that the config describes."""
    url = url or variables().get("RAGSNAP_URL")
    if url is None and config is None:
        url = running_here()
    if url is None:
        from ..config import load_config

        url = base_url(*split_address(load_config(config).listen))
    url = (url if "://" in url else f"http://{url}").rstrip("/")
    return ControlClient(url, token_for(url))
