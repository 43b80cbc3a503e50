"""A guess at a credential never joins two requests or alters a reply, and a key stays out."""

import gzip
import json
import random
import re
import string
from functools import cache
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from aiohttp import web

from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Service, unaddressed
from support.batches import vector
from support.command import ROOT, ragsnap, serve
from support.data import DATA
from support.pipelines import write
from support.rig import everything_in, outcome

CORE = "Zq7x0123456789Wv"  # Each planted key holds this, and no spelling changes it.
OF_ENVIRONMENT = f"env{CORE}"
KEYS = [
    f"sk-proj-{CORE}@@@@@@",
    f"tvly-{CORE}@@",
    f"AIza{CORE}{'@' * 19}",
    f"eyJhbGciOiJ9.eyJ{CORE}@@.c2lnbmF0dXJl",
    f"postgresql://alice:{CORE}@@\0db/app",
    f"https://shop.example/a?x=1&api_key={CORE}@@%2B%3D",
    f"https://b.example/a.pdf?X-Amz-Date=20260301&X-Amz-Signature={CORE}@@",
    f"https://a.example/?next=b%2F%3Fapi_key%3D{CORE}@@",
    f'{{"api_key": "{CORE}@@"}}',
    f"Authorization: Bearer {CORE}@@",
    OF_ENVIRONMENT,
]
LOOKALIKES = [
    "/news/sk-hynix-starts-hbm3e-mass-production-@@",
    "postgresql://@@:pw\0db/app",
    "https://acme.example,2024-05-01T10:00,@@\0acme.example",
    "https://a.example/login?password=@@",
    "api_key: environment_variable_@",
    "Bearer YOUR_API_KEY",
    "u=https%3A%2F%2F@%3A@%40",
    "RAGSNAP_REDACTED",
    "RAGSNAP_REDACTED_0123456789abcdef",
]
PARTS = [*string.printable, *"äßЖё€😀", "sk-", "://", "?sig=", "&password=", "%3A", "api_key"]


@cache
def real_lines():
    """Lines of pages, code and URLs: the project's own, and public ones if they are here."""
    files = [*ROOT.glob("docs/*.md"), *ROOT.glob("traffic/**/*.py"), *DATA.glob("case-sets/*.*")]
    texts = [file.read_bytes().decode("utf-8", "ignore") for file in sorted(files)]
    if (traffic := DATA / "vendor-traffic.jsonl.gz").exists():
        texts += re.findall(r'https?://[^\s"\\]+', gzip.decompress(traffic.read_bytes()).decode())
    lines = [line[:300] for text in texts for line in text.splitlines() if line.strip()]
    return lines, [line for line in lines if re.search(r"(?i)://|key|token|secret|passw", line)]


def filled(rng, template):
    letters = string.ascii_letters + string.digits
    return re.sub("@", lambda _: rng.choice(letters), template).replace("\0", "@")


def family(rng):
    """Return texts that differ in one piece only, which is most often one that draws a guess."""

    def piece():
        kind = rng.choice([*real_lines(), KEYS, LOOKALIKES, None])
        if kind is None:
            return "".join(rng.choices(PARTS, k=rng.randint(1, 30)))
        return filled(rng, rng.choice(kind)) if kind in (KEYS, LOOKALIKES) else rng.choice(kind)

    before, after = (" ".join(piece() for _ in range(rng.randint(0, 3))) for _ in "ab")
    template = rng.choice(KEYS + LOOKALIKES)
    middles = [filled(rng, template), filled(rng, template), piece()]
    # A body that starts as JSON has members, which are declared places even if it breaks off.
    return [f"Text: {before} {middle} {after}" for middle in middles]


def drawn(seed, families):
    rng = random.Random(seed)
    return list(dict.fromkeys(text for _ in range(families) for text in family(rng)))


def test_texts_that_differ_never_share_a_key():
    service, texts = Service("api", unaddressed(None), None), drawn(0, 400)
    as_json = (("content-type", "application/json"),)
    as_form = (("content-type", "application/x-www-form-urlencoded"),)
    seen = {}
    for text in texts:
        coded = quote(text, safe="")
        for target, headers, body in [
            ("/a", as_json, json.dumps({"prompt": text})),
            ("/a", as_form, f"prompt={coded}"),
            ("/a", (("content-type", "text/plain"),), text),
            (f"/a?q={coded}", (), ""),
            (f"/a/{coded}", (), ""),
        ]:
            keyed = service.identify(Request("api", "POST", target, headers, body.encode()), 0)
            assert seen.setdefault(keyed.identity.key, text) == text
    assert len(seen) == 5 * len(texts) > 5000


def echo(seen):
    """Repeat what was asked: as it came, as vectors, as pages, as a tool or in a stream."""
    if seen.path.startswith("/raw"):
        return web.Response(body=seen.target.encode() + b"\n" + seen.body)
    asked = seen.json
    if seen.path == "/embeddings":
        data = [{"index": n, "embedding": vector(each)} for n, each in enumerate(asked["input"])]
        return {"data": data, "model": "m"}
    if seen.path == "/extract":
        pages = [{"url": url, "raw_content": f"Текст {url}"} for url in asked["urls"]]
        return {"results": pages, "failed_results": []}
    if "jsonrpc" in asked:
        said = asked.get("params", {}).get("arguments", {}).get("query", "")
        result = {"content": [{"type": "text", "text": said}]}
        return {"jsonrpc": "2.0", "id": asked.get("id"), "result": result}
    text, size = asked["prompt"], asked["size"]
    if not size:
        return web.Response(text=json.dumps({"said": text}, ensure_ascii=False))
    deltas = [{"delta": text[start : start + size]} for start in range(0, len(text), size)]
    events = "".join(f"data: {json.dumps(each)}\n\n" for each in deltas)
    return web.Response(text=f"{events}data: [DONE]\n\n", content_type="text/event-stream")


def requests_with(text, other):
    tool = {"name": "search", "arguments": {"query": text}}
    urls = [f"https://a.example/?q={quote(each, safe='')}" for each in (text, other)]
    return {
        "text": ("/api/raw", {"content": text}),
        "form": ("/api/raw", {"data": {"prompt": text}}),
        "query": ("/api/raw", {"params": {"q": text}}),
        "JSON": ("/api/chat", {"json": {"prompt": text, "size": 0}}),
        "stream": ("/api/chat", {"json": {"prompt": text, "size": 1 + len(text) % 9}}),
        "vectors": ("/openai/embeddings", {"json": {"model": "m", "input": [text, other]}}),
        "pages": ("/tavily/extract", {"json": {"urls": urls}}),
        "MCP": (
            "/mcp",
            {"json": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool}},
        ),
    }


def joined(data):
    return b"".join(re.findall(rb'"delta": "((?:[^"\\]|\\.)*)"', data))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_an_echo_replays_as_recorded_and_no_planted_key_is_kept(standin, here, seed):
    url = standin(echo).url
    upstreams = {name: {"url": url} for name in ("api", "openai", "tavily", "mcp")}
    write("ragsnap.yaml", json.dumps({"upstreams": upstreams}))
    write(".env", f"WEATHER_KEY={OF_ENVIRONMENT}\n")
    texts = drawn(seed, 15)
    rng = random.Random(seed)
    texts.append("Keys: " + " ".join(filled(rng, rng.choice(KEYS)) for _ in range(150)))
    asked = [
        (kind, text, *request)
        for text, other in zip(texts, [*texts[1:], texts[0]], strict=True)
        for kind, request in requests_with(text, other).items()
    ]
    key = {"Authorization": f"Bearer own{CORE}"}
    with (
        serve("--mode", "record", "--snapshot", "s") as proxy,
        httpx.Client(base_url=proxy.url) as http,
    ):
        recorded = [http.post(path, headers=key, **more) for _, _, path, more in asked]
        ragsnap("mode", "replay")
        for (kind, text, path, more), then in zip(asked, recorded, strict=True):
            now = http.post(path, headers={"Authorization": "Bearer dummy"}, **more)
            assert (then.status_code, outcome(now)) == (200, "hit"), (kind, text)
            assert now.content == then.content, (kind, text)
            if kind == "vectors":
                vectors = [each["embedding"] for each in now.json()["data"]]
                assert vectors == list(map(vector, more["json"]["input"]))
            elif kind == "JSON":
                assert now.json() == {"said": text}
        misses = [http.post("/api/raw", params={"q": f"{text} new"}) for text in texts[:10]]
        assert set(map(outcome, misses)) == {"miss"}
        told = ragsnap("misses", status=1).out + proxy.log + "".join(each.text for each in misses)
    stored = everything_in(here / "snapshots/s.ragsnap")
    kept = {"messages": told.encode(), "snapshot": stored, "streams": joined(stored)}
    for name in ("s.jsonl", "s.har"):
        ragsnap("snapshot", "export", "s", "-o", name)
        kept[name] = Path(name).read_bytes()
    kept |= {str(path): path.read_bytes() for path in here.glob("cache/**/*") if path.is_file()}
    for place, data in kept.items():
        assert not re.findall(rb".{0,60}%s.{0,20}" % CORE.encode(), data)[:3], place
