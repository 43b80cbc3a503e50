"""A door is a loopback port for one connection, so that a hook need only change the address."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

_HTTP_METHODS = (b"GET", b"HEAD", b"POST", b"PUT", b"PATCH", b"DELETE", b"OPTIONS")
_TLS_HANDSHAKE = b"\x16\x03"
_PEEK_SECONDS = 0.005
_SILENCE_SECONDS = 0.3  # after which the client may be waiting for the server's greeting
_WAITING_SECONDS = 60


def open_door() -> socket.socket:
    door = socket.create_server(("127.0.0.1", 0))
    door.setblocking(False)
    return door


async def visitor(door: socket.socket) -> socket.socket:
    with door:
        async with asyncio.timeout(_WAITING_SECONDS):
            client, _ = await asyncio.get_running_loop().sock_accept(door)
    client.setblocking(False)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client


def scheme_of(opening: bytes, *, web: bool = False) -> str | None:
    """Tell HTTP and HTTPS from other protocols, which use TLS too but do not offer HTTP/1.1."""
    if opening.startswith(_TLS_HANDSHAKE):
        return "https" if web or b"\x08http/1.1" in opening else None
    return "http" if opening.partition(b" /")[0] in _HTTP_METHODS else None


def _peek(sock: socket.socket) -> bytes | None:
    with suppress(BlockingIOError):
        return sock.recv(1 << 14, socket.MSG_PEEK)
    return None


async def speaks(client: socket.socket) -> bool:
    """Wait for a client's first bytes, which stay unread. One that only knocks is no failure."""
    pause = _PEEK_SECONDS / 5
    while (opening := _peek(client)) is None:
        await asyncio.sleep(pause := min(pause * 1.5, _SILENCE_SECONDS))
    return bool(opening)


async def _dial(host: str, port: int) -> socket.socket:
    server = await asyncio.to_thread(socket.create_connection, (host, port), _WAITING_SECONDS)
    server.setblocking(False)
    return server


async def web_scheme(
    client: socket.socket,
    host: str,
    port: int,
    passing: Callable[[], Awaitable[None]],
    *,
    web: bool,
) -> str | None:
    """Return the scheme that a client speaks. Pass any other protocol through, to its end."""
    clock = asyncio.get_running_loop().time
    patience, server = clock() + _SILENCE_SECONDS, None
    try:
        while (opening := _peek(client)) is None:
            if server is None and not web and clock() > patience:
                server = await _dial(host, port)
            if server is not None and _peek(server) is not None:
                break
            await asyncio.sleep(_PEEK_SECONDS)
        if opening == b"":
            return None
        if opening and (scheme := scheme_of(opening, web=web)):
            return scheme
        server = server or await _dial(host, port)
        await passing()
        await asyncio.gather(_copy(client, server), _copy(server, client))
        return None
    finally:
        if server is not None:
            server.close()


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    with suppress(OSError):
        while piece := await loop.sock_recv(source, 1 << 16):
            await loop.sock_sendall(sink, piece)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
