"""`kill -9` while many clients record plain requests, batches, pages and MCP tool calls."""

import asyncio
import itertools
import os
import random
import shlex
import ssl
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from ragsnap.proxy.config import load_config
from ragsnap.proxy.runs import first_plan
from ragsnap.proxy.server import Options, Proxy
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verify
from ragsnap.traffic.protocols import jsonrpc, mcp, sse
from support.batches import Batching
from support.command import serve
from support.scripts import configure

FILE = Path("snapshots/s.ragsnap")
KINDS = ("plain", "embeddings", "extract", "page", "tool")


def unrepeatable():
    return os.urandom(random.choice([50, 3000])).hex()


def any_page(_):
    return web.Response(text=unrepeatable())


def tool_server(seen):
    """Answers every other call as a stream."""
    asked = seen.json
    if "id" not in asked:
        return web.Response(status=202)
    if asked["method"] == "initialize":
        return {"jsonrpc": "2.0", "id": asked["id"], "result": {"protocolVersion": "2025-11-25"}}
    content = [{"type": "text", "text": unrepeatable()}]
    response = jsonrpc.written(id=asked["id"], result={"content": content})
    if asked["params"]["arguments"]["number"] % 2:
        return web.Response(body=mcp.as_events([response]), content_type=sse.MEDIA_TYPE)
    return web.Response(text=response, content_type="application/json")


def settings_of(served):
    line = next(line for line in served.process.stdout if line.startswith("export "))
    return dict(pair.split("=", 1) for pair in shlex.split(line)[1:])


class Clients:
    """32 at a time. Each number stands for one request, and the kinds take turns."""

    def __init__(self, url, settings, site):
        trust = ssl.create_default_context(cafile=settings["SSL_CERT_FILE"])
        self._intercepted = {"proxy": settings["HTTPS_PROXY"], "ssl": trust}
        self._url, self._site = url, site.url

    def _request(self, session, number):
        # One item is this batch's own. It shares the others with the batches before it.
        items = [f"https://example.org/{number - back * len(KINDS)}" for back in (2, 0, 7, 1)]
        match KINDS[number % len(KINDS)]:
            case "plain":
                return session.get(f"{self._url}/api/{number}")
            case "embeddings":
                batch = {"model": "m", "input": items}
                return session.post(f"{self._url}/openai/embeddings", json=batch)
            case "extract":
                return session.post(f"{self._url}/tavily/extract", json={"urls": items})
            case "page":
                return session.get(f"{self._site}/{number}", **self._intercepted)
            case "tool":
                params = {"name": "search", "arguments": {"number": number}}
                call = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
                return session.post(f"{self._url}/mcp", json=call)

    async def ask(self, numbers, received):
        """Go on until the numbers or the proxy end. `received` gets each whole answer."""

        async def client(session):
            with suppress(aiohttp.ClientError):
                for number in numbers:
                    async with self._request(session, number) as reply:
                        body = await reply.read()
                        received[number] = reply.status, reply.headers["X-Ragsnap"], body

        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(client(session) for _ in range(32)))


@pytest.mark.parametrize("kills", [2, pytest.param(200, marks=pytest.mark.stress)])
async def test_every_answer_that_was_received_whole_survives_kill_9(standin, tls, kills):
    api, site = standin(any_page), standin(any_page, tls=tls)
    batching, tools = standin(Batching()), standin(tool_server)
    upstreams = {"api": api.url, "openai": batching.url, "tavily": batching.url, "mcp": tools.url}
    configure(upstreams, sites=["127.0.0.1"])
    chance, numbers, recorded = random.Random(kills), itertools.count(), {}

    async def kill(process, received):
        async with asyncio.timeout(60):
            while len({number % len(KINDS) for number in received}) < len(KINDS):
                await asyncio.sleep(0.001)
        await asyncio.sleep(chance.uniform(0, 0.1))
        process.kill()

    for number in range(kills):
        if number % 10 == 0:  # so that checking after each kill stays quick
            FILE.unlink(missing_ok=True)
            recorded.clear()
        received, replayed = {}, {}
        with serve("--mode", "record", "--snapshot", "s", "-q") as served:
            load = Clients(served.url, settings_of(served), site).ask(numbers, received)
            await asyncio.gather(load, kill(served.process, received))
            served.process.wait()
        for asked, (status, outcome, body) in received.items():
            # A batch is a hit if later ones, which overtook it, have fetched all of its items.
            assert status == 200 and outcome in ("recorded", "hit"), body
            recorded[asked] = 200, "hit", body

        with Snapshot(FILE) as snapshot:
            verify(snapshot)
        config = load_config(None, mode="replay", snapshot="s")
        async with Proxy.private(config, first_plan(config, ()), Options(intercept=True)) as proxy:
            settings = proxy.addresses().interception(proxy.run.name)
            await Clients(proxy.url, settings, site).ask(iter(recorded), replayed)
        assert replayed == recorded
        for service in (api, site, batching, tools):
            service.seen.clear()
