"""Watches a pipeline's processes for connections that do not come to the proxy.

It looks at their open TCP sockets, so it can miss one that opens and closes between two looks.
A closed socket lingers in the system's table, but without its owner. Counting those would blame
the pipeline for whatever else runs on the machine.
"""

import asyncio
import os
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from ipaddress import IPv6Address, ip_address
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import psutil

from ..traffic.urls import origin_of
from .intercept.addresses import is_allowed
from .receipt import Bypass, Bypasses
from .request.access import is_loopback
from .startup import HOOK_VARIABLE
from .startup.here import hooked, spare_threads_of
from .startup.ragsnap_hook import StartupHook

_PAUSE_SECONDS = 0.01
_SHARE_OF_A_CORE = 0.1
_BURST_SECONDS = 0.3  # of processor time that may be spent at once, after a quiet spell
_STALE_SECONDS = 1.0  # A socket that was not yet connected at one look may be by now.
_DNS_PORTS = (53, 853)


class _End(NamedTuple):
    address: str
    port: int

    @classmethod
    def of(cls, address: str, port: int) -> "_End":
        parsed = ip_address(address)
        if isinstance(parsed, IPv6Address) and parsed.ipv4_mapped:
            return cls(str(parsed.ipv4_mapped), port)
        return cls(address, port)


class _Connection(NamedTuple):
    near: _End
    far: _End

    @property
    def is_local(self) -> bool:
        return is_loopback(self.far.address) or self.far.address == self.near.address


@dataclass(slots=True)
class _Process:
    """One process of a pipeline, as it was last seen."""

    pid: int
    found: Bypasses  # where its strays are noted
    # The ports at which it or a relative has listened. A connection may outlive its server.
    listens: set[int] = field(default_factory=set)
    program: str = ""
    connections: list[_Connection] = field(default_factory=list)
    # Those whose other end the pipeline has held. One end may close before the other.
    paired: set[_Connection] = field(default_factory=set)
    sockets: set[str] | None = None
    read_at: float = 0.0
    denials: int = 0  # in a row

    def read(self, *, afresh: bool) -> None:
        try:
            self._read(afresh=afresh)
            self.denials = 0
        except (psutil.AccessDenied, PermissionError):
            self.denials += 1
            # A process that is ending is off limits too, and is a zombie soon after.
            with suppress(psutil.Error):
                if self.denials > 2 and psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE:
                    self.found.denied = True
        except (psutil.Error, OSError):
            self.connections = []

    def _read(self, *, afresh: bool) -> None:
        sockets = _socket_ids(self.pid)
        if sockets == set():
            self.connections, self.sockets = [], sockets
            return
        is_stale = afresh or time.monotonic() - self.read_at > _STALE_SECONDS
        if not is_stale and sockets is not None and sockets <= (self.sockets or set()):
            return
        process = psutil.Process(self.pid)
        self.program = process.name()
        connections = []
        for each in process.net_connections("tcp"):
            if each.status == psutil.CONN_LISTEN and each.laddr:
                self.listens.add(each.laddr.port)
            elif each.laddr and each.raddr:
                connection = _Connection(_End.of(*each.laddr), _End.of(*each.raddr))
                # It may be knocking at a server of its own that has not started yet.
                if not (connection.is_local and each.status == psutil.CONN_SYN_SENT):
                    connections.append(connection)
        self.connections, self.sockets, self.read_at = connections, sockets, time.monotonic()


def _socket_ids(pid: int) -> set[str] | None:
    """Tell cheaply which network sockets a process holds, or return None where the system cannot.

    On Linux, psutil reads the whole machine's table of connections, which is worth avoiding.
    """
    if sys.platform != "linux":
        return None
    ids = set()
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            name = descriptor.readlink().name
            if name.startswith("socket:") and not _is_unix_socket(descriptor):
                ids.add(name)
    return ids


def _is_unix_socket(descriptor: Path) -> bool:
    """A child's standard streams may be such, and an experiment has hundreds of idle children."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(descriptor, "system.sockprotoname").startswith(b"UNIX")
    return False


@cache
def _told_of_connections() -> list[Callable[[str, int], None]]:
    """Return the functions that hear of this process's TCP connections. A hook is for good."""
    listeners: list[Callable[[str, int], None]] = []

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if listeners and event == "socket.connect":
            opened, address = arguments
            if opened.type == socket.SOCK_STREAM and isinstance(address, tuple):
                for listener in list(listeners):
                    listener(str(address[0]), address[1])

    sys.addaudithook(hook)
    return listeners


class ConnectionWatch:
    """Follows processes and all that they start. One serves every pipeline of an evaluation."""

    def __init__(self, allow_hosts: Sequence[str]) -> None:
        self._allow_hosts = allow_hosts
        self._proxy: set[_End] = set()
        self._forward: StartupHook | None = None  # to ask about doors
        self._roots: dict[int, Bypasses] = {}  # by process id
        # Only `_look` touches these, in its thread.
        self._parents: dict[int, int] = {}  # of every process on the machine, when first seen
        self._processes: dict[int, _Process] = {}
        self._looking = asyncio.Lock()

    async def expect(self, settings: Iterable[str]) -> None:
        """Take the URLs among a child's settings as the proxy's addresses."""
        urls = [each for each in settings if each.startswith(("http:", "https:"))]
        if forward := next((url for url in urls if urlsplit(url).username), None):
            self._forward = StartupHook(forward)
        for _, host, port in set(map(origin_of, urls)):
            if is_loopback(host) or host in ("0.0.0.0", "::"):
                self._proxy.add(_End("localhost", port))
                continue
            with suppress(OSError):
                places = await asyncio.to_thread(socket.getaddrinfo, host, port)
                self._proxy.update(_End.of(str(address[0]), port) for *_, address in places)

    @contextmanager
    def following(self, pid: int, found: Bypasses) -> Iterator[None]:
        """Note in `found` what this process and its descendants reach behind the proxy's back."""
        self._roots[pid] = found
        try:
            yield
        finally:
            self._roots.pop(pid, None)

    @contextmanager
    def following_here(self, proxy_thread: threading.Thread, found: Bypasses) -> Iterator[None]:
        """The same for this process, whose table of sockets also has the proxy's own."""
        if os.environ.get(HOOK_VARIABLE):
            with hooked(proxy_thread):
                yield
            return

        def note(address: str, port: int) -> None:
            far = _End(address, port)
            is_ours = threading.current_thread() is proxy_thread
            if not is_ours and not self._is_expected(_Connection(_End("", 0), far)):
                found.add(Bypass(*far, "this process"), allowed=self._is_allowed(far))

        _told_of_connections().append(note)
        try:
            yield
        finally:
            _told_of_connections().remove(note)

    async def look(self, *, afresh: bool = False) -> float:
        """Look once, off the event loop, and return the processor time that it took."""
        async with self._looking:
            if not self._roots and not self._processes:
                return 0.0
            return await asyncio.to_thread(self._look, dict(self._roots), afresh)

    def _look(self, roots: dict[int, Bypasses], afresh: bool) -> float:
        began = time.thread_time()
        try:
            self._read(roots, afresh=afresh)
            for process, connection in list(self._new_strays()):
                # The server may be the pipeline's own, and have started while the others were read.
                if connection.is_local and not afresh:
                    self._read(roots, afresh=True)
                    afresh = True
                if not self._is_internal(connection):
                    bypass = Bypass(*connection.far, process.program)
                    process.found.add(bypass, allowed=self._is_allowed(connection.far))
        except (psutil.Error, OSError):
            for found in roots.values():
                found.denied = True
        return time.thread_time() - began

    def _read(self, roots: dict[int, Bypasses], *, afresh: bool) -> None:
        """Bring the processes up to date. One stays followed when its parent has ended."""
        alive = set(psutil.pids())
        for pid in alive - self._parents.keys():
            with suppress(psutil.Error):
                self._parents[pid] = 0
                self._parents[pid] = psutil.Process(pid).ppid()
        known = {pid: _Process(pid, found) for pid, found in roots.items()} | self._processes
        while children := {
            pid: _Process(pid, known[parent].found, known[parent].listens)
            for pid, parent in self._parents.items()
            if parent in known and pid not in known
        }:
            known |= children
        # An id is used again, so one that has ended must not stay anyone's parent.
        self._parents = {
            pid: parent if parent in alive else 0
            for pid, parent in self._parents.items()
            if pid in alive
        }
        self._processes = {pid: process for pid, process in known.items() if pid in alive}
        for process in self._processes.values():
            process.read(afresh=afresh)
        held = {each for process in self._processes.values() for each in process.connections}
        for process in self._processes.values():
            process.paired = {
                each
                for each in process.connections
                if each in process.paired or _Connection(each.far, each.near) in held
            }

    def _new_strays(self) -> Iterator[tuple[_Process, _Connection]]:
        for process in self._processes.values():
            for connection in process.connections:
                if self._is_expected(connection) or self._is_internal(connection):
                    continue
                if process.found.lacks(
                    Bypass(*connection.far, process.program)
                ) and not self._is_door(connection.far):
                    yield process, connection

    def _is_door(self, far: _End) -> bool:
        """Tell whether the proxy opened this port for a hooked connection."""
        if self._forward is None or far.address != "127.0.0.1":
            return False
        if found := "door" in self._forward.ask("door", *far):
            self._proxy.add(_End("localhost", far.port))
        return found

    def _is_expected(self, connection: _Connection) -> bool:
        far = connection.far
        if connection.is_local and _End("localhost", far.port) in self._proxy:
            return True
        return far in self._proxy or far.port in _DNS_PORTS

    def _is_internal(self, connection: _Connection) -> bool:
        """Tell whether a pipeline accepted the connection, or holds its other end too."""
        near, far = connection
        return any(
            near.port in process.listens
            or (connection.is_local and far.port in process.listens)
            or connection in process.paired
            for process in self._processes.values()
        )

    def _is_allowed(self, far: _End) -> bool:
        names = [far.address, "localhost"] if is_loopback(far.address) else [far.address]
        return any(is_allowed(self._allow_hosts, name, far.port) for name in names)


@asynccontextmanager
async def watching(allow_hosts: Sequence[str]) -> AsyncIterator[ConnectionWatch]:
    """Keep looking while the block lasts, as often as a small share of one core allows."""
    watch = ConnectionWatch(allow_hosts)
    spare_threads_of(asyncio.get_running_loop())

    async def keep_looking() -> None:
        credit = _BURST_SECONDS
        while True:
            credit -= await watch.look()
            pause = min(max(_PAUSE_SECONDS, -credit / _SHARE_OF_A_CORE), _STALE_SECONDS)
            await asyncio.sleep(pause)
            credit = min(credit + pause * _SHARE_OF_A_CORE, _BURST_SECONDS)

    looking = asyncio.create_task(keep_looking())
    try:
        yield watch
        # This waits for the look under way, and finds connections that are kept alive.
        await watch.look(afresh=True)
        if looking.done():
            looking.result()
    finally:
        looking.cancel()
