"""Every comparison of URLs: when two name one page, and when one lies below another.

This uses urllib. yarl resolves `..` and replaces bytes that are not UTF-8, which would change
scores, and importing it would slow `ragsnap mode`.
"""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import parse_qsl, unquote, urlsplit

from .errors import InputError

_URL = re.compile(r"https?://\S", re.IGNORECASE)
_TRACKING = re.compile(r"utm_\w+|fbclid|gclid|msclkid|srsltid|yclid|ysclid")
DEFAULT_LISTEN = "127.0.0.1:8790"


class Address(NamedTuple):
    """A URL without its scheme, `www.`, fragment, tracking parameters and last slash."""

    host: str
    page: str

    def __str__(self) -> str:
        return self.host + self.page


@lru_cache(maxsize=1 << 16)
def address(url: str) -> Address | None:
    if not _URL.match(url):
        return None
    try:
        parts = urlsplit(url)
        port = "" if parts.port in (None, 80, 443) else f":{parts.port}"
    except ValueError:
        return None
    host = (parts.hostname or "").rstrip(".").removeprefix("www.")
    with suppress(UnicodeError):
        host = host.encode("ascii").decode("idna")
    pairs = parse_qsl(parts.query, keep_blank_values=True, errors="surrogateescape")
    query = "&".join(
        f"{name}={value}" for name, value in sorted(pairs) if not _TRACKING.fullmatch(name)
    )
    page = unquote(parts.path, errors="surrogateescape").rstrip("/")
    if query:
        page += f"?{query}"
    return Address(normalize("NFC", host) + port, normalize("NFC", page))


def identity(document: str) -> str:
    """Return a name that is equal for two spellings of one document."""
    return str(address(document) or normalize("NFC", document))


def split_address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not port.isdecimal() or int(port) > 65535 or "/" in host:
        raise InputError(
            f"'{listen}' is not an address to listen on. Write HOST:PORT, as in {DEFAULT_LISTEN}."
        )
    return host.strip("[]") or "127.0.0.1", int(port)


def base_url(host: str, port: int) -> str:
    """Return the URL at which a client on this machine reaches a listener."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def plain_url(url: str) -> str:
    """Give one spelling to the URLs that reach the same place on this machine."""
    return re.sub(r"^(https?://)localhost(?=[:/]|$)", r"\g<1>127.0.0.1", url).rstrip("/")


def below(base: str, url: str) -> str | None:
    """Return the target that `url` names under a base URL, or None if it lies elsewhere."""
    base, plain = plain_url(base), plain_url(url)
    if url.endswith("/"):
        plain += "/"
    if not plain.startswith(base):
        return None
    target = plain.removeprefix(base)
    return target if not target or target.startswith(("/", "?")) else None


def origin_of(url: str) -> tuple[str, str, int]:
    """Return the scheme, host and port in one spelling. Raise ValueError if there is no host."""
    parts = urlsplit(url)
    if not parts.hostname:
        raise ValueError("no host")
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname.encode("idna").decode(), parts.port or default_port
