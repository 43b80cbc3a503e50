"""Who the viewer answers, and what its pages may do in a browser."""

import secrets
from ipaddress import ip_address

from aiohttp import web
from aiohttp.typedefs import Handler

from ...proxy.request.access import is_loopback, matches

_HEADERS = {
    # If escaping ever failed, a recorded page could still neither run nor load anything.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class OriginGuard:
    def __init__(self, host: str) -> None:
        self._host = host
        self.token = secrets.token_urlsafe(24)

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._is_own_name(request):
            raise web.HTTPForbidden(text="The viewer answers only at the address that it printed.")
        # A browser shares cookies between ports, so each viewer names its own.
        cookie = f"ragsnap-view-{request.url.port}"
        if matches(request.query.get("token"), self.token) and request.method == "GET":
            onward = web.HTTPSeeOther(request.url.without_query_params("token"))
            onward.set_cookie(cookie, self.token, httponly=True, samesite="Lax")
            raise onward
        if not matches(request.cookies.get(cookie), self.token):
            raise web.HTTPUnauthorized(text="Open the link that `ragsnap view` printed.")
        is_own_page = request.headers.get("Origin") == f"http://{request.host}"
        if request.method not in ("GET", "HEAD") and not is_own_page:
            raise web.HTTPForbidden(text="Only the viewer's own pages may change something.")
        return await handler(request)

    def _is_own_name(self, request: web.Request) -> bool:
        """A foreign site can point its name at this machine, but cannot hide that name."""
        try:
            name = request.url.host or ""
            if is_loopback(name) or name == self._host:
                return True
            ip_address(name)
        except ValueError:
            return False
        return not is_loopback(self._host)


async def restrict(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
