"""Looks for strings that are shaped like well-known keys, in case no rule caught one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .bodies import as_bytes
from .messages import Exchange
from .text import shorten

_SHAPES = {
    "an OpenAI or Anthropic key": ("sk-", r"(?=[\w-]*\d)[\w-]{20,}"),
    "a srezai key": ("srz_live_", r"\w{8,}"),
    "a Tavily key": ("tvly-", r"[\w-]{16,}"),
    "a Firecrawl key": ("fc-", r"[0-9a-f]{32}"),
    "a Jina key": ("jina_", r"(?=[\w-]*\d)[\w-]{28,}"),
    "an AWS key": ("AKIA", r"[0-9A-Z]{16}\b"),
    "a Google key": ("AIza", r"[\w-]{35}"),
    "a GitHub token": ("gh", r"[pousr]_[A-Za-z0-9]{36}"),
    "a fine-grained GitHub token": ("github_pat_", r"\w{22,}"),
    "a Hugging Face token": ("hf_", r"[A-Za-z0-9]{30,}"),
    "a Slack token": ("xox", r"[abprs]-[\w-]{10,}"),
    "a login token (JWT)": ("eyJ", r"[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    "a private key": ("-----BEGIN ", r"[A-Z ]{0,20}PRIVATE KEY-----"),
}
# Each pattern starts with its literal prefix, which makes the search fast, and only then checks what precedes it.
_PATTERNS = {
    kind: re.compile(
        rf"{prefix}(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix})){rest}".encode()
    )
    for kind, (prefix, rest) in _SHAPES.items()
}


@dataclass(frozen=True, slots=True)
class Leak:
    key: str
    place: str
    kind: str
    start: str  # too little of it to be of use to anyone

    def __str__(self) -> str:
        return f"{self.key[:12]} {self.place}: {self.kind} ({self.start}…)"


def leaks(exchange: Exchange) -> Iterator[Leak]:
    request, answer = exchange.request, exchange.answer
    places = {
        "the request's target": as_bytes(request.target),
        "the request's headers": as_bytes(" ".join(value for _, value in request.headers)),
        "the request's body": request.body,
        "the answer's headers": as_bytes(" ".join(value for _, value in answer.headers)),
        "the answer's body": answer.body,
    }
    everything = b"\n".join(places.values())
    for kind, pattern in _PATTERNS.items():
        for place, data in places.items() if pattern.search(everything) else ():
            if found := pattern.search(data):
                where = f"{shorten(request.upstream, 64)}, in {place}"
                yield Leak(exchange.key.hex(), where, kind, found[0][: len(_SHAPES[kind][0]) + 3].decode())
