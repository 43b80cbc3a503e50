"""A search and read_url service over an invented corpus, in srezai's shape. It ranks with BM25."""

import math
import re
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import yaml
from aiohttp import web

# A snapshot's id covers headers, and aiohttp's own `Server` names its version and Python's.
_HEADERS = {"Server": "ragsnap-demo"}


@dataclass(frozen=True, slots=True)
class DemoPage:
    url: str
    title: str
    text: str


def corpus() -> dict[str, Any]:
    return dict(yaml.safe_load((files(__package__) / "corpus.yaml").read_text(encoding="utf-8")))


def official_url(town: str, topic: str) -> str:
    return f"https://{town.lower()}.example/{topic}"


def pages(*, month_later: bool) -> list[DemoPage]:
    data = corpus()
    chatter = data["chatter"] | (data["chatter_later"] if month_later else {})
    found = []
    for town in data["towns"]:
        for topic, page in data["topics"].items():
            if month_later or f"{town}/{topic}" not in data["found_later"]:
                found.append(
                    DemoPage(
                        official_url(town, topic), page["title"], page["text"].format(town=town)
                    )
                )
        for place, text in chatter.items():
            site, slug = place.split("/")
            found.append(
                DemoPage(
                    f"https://{site}.example/{town.lower()}/{slug}",
                    site.title(),
                    text.format(town=town),
                )
            )
    return found


def _terms(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


class Engine:
    def __init__(self, *, month_later: bool = False) -> None:
        self.calls = 0
        self.crawl(month_later=month_later)

    def crawl(self, *, month_later: bool) -> None:
        self._pages = {
            page: Counter(_terms(f"{page.title} {page.text}"))
            for page in pages(month_later=month_later)
        }
        self._frequency = Counter(term for terms in self._pages.values() for term in terms)
        self._mean_length = sum(terms.total() for terms in self._pages.values()) / len(self._pages)

    def _score(self, query: str, terms: Counter[str]) -> float:
        damping = 1.2 * (0.25 + 0.75 * terms.total() / self._mean_length)
        weights = []
        for term in terms.keys() & _terms(query):
            rarity = math.log(len(self._pages) / self._frequency[term])
            weights.append(rarity * terms[term] * 2.2 / (terms[term] + damping))
        # Unlike `sum`, this rounds the same in any order and on every Python.
        return math.fsum(weights)

    def search(self, query: str, number: int) -> list[DemoPage]:
        scores = {page: self._score(query, terms) for page, terms in self._pages.items()}
        found = [page for page, score in scores.items() if score]
        found.sort(key=lambda page: (-scores[page], page.url))
        return found[:number]

    async def handle(self, request: web.BaseRequest) -> web.Response:
        """Answer with nothing that varies, so that every recording has the same id."""
        self.calls += 1
        asked = await request.json() if request.can_read_body else {}
        if request.path.endswith("/search"):
            found = self.search(str(asked.get("query")), int(asked.get("num", 10)))
            results = [
                {"url": page.url, "title": page.title, "content": page.text[:80]} for page in found
            ]
            return _reply({"query": asked.get("query"), "results": results})
        for page in self._pages:
            if page.url == asked.get("url"):
                return _reply({"url": page.url, "title": page.title, "markdown": page.text})
        return _reply({"error": "There is no such page.", "code": "page_not_found"}, status=404)


def _reply(body: dict[str, Any], status: int = 200) -> web.Response:
    return web.json_response(body, status=status, headers=_HEADERS)


@asynccontextmanager
async def serving(engine: Engine, port: int = 0) -> AsyncIterator[str]:
    runner = web.ServerRunner(web.Server(engine.handle, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
