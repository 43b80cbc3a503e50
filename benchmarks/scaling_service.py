"""The upstream of `scaling_commands.py`: the workload's answers, and a search with known recall."""

import asyncio
import random
import re
import sys

import uvloop
from aiohttp import web
from workload import item, languages

RANK = "/rank"


def page(case: int) -> str:
    return f"https://site.example/pages/{case}/wanted"


def finds(case: int, version: int) -> bool:
    """Version 0 finds the page of three cases in ten, and each other one finds more."""
    chance = 0.3 if version == 0 else 0.5 + version / 100
    return random.Random(f"{case} {version}").random() < chance


def ranking(case: int, version: int) -> list[dict[str, str]]:
    urls = [f"https://site.example/pages/{case}/other-{version}-{rank}" for rank in range(5)]
    if finds(case, version):
        urls[(case + version) % 5] = page(case)
    texts = random.Random(case).sample(languages()[case % 3], 5)
    return [{"url": url, "content": text} for url, text in zip(urls, texts, strict=True)]


async def handle(request: web.BaseRequest) -> web.Response:
    if request.path == RANK:
        asked = await request.json()
        case, version = int(asked["query"].split()[-1]), sum(asked["settings"])
        return web.json_response({"results": ranking(case, version)})
    number = int(re.findall(rb'(\d+)"', await request.read())[-1])
    return web.Response(body=item(number).answer, content_type="application/json")


async def main(port: int) -> None:
    languages()
    server = web.Server(handle, access_log=None)
    await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
