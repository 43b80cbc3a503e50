"""Upstreams and clients that misbehave. Memory stays bounded, others are served, nothing leaks."""

import asyncio
import re
import socket
import struct
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

import aiohttp
import httpx
import pytest
from aiohttp import web

from ragsnap.proxy.process import allow_many_connections
from support.command import ragsnap, serve
from support.pipelines import write
from support.rig import eventually, outcome
from support.standin import scripted

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"


def megabytes(served, kind="VmHWM"):
    return (
        int(
            re.search(
                rf"{kind}:\s*(\d+)", Path(f"/proc/{served.process.pid}/status").read_text("utf-8")
            )[1]
        )
        / 1000
    )


def handles(served):
    return len(list(Path(f"/proc/{served.process.pid}/fd").iterdir()))


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def trickle(connection):
    connection.sendall(OK + b"Content-Length: 9999\r\n\r\n")
    for _ in range(100):
        connection.sendall(b"x")
        time.sleep(0.05)


def huge(connection):
    connection.sendall(OK + b"\r\n")
    for _ in range(200):
        connection.sendall(bytes(1_000_000))


def endless_bomb(connection):
    packer = zlib.compressobj(1, wbits=31)
    connection.sendall(OK + b"Content-Encoding: gzip\r\n\r\n")
    while True:
        connection.sendall(packer.compress(bytes(1 << 22)) + packer.flush(zlib.Z_SYNC_FLUSH))


FAULTS = {
    "hangs": lambda connection: connection.recv(1),
    "resets": reset,
    "trickles": trickle,
    "short": OK + b"Content-Length: 99\r\n\r\nless",
    "long": OK + b"Content-Length: 2\r\n\r\nmore than it said",
    "babbles": b"\x00\x01 no HTTP\r\n\r\n",
}
FLOODS = {
    "announces": OK + b"Content-Length: 200000000\r\n\r\n",
    "huge": huge,
    "bomb": endless_bomb,
}


def fails(get, url):
    with suppress(httpx.TransportError):
        return get(url).status_code in (502, 504)
    return True


def test_broken_upstreams_are_never_recorded_and_leave_no_task_behind(start, stack, loop, upstream):
    async def tasks():
        return len(asyncio.all_tasks())

    broken = {
        name: {"url": stack.enter_context(scripted(script)), "timeout": "200ms"}
        for name, script in FAULTS.items()
    }
    rig = start({"good": upstream.url, **broken})
    before = loop.run(tasks())
    for name in FAULTS:
        assert fails(rig.get, f"/{name}/x"), name
    for _ in range(20):
        with rig.connect() as vanishing:
            vanishing.sendall(
                b"POST /good/x HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nhalf"
            )
            reset(vanishing)
    assert rig.status()["answers"] == 0 and not upstream.seen
    rig.http.close()
    eventually(lambda: loop.run(tasks()) <= before and rig.proxy.run.in_flight == 0)


def test_floods_and_slow_readers_leave_memory_bounded(stack, upstream):
    upstream.answer = lambda seen: (
        web.Response(body=bytes(20_000_000)) if seen.path == "/big" else {}
    )
    flags = [
        f"--upstream={name}={stack.enter_context(scripted(script))}"
        for name, script in FLOODS.items()
    ]
    with (
        serve(
            *flags, f"--upstream=good={upstream.url}", "--mode=record", "-q", fresh=True
        ) as served,
        ExitStack() as readers,
    ):
        for name in FLOODS:
            assert "limit of 64 MiB" in httpx.get(f"{served.url}/{name}/x", timeout=60).text
        for _ in range(2):
            assert len(httpx.get(f"{served.url}/good/big", timeout=60).content) == 20_000_000
        for _ in range(50):
            reader = readers.enter_context(socket.create_connection(("127.0.0.1", served.port)))
            reader.sendall(b"GET /good/big HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert reader.recv(12) == b"HTTP/1.1 200"
        assert outcome(httpx.get(f"{served.url}/good/small")) == "recorded"
        assert megabytes(served) < 300


@pytest.mark.slow
def test_a_thousand_connections_at_once_are_all_served(upstream):
    allow_many_connections()

    async def all_have_come(seen):
        while len(upstream.seen) < 1000:
            await asyncio.sleep(0.2)
        return {"for": seen.path}

    async def ask(url):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            replies = await asyncio.gather(
                *(session.get(f"{url}/api/{number}") for number in range(1000))
            )
            return [await reply.json() for reply in replies]

    upstream.answer = all_have_come
    with serve("--upstream", f"api={upstream.url}", "--mode", "record", "-q") as served:
        assert asyncio.run(ask(served.url)) == [{"for": f"/{number}"} for number in range(1000)]


@pytest.mark.stress
def test_nothing_leaks_over_a_million_requests(stack, upstream):
    """Mostly hits, with misses, refused connections and new client connections among them."""
    write(
        "mix.lua",
        """
        local n = 0
        function request()
          n = n + 1
          local path = n % 499 == 0 and "/api/miss" .. n
            or n % 997 == 0 and "/resets/x" or "/api/" .. n % 100
          return wrk.format("GET", path, {Connection = n % 53 == 0 and "close" or nil})
        end
        """,
    )
    upstreams = (
        f"--upstream=api={upstream.url}",
        f"--upstream=resets={stack.enter_context(scripted(reset))}",
    )
    with serve(*upstreams, "--mode=record", "-q", fresh=True) as served:
        with httpx.Client(base_url=served.url) as client:
            for number in range(100):
                client.get(f"/api/{number}")
        ragsnap("mode", "replay", "--only", "api")
        marks = []
        for _ in range(100):
            subprocess.run(
                ["wrk", "-t1", "-c32", "-d10s", "-s", "mix.lua", served.url],
                check=True,
                capture_output=True,
            )
            time.sleep(0.5)
            marks.append((handles(served), megabytes(served, "VmRSS")))
            if (
                len(marks) > 2
                and sum(ragsnap("status", "--json").json["counts"].values()) > 1_000_000
            ):
                break
        else:
            pytest.fail("the million was not reached")
        assert marks[-1][0] <= marks[0][0] and marks[-1][1] < marks[0][1] + 40, marks
