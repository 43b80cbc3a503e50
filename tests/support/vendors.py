"""Stand-ins in each vendor's shape, from its SDK's parser or its docs. Volatile fields do vary."""

import json

from aiohttp import web

from .standin import begin_stream

PAGE, DEAD = "https://page.example/a?b=1", "https://dead.example/"


class Vendor:
    def __init__(self, preset):
        self._answer = getattr(self, preset)
        self.urls = [PAGE, DEAD]
        self.calls = 0

    def __call__(self, seen):
        self.calls += 1
        return self._answer(seen)

    def _results(self, snippet, url="url", **more):
        return [{url: each, "title": "Titel", snippet: "Auszug", **more} for each in self.urls]

    def tavily(self, seen):
        if seen.path == "/search":
            return {
                "results": self._results("content", score=1 / self.calls),
                "request_id": str(self.calls),
            }
        pages = [{"url": url, "raw_content": "Inhalt"} for url in seen.json["urls"] if url != DEAD]
        return {
            "results": pages,
            "failed_results": [] if pages else [{"url": DEAD}],
            "response_time": self.calls,
        }

    def exa(self, seen):
        if seen.path == "/search":
            return {"results": self._results("summary", id="x"), "requestId": str(self.calls)}
        (url,) = seen.json["urls"]
        status = {"id": url, "status": "error" if url == DEAD else "success", "source": "cached"}
        return {
            "results": [{"id": url, "url": url, "text": "Inhalt"}] * (url != DEAD),
            "statuses": [status],
        }

    def firecrawl(self, seen):
        if seen.path == "/v2/search":
            return {
                "success": True,
                "data": {"web": self._results("description")},
                "id": str(self.calls),
            }
        url = seen.json["url"]
        metadata = {
            "sourceURL": url,
            "statusCode": 404 if url == DEAD else 200,
            "scrapeId": str(self.calls),
        }
        return {
            "success": True,
            "data": {"markdown": "Not found" if url == DEAD else "Inhalt", "metadata": metadata},
        }

    def brave(self, seen):
        return {
            "query": {"original": seen.request.query["q"]},
            "web": {"results": self._results("description", age=self.calls)},
        }

    def serper(self, seen):
        if seen.path == "/search":
            return {"organic": self._results("snippet", "link"), "credits": self.calls}
        return (
            (500, {"message": "Scraping failed"})
            if seen.json["url"] == DEAD
            else {"text": "Inhalt"}
        )

    def searxng(self, seen):
        assert seen.request.query["format"] == "json"
        return {
            "results": self._results("content", score=self.calls),
            "unresponsive_engines": [["x", "timeout"]],
        }

    def jina(self, seen):
        if seen.path == "/":
            return {"data": self._results("description"), "meta": {"usage": {"tokens": self.calls}}}
        warning = "Warning: Target URL returned error 404: Not Found\n\n" * (
            seen.target == f"/{DEAD}"
        )
        return web.Response(text=f"Title: Titel\n\n{warning}Markdown Content:\nInhalt")

    async def anthropic(self, seen):
        text = {"type": "text", "text": f"Antwort {self.calls}"}
        if not seen.json.get("stream"):
            return {"id": "m", "type": "message", "role": "assistant", "content": [text]}
        reply = await begin_stream(seen)
        delta = {"type": "content_block_delta", "index": 0, "delta": text | {"type": "text_delta"}}
        for event in (delta, {"type": "message_stop"}):
            await reply.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return reply

    async def ollama(self, seen):
        part = {"model": "m", "message": {"role": "assistant", "content": f"Antwort {self.calls}"}}
        if not seen.json["stream"]:
            return part | {"done": True}
        reply = await begin_stream(seen, "application/x-ndjson")
        for done in (False, True):
            await reply.write(
                json.dumps(part | {"done": done}, separators=(",", ":")).encode() + b"\n"
            )
        return reply
