import json

from aiohttp import web as server

from support.command import ragsnap
from support.pipelines import write


def test_drift_repeats_only_read_only_tools_and_compares_their_results(standin, start):
    texts = {"find": "alt", "look": "gleich", "send": "sent"}
    called = []

    def answer(seen):
        if seen.method != "POST" or "id" not in seen.json:
            return server.Response(status=202)
        reply = {"jsonrpc": "2.0", "id": seen.json["id"]}
        if seen.json["method"] == "initialize":
            return reply | {"result": {"protocolVersion": "2025-06-18", "capabilities": {}}}
        called.append(tool := seen.json["params"]["name"])
        events = [
            {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": len(called)}},
            reply | {"result": {"content": [{"type": "text", "text": texts[tool]}]}},
        ]
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return server.Response(text=stream, content_type="text/event-stream")

    upstream = {"url": standin(answer).url, "preset": "mcp"}
    rig = start({"tools": upstream})
    for number, name in enumerate(texts):
        call = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": name}}
        rig.http.post(f"{rig.proxy.url}/tools", json=call).raise_for_status()

    upstream["tools"] = [{"name": ["find", "look"], "read_only": True}]
    write("ragsnap.yaml", json.dumps({"upstreams": {"tools": upstream}}))
    texts["find"] = "neu"
    called.clear()
    out = ragsnap("drift", "s").out
    assert sorted(called) == ["find", "look"]
    assert "1 of 2 requests changed" in out and "neu" in out
    assert "(tool send): not declared read-only" in out
