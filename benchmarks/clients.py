"""Clients that cost little and check every body. wrk can do neither CONNECT nor that."""

import asyncio
import re
import ssl
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import uvloop
from harness import HEADERS
from workload import Item

_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
_HEADERS = "".join(f"{name}: {value}\r\n" for name, value in HEADERS.items())
# Each proxy signs with an authority of its own, and all of them are on loopback.
_TRUSTING = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_TRUSTING.check_hostname, _TRUSTING.verify_mode = False, ssl.CERT_NONE


@dataclass(frozen=True)
class Way:
    """How a client reaches its service through a proxy."""

    port: int
    prefix: str = ""
    site: str | None = None  # a host and port, reached by TLS
    is_direct: bool = False  # whether the port is the site's own

    def message(self, item: Item) -> bytes:
        if self.site:
            return f"GET {item.path} HTTP/1.1\r\nHost: {self.site}\r\n\r\n".encode()
        start = f"POST {self.prefix}{item.path} HTTP/1.1\r\nHost: 127.0.0.1:{self.port}\r\n"
        head = f"{start}{_HEADERS}Content-Length: {len(item.request)}\r\n\r\n"
        return head.encode() + item.request

    async def connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port, limit=1 << 20)
        if self.site and not self.is_direct:
            writer.write(f"CONNECT {self.site} HTTP/1.1\r\nHost: {self.site}\r\n\r\n".encode())
            await reader.readuntil(b"\r\n\r\n")
        if self.site:
            await writer.start_tls(_TRUSTING, server_hostname=self.site.partition(":")[0])
        return reader, writer


async def _seconds(way: Way, clients: Sequence[Sequence[Item]], match: str | None) -> float:
    connections = [await way.connect() for _ in clients]
    messages = [[way.message(item) for item in items] for items in clients]
    mark = f"\r\nX-Ragsnap-Match: {match}\r\n".encode() if match else b""

    async def converse(number: int) -> None:
        reader, writer = connections[number]
        for item, message in zip(clients[number], messages[number], strict=True):
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            length = _LENGTH.search(head)
            body = await reader.readexactly(int(length[1])) if length else None
            if body != item.answer or mark not in head:
                sys.exit(f"A wrong answer to {item.path}: {head + (body or b'')[:600]!r}")
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*map(converse, range(len(clients))))
    return time.perf_counter() - began


def seconds_for(way: Way, clients: Sequence[Sequence[Item]], match: str | None = None) -> float:
    """Time clients that each send their items in order, on a connection that is already open."""
    return uvloop.run(_seconds(way, clients, match))
