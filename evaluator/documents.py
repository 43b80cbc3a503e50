"""When a retrieved document is the expected one."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal
from unicodedata import normalize

from ..traffic.lightrag import base_name
from ..traffic.urls import Address, address, identity

Match = Literal["contains", "exact"]

_HOST_FIRST = re.compile(r"(?:[\w-]+\.)+([^\W\d_]{2,}|xn--[\w-]+)(?::\d+)?(?:[/?].*)?")
_FILE_TYPES = {"csv", "doc", "docx", "htm", "html", "json", "md", "pdf", "php", "pptx", "rst", "txt", "xlsx", "xml"}


def _loose_address(expected: str) -> Address | None:
    """`example.org/faq` is an address even without a scheme, and `report.pdf` is not."""
    bare = _HOST_FIRST.fullmatch(expected)
    return address(f"https://{expected}" if bare and bare[1].lower() not in _FILE_TYPES else expected)


@lru_cache(maxsize=1 << 16)
def folded(text: str) -> str:
    return normalize("NFKC", normalize("NFKC", text).casefold())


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
