"""A client on the real SDK, 1.x or 2.x. It searches for each argument, and prints what it got."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(url):
    if hasattr(mcp, "Client"):
        async with mcp.Client(url) as client:
            yield client
        return
    async with streamable_http_client(url) as streams, mcp.ClientSession(*streams[:2]) as session:
        await session.initialize()
        yield session


async def search(client, query):
    progress = []

    async def note(done, total, message):
        progress.append(done)

    try:
        result = await client.call_tool("search", {"query": query}, progress_callback=note)
    except Exception as error:
        return {"error": str(error)}
    return {"text": result.content[0].text, "progress": progress}


async def main():
    async with asyncio.timeout(120), connected(os.environ["RAGSNAP_LIBRARY_URL"]) as client:
        print(json.dumps({query: await search(client, query) for query in sys.argv[1:]}))


asyncio.run(main())
