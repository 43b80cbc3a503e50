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
# A single-page application chooses its page by a fragment such as `#/faq` or `#!/faq`.
_ROUTE = re.compile(r"[^#]*#[!/]/*(?P<path>[^?#]*)\??(?P<query>[^#]*)")
_LONGEST_LABEL = 63
DEFAULT_LISTEN = "127.0.0.1:8790"


class Address(NamedTuple):
    """A URL without its scheme, `www.`, anchor, tracking parameters and last slash."""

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
    # A report has a digest in the place of a URL's signature.
    page = _page(parts.path, parts.query and _as_stored(f"?{parts.query}")[1:])
    if (route := _ROUTE.match(url)) and (inner := _page(f"/{route['path']}", route["query"])):
        page += f"#{inner}"
    return Address(_host(parts.hostname or "") + port, page)


def has_route(url: str) -> bool:
    """Say whether the URL's fragment chooses a page, even if only the start page `#/`."""
    return _ROUTE.match(url) is not None


def _host(written: str) -> str:
    """Return the host in Unicode, mapped as browsers map it (UTS 46), so that ß stays ß."""
    host = unquote(written, errors="surrogateescape")
    if not host.isascii():
        import idna

        with suppress(UnicodeError):
            host = idna.uts46_remap(host, std3_rules=False)
    labels = host.lower().rstrip(".").removeprefix("www.").split(".")
    return normalize("NFC", ".".join(map(_label, labels)))


def _label(label: str) -> str:
    # The "idna" codec follows the standard of 2003, and so refuses a label that holds ß.
    if label.startswith("xn--") and len(label) <= _LONGEST_LABEL:
        with suppress(UnicodeError):
            return label.removeprefix("xn--").encode("ascii").decode("punycode")
    return label


def _page(path: str, query: str) -> str:
    pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
    kept = [f"{name}={value}" for name, value in sorted(pairs) if not _TRACKING.fullmatch(name)]
    page = unquote(path, errors="surrogateescape").rstrip("/")
    if kept:
        page += f"?{'&'.join(kept)}"
    return normalize("NFC", page)


def plain_name(document: str) -> str:
    """Return a document's name without what is only spelling, to look for words in."""
    return str(address(document) or normalize("NFC", document))


@lru_cache(maxsize=1 << 16)
def identity(document: str) -> str:
    """Return a name that is equal for two spellings of one document. One may hold a digest."""
    return plain_name(_as_stored(document))


def _as_stored(text: str) -> str:
    from .credentials.suspects import disguised  # `ragsnap mode` has no time to import this.

    return disguised(text)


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
