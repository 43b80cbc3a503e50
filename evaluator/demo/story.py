"""Record a search service, let it drift, and show that replay does not."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp

from ...proxy.config import Config, Mode, Upstream, completed
from ...proxy.runs import DEFAULT, Plan
from ...proxy.server import Proxy
from .web import Engine, corpus, serving


async def tell(say: Callable[[str], None]) -> None:
    data, engine = corpus(), Engine()
    queries = [f"{town} {topic['title']}" for town in data["towns"] for topic in data["topics"].values()]
    with TemporaryDirectory() as folder:
        snapshot = Path(folder) / "demo.ragsnap"
        async with serving(engine) as url, aiohttp.ClientSession() as client:
            config = Config(listen="127.0.0.1:0", upstreams={"search": completed("srezai", Upstream(url=url))})
            async with Proxy(config, Plan("live", None)) as proxy:

                async def rankings(mode: Mode) -> list[list[str]]:
                    await proxy.runs.start(DEFAULT, Plan(mode, snapshot))
                    found = []
                    for query in queries:
                        async with client.post(f"{proxy.url}/search/api/v1/search", json={"query": query}) as reply:
                            found.append([result["url"] for result in (await reply.json())["results"]])
                    return found

                recorded = await rankings("record")
                say(f"Recorded {len(queries)} searches of an invented web. A month passes there.")
                engine.crawl(month_later=True)
                modes: tuple[Mode, ...] = ("live", "replay")
                for mode in modes:
                    before = engine.calls
                    changed = sum(then != now for then, now in zip(recorded, await rankings(mode), strict=True))
                    say(f"{mode}: {changed} rankings changed, {engine.calls - before} calls upstream")
