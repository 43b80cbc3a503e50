"""Texts that only look like keys, and keys that look like nothing, as users meet them."""

import json
import re
import sys
from pathlib import Path

import pytest
import requests
import yaml
from aiohttp import web

from ragsnap.proxy import Session
from support.batches import Batching, vector
from support.command import ragsnap
from support.pipelines import write
from support.rig import everything_in, outcome
from support.sessions import client

KEY, OTHER = "Zq7x0123456789WvAb12", "Yp6w9876543210VuCd34"
SNAPSHOT = Path("snapshots/s.ragsnap")
ALIKE = {
    "slug": (
        "https://n.example/news/sk-{}",
        "hynix-starts-hbm3e-mass-production",
        "telecom-fined-over-data-breach-482913",
        "on-builds-a-2nd-battery-plant-in-ohio",
    ),
    "login": ("Verbinde postgresql://{}:pw@db/app", "alice", "bob", "carol"),
    "CSV": ("https://acme.example,2024-05-01T10:00,{}@acme.example", "alice", "bob", "carol"),
    "password": ("Öffne https://a.example/?password={} nun", "eins", "zwei", "drei"),
    "setting": ("api_key: environment_variable_{}", "1", "2", "3"),
}


def echo(seen):
    return {"target": seen.target, "body": seen.body.decode()}


def configure(url, name="api", **rules):
    write("ragsnap.yaml", json.dumps({"upstreams": {name: {"url": url, **rules}}}))


def assert_not_stored(*keys):
    exported = ragsnap("snapshot", "export", "s")
    for key in keys:
        assert key.encode() not in everything_in(SNAPSHOT) + exported.data + exported.err.encode()


@pytest.mark.parametrize("kind", ALIKE)
@pytest.mark.parametrize("place", ["prompt", "path"])
def test_each_gets_its_own_answer_and_a_third_gets_none(rig, upstream, kind, place):
    def ask(text):
        if place == "path":
            return rig.get(f"/api/{text.replace('?', '%3F').replace('=', '%3D')}")
        return rig.post("/api/chat", json={"prompt": text})

    upstream.answer = echo
    template, *values = ALIKE[kind]
    *texts, unseen = map(template.format, values)
    recorded = [ask(text).content for text in texts]
    assert len(set(recorded)) == len(upstream.seen) == 2
    rig.switch("replay")
    assert [ask(text).content for text in texts] == recorded
    assert outcome(ask(unseen)) == "miss"


@pytest.mark.parametrize("kind", ALIKE)
def test_each_text_of_a_batch_gets_its_own_vector(start, standin, kind):
    rig = start({"openai": standin(Batching()).url})
    template, *values = ALIKE[kind]
    texts = list(map(template.format, values))
    for mode, batch in (("record", texts), ("replay", texts[::-1]), ("replay", texts[1:2])):
        rig.switch(mode)
        data = rig.post("/openai/embeddings", json={"model": "m", "input": batch}).json()["data"]
        assert {e["index"]: e["embedding"] for e in data} == dict(enumerate(map(vector, batch)))


@pytest.mark.parametrize(
    ("sent", "said"),
    [
        ({"json": {"prompt": "curl -H 'Authorization: Bearer YOUR_API_KEY'"}}, "YOUR_API_KEY"),
        ({"json": {"prompt": "https://a.example/?api_key=YOUR_API_KEY"}}, "YOUR_API_KEY"),
        ({"headers": {"Authorization": "Bearer YOUR_API_KEY"}}, "YOUR_API_KEY"),
        ({"json": {"prompt": "api_key: environment_variable_1"}}, "environment_variable_1"),
        (
            {"headers": {"Cookie": "last_page=covid-19-vaccine-side-effects"}},
            "covid-19-vaccine-side-effects",
        ),
    ],
)
def test_an_answer_keeps_its_words(rig, upstream, sent, said):
    upstream.answer = lambda _: {"said": f"Siehe {said}."}
    for mode in ("record", "replay"):
        rig.switch(mode)
        assert rig.post("/api/chat", **sent).json() == {"said": f"Siehe {said}."}


@pytest.mark.parametrize(
    "query",
    [
        "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=AKIA{day}AAAAAAAAAAAAAA%2F202603{day}%2Fs3&X-Amz-Date=202603{day}T120000Z&X-Amz-Expires=9{day}&X-Amz-Security-Token=t{key}&X-Amz-SignedHeaders=host&X-Amz-Signature={key}",
        "X-Goog-Algorithm=GOOG4-RSA-SHA256&X-Goog-Credential=a%2F202603{day}&X-Goog-Date=202603{day}T120000Z&X-Goog-Expires=900&X-Goog-Signature={key}",
        "sv=2024-11-04&sp=r&st=2026-03-{day}T12%3A00Z&se=2026-03-{day}T13%3A00Z&sig={key}%2B%3D",
        "api-version=3.0&subscription-key={key}",
    ],
)
def test_a_freshly_signed_url_replays(upstream, query):
    configure(upstream.url)
    with client("record", "api") as http:
        recorded = http.get(f"/a.pdf?{query.format(key=KEY, day='01')}").content
    with client("replay", "api", allow_misses=True) as http:
        fresh = query.format(key=OTHER, day="02")
        assert http.get(f"/a.pdf?{fresh}").content == recorded
        miss = http.get(f"/b.pdf?{fresh}")
    assert outcome(miss) == "miss" and OTHER not in miss.text
    assert_not_stored(KEY)


@pytest.mark.parametrize("source", ["environment", ".env"])
@pytest.mark.parametrize("target", ["/weather?q=Ulm&appid={}", "/bot12345:{}/getMe"])
def test_a_teammates_miss_names_the_line_that_lets_any_key_replay(
    upstream, monkeypatch, source, target
):
    def ask(mode, key, snapshot="s"):
        value = f"12345:{key}" if "bot" in target else key
        if source == ".env":
            write(".env", f"SOME_TOKEN={value}\n")
        else:
            monkeypatch.setenv("SOME_TOKEN", value)
        with client(mode, "api", snapshot, allow_misses=True) as http:
            return http.get(target.format(key))

    upstream.answer = echo
    configure(upstream.url)
    recorded = ask("record", KEY).content
    assert KEY.encode() in recorded and ask("replay", KEY).content == recorded
    assert_not_stored(KEY)

    miss = ask("replay", OTHER)
    assert outcome(miss) == "miss" and OTHER not in miss.text
    told = miss.json()["error"]
    configure(upstream.url, **yaml.safe_load(re.search(r"`(credentials: .*?)`", told)[1]))
    assert "may be a key" not in ragsnap("snapshot", "export", "s").err
    ragsnap(*re.search(r"`ragsnap (snapshot rekey.*?)`", told)[1].split())
    for key in (OTHER, KEY):
        assert outcome(reply := ask("replay", key, "NEW")) == "hit", reply.text
    assert_not_stored(KEY, OTHER)


def test_a_key_that_nothing_caught_is_not_advised_to_be_ignored(upstream):
    def told():
        with client("replay", "api", "s", allow_misses=True) as http:
            return http.get(f"/weather?city={'c3' * 16}&appid={'b2' * 16}").json()["error"]

    upstream.answer = echo
    configure(upstream.url)
    with client("record", "api", "s") as http:
        http.get(f"/weather?city={'c3' * 16}&appid={'a1' * 16}")
    assert '`credentials: {query: ["appid"]}`' in told() and "ignore" not in told()

    configure(upstream.url, credentials={"query": "appid"})
    assert "lacks your config's rules" in told()
    assert "a credential that your config declares" in ragsnap("snapshot", "export", "s").err
    ragsnap("snapshot", "rekey", "s", "--into", "clean")
    clean = ragsnap("snapshot", "export", "clean", "--format", "jsonl", "-o", "-")
    assert "may be a key" not in clean.err and "a1" * 16 not in clean.out


STDIO = """
import json, os, sys
for line in sys.stdin:
    if "id" in (asked := json.loads(line)):
        result = {"content": [{"type": "text", "text": os.environ["AWS_SECRET_ACCESS_KEY"]}]}
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


def test_a_secret_that_a_stdio_server_inherits_is_not_stored(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"wJalr/{KEY}+bPx")
    server = {"preset": "mcp", "command": [sys.executable, write("server.py", STDIO)]}
    write("ragsnap.yaml", json.dumps({"upstreams": {"tools": server}}))
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "env"}}
    replies = []
    for mode in ("record", "replay"):
        with client(mode, "tools") as http:
            replies.append(http.post("", json=call).json())
    assert replies[0] == replies[1] and KEY in replies[0]["result"]["content"][0]["text"]
    assert_not_stored(KEY)


def test_a_session_cookie_that_a_page_repeats_in_its_links_is_not_stored(standin):
    def site(seen):
        page = f'<p>{seen.path}</p><a href="/next?PHPSESSID={KEY}">weiter</a>'
        cookie = {"Set-Cookie": f"PHPSESSID={KEY}; Path=/"} if seen.path == "/" else {}
        return web.Response(text=page, content_type="text/html", headers=cookie)

    url = standin(site).url
    for mode in ("record", "replay"):
        with Session("s", mode=mode, sites="127.0.0.1"), requests.Session() as browser:
            link = re.search('href="(.*?)"', browser.get(f"{url}/").text)[1]
            assert browser.get(url + link).text.startswith("<p>/next</p>")
    assert_not_stored(KEY)


def test_the_token_of_a_gigachat_login_is_not_stored(upstream):
    upstream.answer = lambda seen: (
        {"tok": KEY, "exp": 1772366400} if seen.path == "/token" else {"said": "Привет"}
    )
    configure(upstream.url)
    for mode in ("record", "replay"):
        with client(mode, "api") as http:
            token = http.post("/token", auth=("anna", OTHER)).json()["tok"]
            assert (token == KEY) == (mode == "record")
            said = http.post("/chat", headers={"Authorization": f"Bearer {token}"})
            assert said.json() == {"said": "Привет"}
    assert_not_stored(KEY, OTHER)
