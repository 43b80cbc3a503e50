"""When a retrieved document is the expected one."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple
from unicodedata import normalize
from urllib.parse import parse_qsl, unquote, urlsplit

from ..traffic.lightrag import base_name

Match = Literal["contains", "exact"]

_URL = re.compile(r"https?://\S", re.IGNORECASE)
_HOST_FIRST = re.compile(r"(?:[\w-]+\.)+([^\W\d_]{2,}|xn--[\w-]+)(?::\d+)?(?:[/?].*)?")
_FILE_TYPES = {"csv", "doc", "docx", "htm", "html", "json", "md", "pdf", "php", "pptx", "rst", "txt", "xlsx", "xml"}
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


def _loose_address(expected: str) -> Address | None:
    """`example.org/faq` is an address even without a scheme, and `report.pdf` is not."""
    bare = _HOST_FIRST.fullmatch(expected)
    return address(f"https://{expected}" if bare and bare[1].lower() not in _FILE_TYPES else expected)


@lru_cache(maxsize=1 << 16)
def folded(text: str) -> str:
    return normalize("NFKC", normalize("NFKC", text).casefold())


def identity(document: str) -> str:
    """Equal for two spellings of one document."""
    return str(address(document) or normalize("NFC", document))


def distinct(documents: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for document in filter(None, map(str.strip, documents)):
        first.setdefault(identity(document), document)
    return list(first.values())


def distinct_expected(names: Iterable[str]) -> list[str]:
    first: dict[str, str] = {}
    for name in names:
        first.setdefault(str(address(name) or folded(name)), name)
    return list(first.values())


def is_domain(expected: str, document: str) -> bool:
    wanted = _loose_address(expected)
    return wanted is not None and not wanted.page and address(document) is not None


def matches(expected: str, document: str, match: Match) -> bool:
    found = _loose_address(document) if address(expected) else address(document)
    if found is not None and (wanted := _loose_address(expected)) is not None:
        if wanted.page:
            return wanted == found
        return found.host == wanted.host or found.host.endswith(f".{wanted.host}")
    name, text = folded(expected), folded(str(found or document))
    return name in text if match == "contains" else name in (text, base_name(text))


def splits_a_number(expected: str, document: str) -> bool:
    name, text = folded(expected), folded(document)
    before, found, after = text.partition(name)
    edges = (before[-1:] + name[0], name[-1] + after[:1])
    return bool(found) and any(len(edge) == 2 and edge.isdigit() for edge in edges)
