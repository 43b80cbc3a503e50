"""What agents send: growing conversations, embedding batches, vector queries and page fetches.

Run as a program, this is the upstream that answers them, over HTTP and over TLS.
"""

import asyncio
import html
import json
import random
import sys
from base64 import b64encode
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import orjson
import uvloop
from aiohttp import web
from workload import Item, languages

from ragsnap.proxy.intercept.authority import Authority

AGENTS, TURNS = 16, 40
TURN_BYTES, PAGE_BYTES = 5_000, 60_000
DIMENSIONS, BATCH = 1536, 16
CHAT, EMBED, QUERY = "/v1/chat/completions", "/v1/embeddings", "/collections/docs/points/search"


def sent(value: object) -> bytes:
    """As the OpenAI SDK writes a body."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def prose(seed: str, language: int, size: int) -> str:
    paragraphs = random.Random(seed).sample(languages()[language % 3], 120)
    return "\n\n".join(paragraphs).encode()[:size].decode(errors="ignore")


def vector(seed: list[int], size: int = DIMENSIONS) -> "np.typing.NDArray[np.float32]":
    return np.random.default_rng(seed).normal(0, 0.025, size).astype(np.float32)


def conversation(agent: int, today: str = "2026-09-21") -> Iterator[Item]:
    messages: list[object] = [
        {"role": "system", "content": f"You are a research assistant. Today is {today}."},
        {"role": "user", "content": prose(f"question {agent}", agent, 200)},
    ]
    for turn in range(TURNS):
        url = f"https://site{agent}.example/pages/{turn}"
        function = {"name": "read", "arguments": json.dumps({"url": url})}
        call = {"id": f"call_{turn}", "type": "function", "function": function}
        reply = {"role": "assistant", "content": None, "tool_calls": [call]}
        answer = {"choices": [{"index": 0, "message": reply, "finish_reason": "tool_calls"}]}
        yield Item(CHAT, sent({"model": "m", "messages": messages}), sent(answer))
        page = f"{url}\n{prose(url, agent, TURN_BYTES - 300)}"
        messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": page}]


def batches(agent: int) -> Iterator[Item]:
    for turn in range(0, TURNS, 4):
        seeds = [[agent, turn, number] for number in range(BATCH)]
        texts = [f"{seed} {prose(str(seed), agent, 1_000)}" for seed in seeds]
        data = [
            {"index": number, "embedding": b64encode(vector(seed).tobytes()).decode()}
            for number, seed in enumerate(seeds)
        ]
        request = {"model": "e", "input": texts, "encoding_format": "base64"}
        answer = {"data": data, "usage": {"prompt_tokens": 4_000, "total_tokens": 4_000}}
        yield Item(EMBED, sent(request), orjson.dumps(answer))


def queries(agent: int) -> Iterator[Item]:
    for turn in range(TURNS):
        request = {"vector": vector([agent, turn]).tolist(), "limit": 5}
        found = [{"id": n, "text": prose(f"{agent} {turn} {n}", agent, 500)} for n in range(5)]
        yield Item(QUERY, sent(request), sent({"result": found}))


def pages(agent: int) -> Iterator[Item]:
    for turn in range(TURNS):
        path = f"/pages/{agent}/{turn}"
        text = html.escape(prose(path, agent, PAGE_BYTES)).replace("\n\n", "</p>\n<p>")
        yield Item(path, b"", f"<!doctype html><meta charset=utf-8><p>{text}</p>".encode())


@cache
def traffic() -> dict[str, list[list[Item]]]:
    """For each kind of request, what each agent sends, in order."""
    kinds = {"chat": conversation, "batch": batches, "vector": queries, "page": pages}
    return {kind: [list(make(n)) for n in range(AGENTS)] for kind, make in kinds.items()}


async def serve(port: int, tls_port: int) -> None:
    items = (item for agents in traffic().values() for agent in agents for item in agent)
    answers = {(item.path, item.request): item.answer for item in items}

    async def handle(request: web.BaseRequest) -> web.Response:
        answer = answers[request.path, await request.content.read()]
        return web.Response(
            body=answer, content_type="text/html" if request.secure else "application/json"
        )

    authority = Authority({"localhost"}, Path())
    Path("site-root.pem").write_bytes(authority.root)
    server, loop = web.Server(handle, access_log=None), asyncio.get_running_loop()
    await loop.create_server(server, "127.0.0.1", tls_port, ssl=authority.context("localhost"))
    await loop.create_server(server, "127.0.0.1", port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), int(sys.argv[2])))
