"""Settings from variables. Light to import, since `ragsnap mode` needs it."""

import os
import re
from io import StringIO
from pathlib import Path
from urllib.parse import urlsplit

from ..store.files import read_text
from ..traffic.errors import InputError

DEFAULT_LISTEN = "127.0.0.1:8790"


def variables() -> dict[str, str]:
    """The environment, laid over `.env` in the working folder. An empty variable counts as unset."""
    found: dict[str, str | None] = {}
    if (path := Path(".env")).is_file():
        from dotenv import dotenv_values

        found |= dotenv_values(stream=StringIO(read_text(path)))
    found |= {name: value for name, value in os.environ.items() if value}
    return {name: value for name, value in found.items() if value}


def url_variable(upstream: str) -> str:
    return f"RAGSNAP_{upstream.upper().replace('-', '_')}_URL"


def split_address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise InputError(f"'{listen}' is not an address to listen on. Write HOST:PORT, as in {DEFAULT_LISTEN}.")
    return host.strip("[]") or "127.0.0.1", int(port)


def base_url(host: str, port: int) -> str:
    """How a client on this machine reaches a listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def plain_url(url: str) -> str:
    """One spelling for the URLs that reach the same place on this machine."""
    return re.sub(r"^(https?://)localhost(?=[:/]|$)", r"\g<1>127.0.0.1", url).rstrip("/")


def below(base: str, url: str) -> str | None:
    """The target that `url` names under a base URL, if it lies there."""
    base, url = plain_url(base), plain_url(url) + "/" * url.endswith("/")
    return url[len(base) :] if url.startswith(base) and url[len(base) :][:1] in ("", "/", "?") else None


def origin_of(url: str) -> tuple[str, str, int]:
    """Scheme, host and port, in one spelling. Raises ValueError if there is no host."""
    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError("no host")
    return parts.scheme, parts.hostname.encode("idna").decode(), parts.port or (443 if parts.scheme == "https" else 80)
