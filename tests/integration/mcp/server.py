"""A server on the real SDK, 1.x or 2.x: `server.py stdio`, or `server.py sse|json PORT`.

It notes each start and each search in server.log, and no two of its answers are equal.
"""

import sys
import uuid
from pathlib import Path

try:
    from mcp.server.mcpserver import Context
    from mcp.server.mcpserver import MCPServer as Server
except ImportError:
    from mcp.server.fastmcp import Context
    from mcp.server.fastmcp import FastMCP as Server

server = Server("library")


def note(line):
    with Path("server.log").open("a", encoding="utf-8") as log:
        print(line, file=log)


@server.tool()
async def search(query: str, context: Context) -> str:
    note(query)
    await context.report_progress(1, 2)
    return f"{query} {uuid.uuid4()}"


note("start")
if sys.argv[1] == "stdio":
    server.run()
else:
    options = {"port": int(sys.argv[2]), "json_response": sys.argv[1] == "json"}
    if Server.__name__ == "FastMCP":
        for name, value in options.items():
            setattr(server.settings, name, value)
        options = {}
    server.run("streamable-http", **options)
