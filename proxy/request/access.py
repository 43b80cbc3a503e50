"""Who may talk to the proxy."""

from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from ...traffic.bodies import as_bytes
from .call import Failure


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


@lru_cache(maxsize=64)
def _names_this_machine(host_header: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "localhost")
    except ValueError:
        return False


def matches(given: str | None, secret: str) -> bool:
    return given is not None and compare_digest(as_bytes(given), secret.encode())


class Gate:
    def __init__(self, host: str, access_key: str | None) -> None:
        self._local = is_loopback(host)
        self._access_key = access_key

    def check_host(self, host_header: str) -> None:
        """A web page can point its own name at 127.0.0.1, but cannot change the Host it sends."""
        if self._local and not _names_this_machine(host_header):
            message = (
                "this proxy answers only to localhost. "
                "To serve other machines, use --listen 0.0.0.0:PORT."
            )
            raise Failure(403, "foreign_host", message)

    def check_key(self, given: str | None) -> None:
        if self._access_key is not None and not matches(given, self._access_key):
            message = (
                "send the access key in the header X-Ragsnap-Key, "
                "or start the base URL's path with /~KEY."
            )
            raise Failure(401, "access_key", message)
