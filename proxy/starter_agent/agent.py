"""Two versions of a small web agent. Each searches, reads the pages, and answers from them.

A version returns the URLs that its answer cites, and ragsnap scores those.
"""

import json
import os
import re
from datetime import date
from http.client import HTTPException
from typing import Any
from urllib.request import Request, urlopen

import trafilatura  # It is installed with ragsnap.

MODEL = "gpt-4o-mini"


def plain(question: str) -> list[str]:
    """Search for the question as it was asked."""
    return cited_pages(question, query=question)


def rewriting(question: str) -> list[str]:
    """Let the model write the query."""
    query = ask("Reply with one web search query that finds the official source.", question)
    return cited_pages(question, query)


def cited_pages(question: str, query: str) -> list[str]:
    pages = {url: text for url in search(query) if (text := read(url))}
    context = "\n\n".join(f"{url}\n{text}" for url, text in pages.items())
    answer = ask(
        "Answer from these pages. Cite the URL of each page that you use, between spaces.",
        f"{context}\n\nQuestion: {question}",
    )
    cited = dict.fromkeys(url.rstrip(".,;") for url in re.findall(r"https?://\S+", answer))
    return [url for url in cited if url in pages]


def search(query: str) -> list[str]:
    found = post("TAVILY", "/search", {"query": query, "max_results": 5})
    return [result["url"] for result in found["results"]]


def read(url: str) -> str:
    """Return the start of a page's main text, or nothing if the page is dead."""
    if not url.startswith(("http://", "https://")):
        return ""
    try:
        # urlopen heeds HTTPS_PROXY, and that is how ragsnap sees the page.
        with urlopen(Request(url, headers={"User-Agent": "my-agent"}), timeout=30) as reply:
            page = reply.read()
    except (OSError, HTTPException, UnicodeError):
        return ""
    return (trafilatura.extract(page) or "")[:4000]


def ask(instruction: str, text: str) -> str:
    messages = [
        {"role": "system", "content": f"Today is {date.today()}. {instruction}"},
        {"role": "user", "content": text},
    ]
    reply = post("OPENAI", "/chat/completions", {"model": MODEL, "messages": messages})
    return str(reply["choices"][0]["message"]["content"])


def post(upstream: str, path: str, body: dict[str, Any]) -> Any:
    # ragsnap sets the URL. It also sets the key: yours from .env, or a dummy in replay.
    url = os.environ[f"RAGSNAP_{upstream}_URL"] + path
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get(f"{upstream}_API_KEY"):  # A local model needs none.
        headers["Authorization"] = f"Bearer {key}"
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)
