"""Decides where a hooked process's connections go, and answers its hook.

A hook sends the forward proxy `HOOK`, a `HookQuestion` in JSON and an empty line. It reads a JSON
object back, in which nothing means "as usual".

| about | answer |
|---|---|
| `name` | `refused`, with the reason; or `look_up`: `no`, or `try` if a failure does not matter |
| `connection` | `refused`; or the `door` to connect to, with the `authorities` to trust; or |
|  | `mention`, which asks for `connected` once the connection is made |
| `door` | `door`, if the port has been one. The watch asks this. |
"""

import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Literal

import psutil

from ...store.snapshot import Snapshot
from ...traffic.errors import InputError
from ...traffic.protocols.pages import SITES, page_url, site_of, site_url
from ..config import Config
from ..request.access import is_loopback
from ..runs import Run
from .addresses import UpstreamAddress, is_allowed

WEB_PORTS = {80: "http", 443: "https"}

# `unknown` is a site's host on a port where only the first bytes can tell the protocol.
Way = Literal["http", "https", "unknown", "direct", "refused"]


@dataclass(frozen=True, slots=True)
class HookQuestion:
    about: Literal["name", "connection", "connected", "door"]
    host: str
    port: int  # 0 in a look-up that names none
    pid: int
    login: str  # the run's name, a colon and the password
    address: str = ""  # what the host resolved to, if the hook knows
    web: bool = False  # an HTTP client is asking


@cache
def _own_names() -> frozenset[str]:
    addresses = (each.address for card in psutil.net_if_addrs().values() for each in card)
    return frozenset({"0.0.0.0", "::", socket.gethostname().lower(), *addresses})


def is_this_machine(host: str) -> bool:
    host = host.removeprefix("::ffff:")
    return is_loopback(host) or host in _own_names()


def _recorded_sites(file: Snapshot) -> dict[tuple[str, int], str]:
    schemes = {}
    for entry in file.requests(SITES):
        with suppress(InputError):
            scheme, host, port = site_of(page_url(entry.request))
            schemes[host, port] = scheme
    return schemes


async def _way_to_site(config: Config, run: Run, host: str, port: int) -> Way | None:
    scheme = WEB_PORTS.get(port)
    if run.plan.mode_of(SITES) != "replay":
        if not config.records_site(site_url("https", host, port or 443)):
            return None
    elif port and (scheme is None or is_this_machine(host)):
        # A database may be here. It is a site only if it was recorded as one.
        if run.snapshot is None:
            return None
        scheme = await run.snapshot.derived(_recorded_sites, lambda all: all.get((host, port)))
        if scheme is None:
            return None
    elif is_this_machine(host):
        return None
    return "unknown" if scheme is None else "https" if scheme == "https" else "http"


async def way_to(
    config: Config,
    run: Run,
    addresses: list[UpstreamAddress],
    place: tuple[str, int],
    *,
    guarded: bool,
) -> Way:
    """Decide by the host's spelling. Under a guard, only the upstreams' addresses are taken."""
    host, port = place
    if schemes := {each.scheme for each in addresses if (each.host, each.port) == place}:
        return "https" if "https" in schemes else "http"
    allow_hosts = config.allow_hosts
    if not port:
        allow_hosts = tuple(each.rpartition(":")[0] or each for each in allow_hosts)
    if guarded or is_allowed(allow_hosts, host, port):
        return "direct"
    if run.has_pages and (way := await _way_to_site(config, run, host, port)):
        return way
    return "refused" if run.plan.mode == "replay" and not is_this_machine(host) else "direct"


def program_of(pid: int) -> str:
    with suppress(psutil.Error):
        return "this process" if pid == os.getpid() else psutil.Process(pid).name()
    return "a process that has ended"


def serves_itself(pid: int, port: int) -> bool:
    """Tell whether a port on this machine belongs to the pipeline that a process is part of."""
    if pid == os.getpid():  # Nothing tells this process's own servers from the pipeline's.
        return False
    with suppress(psutil.Error):
        line = [process := psutil.Process(pid), *process.parents()]
        ids = [each.pid for each in line]
        root = line[ids.index(os.getpid()) - 1] if os.getpid() in ids else process
        for member in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                if any(
                    each.laddr and each.laddr.port == port for each in member.net_connections("tcp")
                ):
                    return True
    return False
