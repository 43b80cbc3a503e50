"""Two versions of a pipeline. Each rewrites the question, searches, and reads the top pages."""

import json
import os
import re
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

FILLER = {
    "a",
    "can",
    "do",
    "does",
    "how",
    "i",
    "in",
    "is",
    "my",
    "of",
    "the",
    "to",
    "what",
    "when",
    "where",
    "which",
}
OFFICIAL_WORDS = {"car": "parking permit", "bins": "waste collection", "swim": "swimming pool"}

_opener = build_opener(ProxyHandler({}))


def _ask(path: str, **body: object) -> Any:
    # ragsnap sets this variable to the base URL of the upstream called `search`.
    url = os.environ["RAGSNAP_SEARCH_URL"] + path
    with _opener.open(
        Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    ) as reply:
        return json.load(reply)


def _retrieve(words: list[str]) -> dict[str, Any]:
    pages = []
    for result in _ask("/api/v1/search", query=" ".join(words), num=3)["results"]:
        try:
            page = _ask("/api/v1/read", url=result["url"])
        except HTTPError:  # a dead page
            continue
        pages.append({"url": page["url"], "text": page["markdown"]})
    return {"documents": pages}


def _keywords(question: str) -> list[str]:
    return [word for word in re.findall(r"\w+", question.lower()) if word not in FILLER]


def keywords(question: str) -> dict[str, Any]:
    return _retrieve(_keywords(question))


def glossary(question: str) -> dict[str, Any]:
    """Also puts the town hall's words in place of everyday ones."""
    return _retrieve([OFFICIAL_WORDS.get(word, word) for word in _keywords(question)])
