"""The most that this stack can do.

This is a bare aiohttp server on uvloop that parses, hashes and answers from a dict.
It is also the upstream while the proxies record.
"""

import asyncio
import sys
from hashlib import sha256

import orjson
import uvloop
from aiohttp import web
from workload import items


def key(path: str, body: bytes) -> bytes:
    canonical = orjson.dumps(orjson.loads(body), option=orjson.OPT_SORT_KEYS)
    return sha256(path.encode() + canonical).digest()


async def main(port: int) -> None:
    answers = {key(each.path, each.request): each.answer for each in items()}

    async def handle(request: web.BaseRequest) -> web.Response:
        answer = answers[key(request.raw_path, await request.read())]
        return web.Response(body=answer, content_type="application/json")

    server = web.Server(handle, access_log=None)
    await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
