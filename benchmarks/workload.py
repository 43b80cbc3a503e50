"""10,000 distinct POSTs: half get a 3 KB search answer, and half a 20 KB page of natural text."""

import json
import os
import random
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ragsnap.store.writer import create
from ragsnap.traffic.content.search import JSON_TYPE
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.upstream import StoredUpstream, unaddressed

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("RAGSNAP_TEST_DATA") or ROOT.parent / "shared" / "data")
SIZE = 10_000
RECORDED_AT = 1_790_000_000
SEARCH, READ = "/api/v1/search", "/api/v1/read"


@dataclass(frozen=True, slots=True)
class Item:
    path: str
    request: bytes
    answer: bytes


def public(name: str) -> str:
    if not (DATA / name).exists():
        sys.exit(
            f"The benchmarks need {name} in {DATA}. Set RAGSNAP_TEST_DATA; see docs/development.md."
        )
    return (DATA / name).read_text(encoding="utf-8")


def abstracts() -> dict[int, tuple[str, str]]:
    """Cranfield's titles and texts, by number."""
    pattern = r"<docno>\s*(\d+)\s*</docno>.*?<title>(.*?)</title>.*?<text>(.*?)</text>"
    found = re.findall(pattern, public("cranfield/cran.all.1400.xml"), re.DOTALL)
    return {
        int(number): (" ".join(title.split()), " ".join(text.split()))
        for number, title, text in found
    }


def xquad(language: str) -> list[dict[str, Any]]:
    """Paragraphs, each with its `context` and its questions."""
    articles = json.loads(public(f"xquad/xquad.{language}.json"))["data"]
    return [paragraph for article in articles for paragraph in article["paragraphs"]]


@cache
def languages() -> list[list[str]]:
    """Paragraphs in German, Russian and English."""
    paragraphs = [
        [paragraph["context"] for paragraph in xquad(language)] for language in ("de", "ru")
    ]
    return [*paragraphs, [text for _, text in abstracts().values() if text]]


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode()


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def item(number: int) -> Item:
    """No paragraph comes twice in one answer, which would flatter the compression."""
    pick = random.Random(number)
    paragraphs = pick.sample(languages()[number % 3], 60)
    if number % 2:
        url = f"https://site{number % 97}.example/pages/{number}"
        text = _cut("\n\n".join(paragraphs), 20_000)
        return Item(READ, _json({"url": url}), _json({"url": url, "markdown": text}))
    query = f"{' '.join(paragraphs[-1].split()[:6])} {number}"
    results = [
        {
            "url": f"https://site{pick.randrange(97)}.example/pages/{pick.randrange(SIZE)}",
            "content": _cut(text, 425),
        }
        for text in paragraphs[:6]
    ]
    return Item(
        SEARCH, _json({"query": query, "num": 6}), _json({"query": query, "results": results})
    )


def small_item(number: int) -> Item:
    """Filler for large snapshots."""
    texts = languages()[2]
    answer = {
        "number": number,
        "results": [{"url": "https://site.example/", "content": texts[number % 1000][:400]}],
    }
    return Item(SEARCH, b'{"query": "filler %d"}' % number, _json(answer))


@cache
def items() -> list[Item]:
    return [item(number) for number in range(SIZE)]


def write_snapshot(
    path: Path, content: Iterable[Item], upstream: StoredUpstream | None = None
) -> None:
    upstream = upstream or StoredUpstream("srezai", "srezai", unaddressed("srezai").matching())
    name, matcher = upstream.name, Matcher(upstream.rules)

    def exchanges() -> Iterator[Exchange]:
        for each in content:
            request = Request(name, "POST", each.path, (JSON_TYPE,), each.request)
            answer = Response(200, (JSON_TYPE,), each.answer)
            yield Exchange(matcher.key(request), request, answer, RECORDED_AT)

    create(path, {name: upstream}, exchanges())
