"""JSON-RPC 2.0 messages, as MCP uses them."""

import orjson


def called_tool(body: bytes) -> str | None:
    """Return the name of the tool that a request calls."""
    try:
        message = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    match message:
        case {"method": "tools/call", "params": {"name": str(name)}}:
            return name
    return None
