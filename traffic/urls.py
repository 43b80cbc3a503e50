"""When two URLs name one page."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize
from urllib.parse import parse_qsl, unquote, urlsplit

_URL = re.compile(r"https?://\S", re.IGNORECASE)
_TRACKING = re.compile(r"utm_\w+|fbclid|gclid|msclkid|srsltid|yclid|ysclid")


class Address(NamedTuple):
    """A URL without what does not choose the page: scheme, `www.`, fragment, tracking, a last slash."""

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
    query = "&".join(f"{name}={value}" for name, value in sorted(pairs) if not _TRACKING.fullmatch(name))
    page = unquote(parts.path, errors="surrogateescape").rstrip("/") + (query and f"?{query}")
    return Address(normalize("NFC", host) + port, normalize("NFC", page))


def identity(document: str) -> str:
    """Equal for two spellings of one document."""
    return str(address(document) or normalize("NFC", document))
