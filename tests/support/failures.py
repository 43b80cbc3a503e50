"""Answers that are failures, and ones that only look like it, each with the call that gets it."""

import base64
import json
from typing import NamedTuple

from aiohttp import web

from ragsnap.traffic.protocols import eventstream

# It swallows every error, as real pipelines do. A case's prompt names the file of its request.
PIPELINE = """
    import base64, json, os, urllib.request

    def retrieve(prompt):
        name, method, target, kind, body = json.load(open(f"calls/{prompt}.json"))
        url = os.environ[f"RAGSNAP_{name.upper()}_URL"] + target
        headers = {"Content-Type": kind} if kind else {}
        data = base64.b64decode(body) or None
        request = urllib.request.Request(url, data, headers, method=method)
        try:
            urllib.request.urlopen(request).read()
        except OSError:
            pass
        return ["a.md"]
"""


class Reply(NamedTuple):
    body: object
    status: int = 200
    kind: str = "application/json"
    headers: tuple = ()

    def sent(self):
        body = self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()
        headers = dict(self.headers) | ({"Content-Type": self.kind} if self.kind else {})
        return web.Response(status=self.status, body=body, headers=headers)


def sse(*events):
    lines = (each if isinstance(each, str) else json.dumps(each) for each in events)
    return Reply("".join(f"data: {line}\n\n" for line in lines).encode(), kind="text/event-stream")


def frames(*events):
    def frame(name, payload):
        kind = "exception" if name.endswith("Exception") else "event"
        if name == "chunk":
            payload = {"bytes": base64.b64encode(json.dumps(payload).encode()).decode()}
        headers = {":message-type": kind, f":{kind}-type": name}
        return eventstream.framed(headers, json.dumps(payload).encode())

    return Reply(b"".join(frame(*each) for each in events), kind=eventstream.MEDIA_TYPE)


def choice(reason, part="message"):
    return {"choices": [{part: {"content": "Да"}, "finish_reason": reason}]}


def candidate(reason=None):
    return {"candidates": [{"content": {"parts": [{"text": "Ja"}]}, "finishReason": reason}]}


def hosted(*contents, tool="web_search"):
    blocks = [{"type": f"{tool}_tool_result", "content": each} for each in contents]
    return {"type": "message", "content": blocks, "stop_reason": "end_turn"}


def tool_error(code, tool="web_search"):
    return {"type": f"{tool}_tool_result_error", "error_code": code}


def tool_says(text, **more):
    result = {"content": [{"type": "text", "text": text}], **more}
    return Reply({"jsonrpc": "2.0", "id": 1, "result": result})


def response(*output, status="completed"):
    return Reply({"object": "response", "status": status, "error": None, "output": output})


HTML = Reply(b"<html>Sign in</html>", kind="text/html")
WAF = Reply(b"<html></html>", 202, "text/html", (("x-amzn-waf-action", "challenge"),))
DELTA = "contentBlockDelta", {"delta": {"text": "Ja"}}
STOP = "messageStop", {"stopReason": "end_turn"}
HITS = [{"url": "https://a.example/"}]
NO_MODEL = [Reply({"message": "no such model"}, status) for status in (400, 404)]
NO_TOOL = [
    tool_says("Rate limit exceeded", isError=True),
    tool_says("API key not found", isError=True),
    tool_says("?", isError=True),
    tool_says("Failed", isError=False, structuredContent={"error": "Invalid API key"}),
    tool_says(json.dumps({"error": "Invalid API key"}, indent=2), isError=False),
    Reply({"jsonrpc": "2.0", "id": 1, "error": {"code": -32000, "message": "Slow down"}}),
]
OWN_FAULT = [Reply({"message": "Internal error"}, 500), Reply({"detail": "bad"}, 400), WAF]


class Example(NamedTuple):
    preset: str
    target: str  # or the name of an MCP tool
    answers: list  # the first is a plain success
    failures: list
    method: str = "POST"


# fmt: off
EXAMPLES = [
    Example("openai", "/chat/completions",
        [*(Reply(choice(each)) for each in ("stop", "length", "content_filter", None)),
         sse({"choices": []}, choice("stop", "delta"), {"choices": [], "usage": {}}, "[DONE]")],
        [Reply({"choices": []}), Reply({}), Reply(b""), HTML, WAF, *NO_MODEL,
         *(Reply(choice(each)) for each in ("error", "insufficient_system_resource", "novel")),
         sse(choice(None, "delta"), choice("error", "delta"), "[DONE]"), sse("[DONE]"),
         sse(choice(None, "delta"))]),
    Example("openai", "/responses",
        [response({"type": "message"}), response(status="incomplete"), response(status="queued"),
         response({"type": "mcp_call", "error": "bad"}, {"type": "mcp_call", "error": None})],
        [response(status="failed"), response({"type": "web_search_call", "status": "failed"}),
         response({"type": "mcp_call", "error": {"code": 500}})]),
    Example("openai", "/embeddings",
        [Reply({"data": [{"index": 0, "embedding": [1.0]}]})],
        [Reply({"data": []}), Reply({"data": [{"index": 0, "embedding": []}]})]),
    Example("anthropic", "/v1/messages",
        [Reply(hosted(HITS)), Reply(hosted([])), Reply({"content": [], "stop_reason": "refusal"}),
         Reply(hosted(HITS, tool_error("max_uses_exceeded"))),
         Reply(hosted(tool_error("url_not_accessible", "web_fetch"), tool="web_fetch"))],
        [*NO_MODEL, Reply(hosted(HITS, tool_error("unavailable"))),
         Reply(hosted(tool_error("max_uses_exceeded"))),
         Reply(hosted(tool_error("too_many_requests", "web_fetch"), tool="web_fetch")),
         sse({"content_block": {"content": tool_error("unavailable")}}, {"type": "message_stop"})]),
    Example("gemini", "/v1/models/m:generateContent",
        [Reply(candidate("STOP")), Reply({"candidates": [{"finishReason": "SAFETY"}]}),
         Reply({"promptFeedback": {"blockReason": "SAFETY"}})],
        [*NO_MODEL, Reply({"candidates": []}), Reply(candidate("MALFORMED_FUNCTION_CALL"))]),
    Example("gemini", "/v1/models/m:streamGenerateContent",
        [sse(candidate(), candidate("STOP")), Reply([candidate(), candidate("STOP")])],
        [sse(candidate(), {"error": {"code": 503}}), sse(candidate()),
         Reply([candidate(), {"error": {"code": 503}}])]),
    Example("bedrock", "/model/m/converse-stream",
        [frames(DELTA, STOP)],
        [*NO_MODEL, frames(DELTA), frames(DELTA, ("throttlingException", {"message": "Wait"})),
         frames(DELTA, STOP, ("internalServerException", {}))]),
    Example("bedrock", "/model/m/invoke-with-response-stream",
        [frames(("chunk", {"type": "message_stop"}))], [frames(("chunk", {"type": "ping"}))]),
    Example("cohere", "/v2/chat",
        [Reply({"message": {"role": "assistant"}, "finish_reason": "COMPLETE"})],
        [*NO_MODEL, Reply({"message": {"role": "assistant"}, "finish_reason": "ERROR"}),
         sse({"type": "message-end", "delta": {"finish_reason": "TIMEOUT"}})]),
    Example("ollama", "/api/chat", [Reply({"done": True})], [*NO_MODEL, Reply({})]),
    Example("none", "/find", [Reply({"error": None}), Reply([{"error": "a row"}])],
        [*OWN_FAULT, Reply({"error": "spent"})]),
    Example("none", "/jobs/1",
        [Reply({"status": "done"}), Reply({"status": "cancelled"}), Reply({"error": "none"}, 404)],
        [Reply({"status": "failed"})], "GET"),
    Example("firecrawl", "/v2/crawl/1", [Reply({"status": "completed"})],
        [Reply({"status": "failed"}), Reply({"status": "cancelled"})], "GET"),
    Example("tavily", "/search", [Reply({"results": HITS}), Reply({"results": []})],
        [*OWN_FAULT, HTML, Reply({}), Reply({}, 404)]),
    Example("tavily", "/extract",
        [Reply({"results": HITS}), Reply({"results": [], "failed_results": HITS})],
        [*OWN_FAULT, HTML]),
    Example("exa", "/contents",
        [Reply({"results": HITS}), Reply({"results": [], "statuses": [{"status": "error"}]})],
        [*OWN_FAULT, HTML]),
    Example("firecrawl", "/v2/scrape",
        [Reply({"success": True}), Reply({"success": False, "code": "SCRAPE_SSL_ERROR"}, 500)],
        [*OWN_FAULT, Reply({"success": False})]),
    Example("jina", "/https://a.example/", [HTML, Reply({}, 422)], OWN_FAULT, "GET"),
    Example("srezai", "/api/v1/read",
        [Reply({"markdown": ""}), Reply({"error": "dead", "code": "site_error"}, 502)],
        [*OWN_FAULT, Reply({"error": "novel"})]),
    Example("srezai", "/api/v1/search",
        [Reply({"results": []}), Reply({"error": "none", "code": "empty_result"})], [Reply({})]),
    Example("qdrant", "/collections/c/points/query", [Reply({"result": {"points": []}})],
        [Reply({"status": {"error": "no such collection"}}, 404), HTML]),
    Example("qdrant", "/collections/c",
        [Reply({"result": True}), Reply({}, 409)], OWN_FAULT, "PUT"),
    Example("elasticsearch", "/i/_search", [Reply({"hits": {"hits": []}})],
        [Reply({"hits": {}, "timed_out": True}), HTML]),
    Example("mcp", "brave_web_search",
        [tool_says("A page on rate limits"), tool_says("No web results found", isError=True)],
        NO_TOOL),
    Example("mcp", "tavily_extract",
        [tool_says("Text"), tool_says("404 Not Found", isError=True)], NO_TOOL),
    Example("mcp", "fetch",
        [tool_says("Text"), tool_says("[page_not_found] нет", isError=True),
         tool_says("Failed to fetch https://a.example/ - status code 404", isError=True)], NO_TOOL),
]
# fmt: on
