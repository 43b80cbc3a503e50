"""Which hosts the patterns of `sites` cover. Nothing here looks a name up."""

import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from ...traffic.rules import globs

# `*`, `*:443` and `*.de` stand for strangers' hosts. Nobody can register a name under `.test`.
_BROAD = re.compile(r"[*?.]+(?!(localhost|local|internal|test)\b)[\w-]*(:[\d*]*)?")
_NAT64 = ip_network("64:ff9b::/96")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    """Read a host as the system would, to which 127.1 and 2130706433 are addresses too."""
    with suppress(ValueError):
        address = ip_address(host)
        if isinstance(address, IPv4Address):
            return address
        if address in _NAT64:
            return IPv4Address(address.packed[-4:])
        return address.ipv4_mapped or address
    with suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host))
    return None


def is_private(host: str) -> bool:
    """Say whether a host's spelling shows that it is not on the public internet."""
    host = host.rstrip(".")
    if address := _address(host):
        return not address.is_global or address.is_multicast
    return host == "localhost" or host.endswith(".localhost")


def fits(patterns: tuple[str, ...], host: str, port: int) -> bool:
    return any(map(globs(patterns).match, (host, f"{host}:{port}")))


def is_blocked(patterns: tuple[str, ...], host: str, port: int, target: str = "") -> bool:
    """Say whether `block` covers a request or, with no target, every request to its host."""
    path = target.partition("?")[0]
    for pattern in patterns:
        place, slash, rest = pattern.partition("/")
        if fits((place,), host, port) and (not slash or globs((slash + rest,)).match(path)):
            return True
    return False


@dataclass(frozen=True, slots=True)
class SitePatterns:
    patterns: tuple[str, ...]

    def covers(self, host: str, port: int) -> bool:
        """Decide by the host's spelling. What a name resolves to is for `may_dial`."""
        return self._names(host, port) if is_private(host) else fits(self.patterns, host, port)

    def may_dial(self, host: str, port: int, address: str) -> bool:
        """Say whether a covered host may be reached at this address."""
        return not is_private(address) or self._names(host, port) or self._names(address, port)

    def _names(self, host: str, port: int) -> bool:
        return fits(tuple(each for each in self.patterns if not _BROAD.fullmatch(each)), host, port)
