"""Keeps a session's own process from reaching upstreams unfrozen, and leaves other hosts alone."""

from collections.abc import Sequence
from urllib.request import getproxies_environment

from .addresses import Origin, UpstreamAddress

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def _exempts(entry: str, host: str) -> bool:
    """Tell whether any client might read this entry of NO_PROXY as covering the host."""
    return host.endswith(entry.lower().partition(":")[0].lstrip("*."))


class Guard:
    """The proxy settings that send the guarded addresses to ragsnap, beside the user's own."""

    def __init__(self, addresses: Sequence[UpstreamAddress]) -> None:
        self.addresses = addresses
        self._usual = getproxies_environment()
        self._exempt = self._usual.get("no", "").replace(",", " ").split()

    def variables(self, proxy_url: str) -> dict[str, str]:
        kept = [
            entry
            for entry in self._exempt
            if not any(_exempts(entry, address.host) for address in self.addresses)
        ]
        settings = {f"{address.scheme.upper()}_PROXY": proxy_url for address in self.addresses}
        settings["NO_PROXY"] = ",".join(dict.fromkeys([*_LOOPBACK, *kept]))
        return settings

    def usual_proxy(self, origin: Origin) -> str | None:
        """Return the proxy through which a client would have gone without ragsnap."""
        scheme, host, _ = origin
        url = self._usual.get(scheme) or self._usual.get("all")
        if url is None or any(_exempts(entry, host) for entry in self._exempt):
            return None
        return url if "://" in url else f"http://{url}"
