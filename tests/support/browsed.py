"""Snapshots with every kind of exchange, for searching and browsing."""

import json
from pathlib import Path

from ragsnap.store.writer import create
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.protocols.pages import SITES, page_request, page_rules
from ragsnap.traffic.upstream import StoredUpstream, unaddressed

from .snapshots import JSON

UPSTREAMS = {
    **{
        name: StoredUpstream(name, name, unaddressed(name).matching())
        for name in ("tavily", "openai")
    },
    SITES: StoredUpstream(SITES, "site", page_rules().matching()),
}
NOON = 1_790_000_000


def recorded(request, answer, at=NOON, position=0):
    identity = Matcher(UPSTREAMS[request.upstream].rules).identify(request)
    return Exchange(identity.key, identity.request, answer, at, answer.status >= 400, position)


def posted(upstream, path, asked, answered, status=200, **when):
    request = Request(upstream, "POST", path, JSON, json.dumps(asked).encode())
    return recorded(request, Response(status, JSON, json.dumps(answered).encode()), **when)


def searched(query, pages, **more):
    results = [{"url": url, "title": text[:20], "content": text} for url, text in pages.items()]
    return posted("tavily", "/search", {"query": query}, {"results": results}, **more)


def extracted(url, text, **more):
    results = [{"url": url, "raw_content": text}]
    return posted("tavily", "/extract", {"urls": [url]}, {"results": results}, **more)


def chatted(asked, said, **more):
    request = {"model": "m", "messages": [{"role": "user", "content": asked}]}
    reply = {"choices": [{"index": 0, "message": {"role": "assistant", "content": said}}]}
    return posted("openai", "/chat/completions", request, reply, **more)


def visited(url, body, kind="text/html", status=200, **when):
    body = body if isinstance(body, bytes) else body.encode()
    return recorded(page_request(url), Response(status, (("content-type", kind),), body), **when)


def saved(name, *exchanges):
    path = Path("snapshots", f"{name}.ragsnap")
    path.parent.mkdir(exist_ok=True)
    create(path, UPSTREAMS, exchanges)
    return path
