"""Asks ragsnap about each of this process's look-ups and TCP connections, and does as told.

It runs in Python 3.7 and later. `ragsnap.proxy.intercept.hooked` describes the conversation.
"""

from __future__ import annotations

import _socket
import errno
import itertools
import json
import os
import select
import socket
import sys
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

_ASKING_SECONDS = 60
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_HTTP_CLIENTS = ("aiohappyeyeballs", "aiohttp", "http")
_ABSENT = object()

_hooks: list[StartupHook] = []  # If sessions are nested, the innermost decides.
_patches: list[tuple[Any, str, Any]] = []
_thread = threading.local()
_peers: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
_decided: set[int] = set()  # the ids of sockets that a loop is connecting
# In place of a name that is not looked up. The block is retired, so nobody is there, but it counts
# as public, so a loader that checks addresses accepts it.
_placeholders = itertools.cycle([f"192.88.99.{number}" for number in range(3, 255)])


class _Address(str):
    """An address that knows which name it was given for, since many names may share it."""

    name: str


class StartupHook:
    def __init__(self, url: str, spared: threading.Thread | None = None) -> None:
        parts = urlsplit(url)
        self._port = parts.port
        self._login = unquote(f"{parts.username}:{parts.password}")
        self.spared = spared
        self.names: dict[str, str] = {}  # by address, for a client that has made a copy of it
        self.named: set[tuple[str, int]] = set()  # places that need no second mention
        self.authorities: dict[str, str] = {}  # to trust, by the host that ragsnap stands in for

    def ask(self, about: str, host: str, port: int, address: str = "") -> dict[str, Any]:
        if port == self._port and host in _LOOPBACK:
            return {}
        question = {"about": about, "host": host, "port": port, "address": address}
        question.update(pid=os.getpid(), login=self._login, web=_in_http_client())
        line = _socket.socket()  # which neither this hook nor gevent has touched
        try:
            line.settimeout(_ASKING_SECONDS)
            line.connect(("127.0.0.1", self._port))
            line.sendall(f"HOOK {json.dumps(question)}\r\n\r\n".encode())
            return dict(json.loads(b"".join(iter(lambda: line.recv(1 << 16), b""))))
        except (OSError, ValueError):
            return {} if host in _LOOPBACK else {"refused": "the proxy of this run has stopped."}
        finally:
            line.close()


def _in_http_client() -> bool:
    """Given a TLS context of the user's, these clients do not say that they will speak HTTP."""
    frame: Any = sys._getframe()
    for _ in range(10):
        if frame is None:
            break
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _HTTP_CLIENTS:
            return True
        frame = frame.f_back
    return False


def spare_this_thread() -> None:
    """Leave this thread's connections alone for good, as they are a proxy's own."""
    _thread.is_spared = True


def _current() -> StartupHook | None:
    hooks = _hooks[:]
    if not hooks or getattr(_thread, "is_spared", False):
        return None
    return None if any(each.spared is threading.current_thread() for each in hooks) else hooks[-1]


def _text(host: Any) -> str:
    return host.decode("latin-1") if isinstance(host, (bytes, bytearray)) else str(host)


def _is_numeric(host: str) -> bool:
    return ":" in host or host.replace(".", "").isdigit()


def _getaddrinfo(
    usual: Any, host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
) -> Any:
    hook, name = _current(), _text(host or "")
    if hook is None or not name or _is_numeric(name) or flags & socket.AI_NUMERICHOST:
        return usual(host, port, family, type, proto, flags)
    service = _text(port or 0)
    number = int(service) if service.isdigit() else socket.getservbyname(service)
    answer = hook.ask("name", name, number)
    if "refused" in answer:
        raise socket.gaierror(socket.EAI_FAIL, f"ragsnap: {answer['refused']}")
    places = []
    if answer.get("look_up") != "no":
        try:
            places = usual(host, port, family, type, proto, flags)
        except OSError:
            if answer.get("look_up") != "try":
                raise
    if not places:
        unused = next(_placeholders)
        where = (
            (f"::ffff:{unused}", number, 0, 0) if family == socket.AF_INET6 else (unused, number)
        )
        places = [(family or socket.AF_INET, type or socket.SOCK_STREAM, proto, "", where)]
    found = []
    for *kind, (numeric, *rest) in places:
        address = _Address(numeric)
        address.name = name
        if numeric not in _LOOPBACK:
            hook.names[numeric] = name
        found.append((*kind, (address, *rest)))
    return found


def _gethostbyname(usual: Any, host: str) -> str:
    if _current() is None or not host:
        return str(usual(host))
    return socket.getaddrinfo(host, None, socket.AF_INET)[0][4][0]  # type: ignore[return-value]


class _Dial:
    """One attempt to connect, and the address that it must use."""

    def __init__(self, sock: Any, address: Any) -> None:
        self.address, self._sock = address, sock
        self._hook = hook = _current()
        self._to_mention: tuple[str, int] | None = None
        if hook is None or sock.family not in _INTERNET or sock.type != socket.SOCK_STREAM:
            return
        if not isinstance(address, tuple) or len(address) < 2 or id(sock) in _decided:
            return
        given, port = address[:2]
        host = getattr(given, "name", None) or hook.names.get(_text(given), _text(given))
        answer = hook.ask("connection", host or "localhost", port, _text(given))
        if "refused" in answer:
            raise ConnectionRefusedError(errno.ECONNREFUSED, f"ragsnap: {answer['refused']}")
        if "door" in answer:
            hook.authorities[host.lower().rstrip(".")] = answer["authorities"]
            if _is_numeric(_text(given)):
                with suppress(TypeError):
                    _peers[sock] = address
            self.address = ("127.0.0.1", answer["door"])
            if sock.family == socket.AF_INET6:
                sock.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
                self.address = ("::ffff:127.0.0.1", answer["door"])
        elif answer.get("mention") and (host, port) not in hook.named:
            self._to_mention = host, port

    def finish(self) -> None:
        """Report a connection on this machine if it was made, which is known almost at once."""
        if self._hook is None or self._to_mention is None:
            return
        with suppress(ValueError, OSError):
            select.select([], [self._sock], [self._sock], 0.05)
        with suppress(OSError):
            address = self._sock.getpeername()[0]
            self._hook.named.add(self._to_mention)
            self._hook.ask("connected", *self._to_mention, address)


def _connect(usual: Any, sock: Any, address: Any) -> Any:
    dial = _Dial(sock, address)
    try:
        return usual(sock, dial.address)
    finally:
        dial.finish()


def _connect_ex(usual: Any, sock: Any, address: Any) -> Any:
    try:
        return _connect(usual, sock, address)
    except ConnectionRefusedError:
        return errno.ECONNREFUSED


def _getpeername(usual: Any, sock: Any) -> Any:
    actual = usual(sock)
    return _peers.get(sock, actual)


def _socketpair(usual: Any, *arguments: Any, **options: Any) -> Any:
    """On Windows, a pair is made by connecting over loopback."""
    before, _thread.is_spared = getattr(_thread, "is_spared", False), True
    try:
        return usual(*arguments, **options)
    finally:
        _thread.is_spared = before


def _wrap_tls(usual: Any, context: Any, *arguments: Any, **options: Any) -> Any:
    """Have a client trust ragsnap if it has roots of its own, or read them before a session."""
    hook, host = _current(), options.get("server_hostname")
    if hook is not None and host:
        authorities = hook.authorities.get(_text(host).lower().rstrip("."))
        if authorities:
            context.load_verify_locations(cadata=authorities)
    return usual(context, *arguments, **options)


async def _sock_connect(usual: Any, loop: Any, sock: Any, address: Any) -> None:
    """For the loops that lose the name, or connect without the socket's own method."""
    dial = _Dial(sock, address)
    if isinstance(address, tuple):  # uvloop takes no subclass of str
        address = (str(dial.address[0]), *dial.address[1:])
    _decided.add(id(sock))
    try:
        await usual(loop, sock, address)
    finally:
        _decided.discard(id(sock))
    dial.finish()


async def _loop_getaddrinfo(usual: Any, loop: Any, *arguments: Any, **options: Any) -> Any:
    if _current() is None:
        return await usual(loop, *arguments, **options)
    return await loop.run_in_executor(None, lambda: socket.getaddrinfo(*arguments, **options))


async def _create_connection(
    usual: Any, loop: Any, factory: Any, host: Any = None, port: Any = None, **options: Any
) -> Any:
    """uvloop looks up and connects in C, so it is handed a connected socket."""
    if _current() is None or not host:
        return await usual(loop, factory, host, port, **options)
    if options.get("ssl") and options.get("server_hostname") is None:
        options["server_hostname"] = host
    hints = {name: options.pop(name, 0) for name in ("family", "proto", "flags")}
    local = options.pop("local_addr", None)
    places = [(socket.AF_INET6 if ":" in host else socket.AF_INET, (host, int(port)))]
    if not _is_numeric(host):
        found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM, **hints)
        places = [(each[0], each[4]) for each in found]
    for place in places:
        sock = socket.socket(place[0])
        try:
            sock.setblocking(False)
            if local:
                sock.bind(local)
            await loop.sock_connect(sock, place[1])
            break
        except BaseException as error:
            sock.close()
            if place is places[-1] or not isinstance(error, OSError):
                raise
    return await usual(loop, factory, **{**options, "sock": sock})


async def _resolve(usual: Any, resolver: Any, *arguments: Any, **options: Any) -> Any:
    """With aiodns, aiohttp would ask name servers itself."""
    if _current() is None:
        return await usual(resolver, *arguments, **options)
    return await sys.modules["aiohttp.resolver"].ThreadedResolver().resolve(*arguments, **options)


# By module, then by class. Each wrapper is given the usual function first.
_WRAPPERS: dict[str, dict[str, dict[str, Any]]] = {
    "socket": {
        "": {
            "getaddrinfo": _getaddrinfo,
            "gethostbyname": _gethostbyname,
            "socketpair": _socketpair,
        },
        "socket": {"connect": _connect, "connect_ex": _connect_ex, "getpeername": _getpeername},
    },
    "ssl": {"SSLContext": {"wrap_socket": _wrap_tls, "wrap_bio": _wrap_tls}},
    "asyncio.proactor_events": {"BaseProactorEventLoop": {"sock_connect": _sock_connect}},
    "uvloop": {
        "Loop": {
            "sock_connect": _sock_connect,
            "getaddrinfo": _loop_getaddrinfo,
            "create_connection": _create_connection,
        }
    },
    "aiohttp.resolver": {"AsyncResolver": {"resolve": _resolve}},
}


def _wrapped(wrapper: Callable[..., Any], usual: Any) -> Callable[..., Any]:
    return lambda *arguments, **options: wrapper(usual, *arguments, **options)


def _patch(module: Any) -> None:
    for class_name, wrappers in _WRAPPERS[module.__name__].items():
        owner = getattr(module, class_name) if class_name else module
        for name, wrapper in wrappers.items():
            _patches.append((owner, name, vars(owner).get(name, _ABSENT)))
            setattr(owner, name, _wrapped(wrapper, getattr(owner, name)))


class _Finder:
    """Patches a module when it is imported, since importing them all would slow every start."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _WRAPPERS:
            return None
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec: Any = next(filter(None, specs), None)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            usual = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                usual(module)
                if _hooks and module.__name__ == name:
                    _patch(module)

            spec.loader.exec_module = exec_module
        return spec


def start(url: str, spared: threading.Thread | None = None) -> Callable[[], None]:
    """Hook this process to the forward proxy at `url`, and return the function that undoes it."""
    hook = StartupHook(url, spared)
    _hooks.append(hook)
    if len(_hooks) == 1:
        sys.meta_path.insert(0, _Finder)
        for name in _WRAPPERS.keys() & sys.modules.keys():
            _patch(sys.modules[name])

    def stop() -> None:
        _hooks.remove(hook)
        if _hooks:
            return
        sys.meta_path.remove(_Finder)
        while _patches:
            owner, name, before = _patches.pop()
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

    return stop
