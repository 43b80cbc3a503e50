"""Pages from any site, as requests to one upstream whose target is the page's whole URL."""

from contextlib import suppress
from functools import cache
from urllib.parse import quote, urljoin, urlsplit

from ..errors import InputError
from ..messages import Request, Response, header
from ..rules import Refusals
from ..upstream import Upstream, unaddressed
from ..urls import origin_of

SITES = "ragsnap-sites"
PRESET = "site"

_USUAL_PORTS = {"http": 80, "https": 443}
_REDIRECTS = (301, 302, 303, 307, 308)
_UNQUOTED = "!$%&'()*+,/:;=?@[]~"


@cache
def page_rules() -> Upstream:
    """Return the rules for pages. A site has no key to refuse, so its 403 is a dead page."""
    return unaddressed(PRESET).model_copy(update={"refused": Refusals()})


def site_url(scheme: str, host: str, port: int) -> str:
    """Return the one spelling of a site that its pages are keyed by."""
    place = f"[{host}]" if ":" in host else host
    return f"{scheme}://{place}" if port == _USUAL_PORTS[scheme] else f"{scheme}://{place}:{port}"


def site_of(url: str) -> tuple[str, str, int]:
    """Return a page's scheme, host and port, with the host as clients send it."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in _USUAL_PORTS:
            raise ValueError("not HTTP")
        scheme, host, port = origin_of(url)
        if parts.hostname and not parts.hostname.isascii():
            import idna  # The standard library's codec would turn ß into ss.

            host = idna.encode(parts.hostname, uts46=True).decode()
    except ValueError:
        raise InputError("A page's URL starts with http:// or https://, and a host.") from None
    return scheme, host, port


def page_request(url: str) -> Request:
    """Return the request for a page, keyed as a client's would be. A bad URL is an InputError."""
    site = site_url(*site_of(url))
    parts = urlsplit(url)
    target = parts.path or "/"
    if parts.query:
        target += f"?{parts.query}"
    return Request(SITES, "GET", f"/{site}{quote(target, _UNQUOTED, errors='surrogateescape')}")


def page_url(request: Request) -> str:
    return request.target.removeprefix("/")


def redirect_target(url: str, answer: Response) -> str | None:
    """Return the URL that a page's answer sends the client on to, if it does."""
    location = header(answer.headers, "location")
    if answer.status in _REDIRECTS and location:
        with suppress(ValueError, InputError):
            target = urljoin(url, location)
            page_request(target)  # No client can follow a `mailto:`.
            return target
    return None
