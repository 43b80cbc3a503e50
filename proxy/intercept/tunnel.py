"""The connections of the forward proxy: reading CONNECT, and passing bytes through untouched."""

import asyncio
import re
from base64 import b64encode
from collections.abc import Callable
from typing import cast
from urllib.parse import unquote, urlsplit

from ...traffic import limits


class Opening(asyncio.Protocol):
    """Holds a connection until the head of a message is in, then pauses it and hands it on."""

    def __init__(self, arrived: Callable[[asyncio.Transport, bytes], None]) -> None:
        self._arrived = arrived
        self._received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if b"\r\n\r\n" in self._received:
            self._transport.pause_reading()
            self._arrived(self._transport, self._received)
        elif len(self._received) > 4 * limits.LINE_BYTES:
            self._transport.abort()


def hand_over(transport: asyncio.Transport, protocol: asyncio.Protocol, received: bytes) -> None:
    """Give a paused connection, and what was read from it, to another protocol."""
    if not transport.is_closing():
        transport.set_protocol(protocol)
        protocol.connection_made(transport)
        transport.resume_reading()
        if received:
            protocol.data_received(received)


class _Pipe(asyncio.Protocol):
    def __init__(self, other: asyncio.Transport, ended: asyncio.Event) -> None:
        self._other, self._ended = other, ended

    def data_received(self, data: bytes) -> None:
        if not self._other.is_closing():
            self._other.write(data)

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended.set()


async def dial(host: str, port: int, outgoing_proxy: str | None) -> tuple[asyncio.Transport, bytes]:
    """A paused connection to the host, and what it has sent so far."""
    loop = asyncio.get_running_loop()
    if outgoing_proxy is None:
        transport, _ = await loop.create_connection(_Paused, host, port)
        return transport, b""
    via = urlsplit(outgoing_proxy)
    replied: asyncio.Future[bytes] = loop.create_future()
    transport, _ = await loop.create_connection(
        lambda: Opening(lambda _, head: replied.set_result(head)),
        via.hostname or "",
        via.port or 80,
    )
    try:
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        login = b64encode(unquote(f"{via.username}:{via.password or ''}").encode()).decode()
        more = f"Proxy-Authorization: Basic {login}\r\n" if via.username else ""
        transport.write(f"CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{more}\r\n".encode())
        head, _, rest = (await replied).partition(b"\r\n\r\n")
        if not re.match(rb"HTTP/\S+ +2\d\d\b", head):
            raise ConnectionRefusedError
    except BaseException:
        transport.close()
        raise
    return transport, rest


class _Paused(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        cast(asyncio.Transport, transport).pause_reading()


async def splice(
    client: asyncio.Transport, from_client: bytes, server: asyncio.Transport, from_server: bytes
) -> None:
    """Returns when either side has closed."""
    ended = asyncio.Event()
    try:
        if not client.is_closing() and not server.is_closing():
            hand_over(client, _Pipe(server, ended), from_client)
            hand_over(server, _Pipe(client, ended), from_server)
            await ended.wait()
    finally:
        client.close()
        server.close()
