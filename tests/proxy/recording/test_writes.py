"""A read shows what the run itself wrote, and a page is served in the form that was asked for."""

import pytest
import requests
from aiohttp import web

from ragsnap.proxy import MissError, Session
from support.differential import in_experiment
from support.pipelines import evaluated, write, write_cases
from support.sessions import played
from support.stateful import Form, Store, World, configure

STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
MEMORY = """
    import os, httpx
    http = httpx.Client(verify=False)

    def retrieve(prompt):
        url = os.environ["RAGSNAP_STORE_URL"] + "/notes"
        http.post(url + "/upsert", json={"text": prompt}).raise_for_status()
        texts = http.post(url + "/query", json={}).json()["texts"]
        http.post(url + "/delete", json={"text": prompt}).raise_for_status()
        return texts
"""


@pytest.fixture
def store(standin):
    service = standin(Store())
    configure({"store": service.url})
    return service


def query(http):
    return http.post("/notes/query", json={}).json().get("texts")


def remembering(text, method="POST", path="upsert"):
    def script(http):
        before = query(http)
        http.request(method, f"/notes/{path}", json={"text": text})
        return before, query(http)

    return script


@pytest.mark.parametrize("rules", [{}, {"routes": [{"path": "*/query", "read_only": True}]}])
@pytest.mark.parametrize("write_by", [("POST", "upsert"), ("PUT", "points")])
def test_a_query_after_an_upsert_shows_it(store, write_by, rules):
    configure({"store": {"url": store.url, **rules}})
    for mode in ("record", "replay"):
        assert played(mode, "store", remembering("Größe", *write_by)) == ([], ["Größe"])
    assert len(store.seen) == 3


def test_a_read_after_another_write_is_not_given_the_recorded_state(store):
    played("record", "store", remembering("eins"))
    seen = []
    with pytest.raises(MissError):
        played("replay", "store", lambda http: seen.extend(remembering("zwei")(http)))
    assert seen == [[], None]


def test_two_cases_never_get_each_others_state(store):
    write("memory.py", MEMORY)
    flags = "--function", "memory:retrieve", "--snapshot", "s"
    for mode, prompts, concurrency in [
        ("record", ["eins", "два"], 1),
        ("replay", ["eins", "два"], 2),
        ("replay", ["два", "eins"], 1),
    ]:
        write_cases({prompt: [prompt] for prompt in prompts})
        results = evaluated(*flags, "--mode", mode, "--concurrency", concurrency)["results"]
        assert [each["retrievedDocuments"] for each in results] == [[each] for each in prompts]
    assert len(store.seen) == 6


def test_a_client_may_quote_the_path_of_its_base_url_as_chromas_does(store):
    write("memory.py", MEMORY.replace('_URL"]', '_URL"].replace("@", "%40")'))
    write_cases({"eins": ["eins"]})
    report = evaluated("--function", "memory:retrieve", "--snapshot", "s", "--mode", "record")
    assert report["results"][0]["retrievedDocuments"] == ["eins"]


def test_two_versions_never_get_each_others_state(loop):
    def steps(text):
        return [["store", "notes", action, text] for action in ("clear", "upsert", "query")]

    programs = {name: {"Frage": steps(name)} for name in ("old", "new")}
    with World().serving(loop) as world:
        _, log = in_experiment(world, programs, "--record")
    assert [(version, seen[-1]["texts"]) for version, _, seen in log] == [
        ("old", ["old"]),
        ("new", ["new"]),
    ] * 2


class Browser:
    """An MCP server with one open page."""

    def __init__(self):
        self.page = "A"

    def __call__(self, seen):
        if "id" not in (asked := seen.json if seen.body else {}):
            return web.Response(status=202)
        return {"jsonrpc": "2.0", "id": asked["id"], "result": self.result(**asked)}

    def result(self, method, params=None, **_):
        if method == "initialize":
            return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}}
        if method == "tools/list":
            tools = [
                {"name": name, "inputSchema": {}, "annotations": {"readOnlyHint": name == "look"}}
                for name in ("navigate", "look")
            ]
            return {"tools": tools}
        if params["name"] == "navigate":
            self.page = params["arguments"]["page"]
        return {"content": [{"type": "text", "text": f"on {self.page}"}]}


def browsing(pages, **meta):
    def script(http):
        def ask(method, **params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | meta}
            return http.post(str(http.base_url).rstrip("/"), json=message).json()["result"]

        def look():
            return ask("tools/call", name="look", arguments={})["content"][0]["text"]

        if not meta:
            ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo={})
        ask("tools/list")
        seen = [look()]
        for page in pages:
            ask("tools/call", name="navigate", arguments={"page": page})
            seen.append(look())
        return seen

    return script


@pytest.mark.parametrize("meta", [{}, {"_meta": STATELESS}], ids=["handshake", "stateless"])
def test_an_mcp_browser_looks_at_the_page_that_it_went_to(standin, meta):
    service = standin(Browser())
    configure({"browser": {"url": service.url, "preset": "mcp"}})
    # The second recording has its list of tools from the snapshot, and a browser that starts anew.
    for mode, pages in [("record", "B"), ("record", "BCB"), ("record", "C")]:
        service.answer = Browser()
        seen = played(mode, "browser", browsing(pages, **meta))
        assert seen == [f"on {page}" for page in f"A{pages}"]
    service.seen.clear()
    for pages in ("C", "BCB", "B"):
        seen = played("replay", "browser", browsing(pages, **meta))
        assert seen == [f"on {page}" for page in f"A{pages}"]
    assert not service.seen


def test_the_page_that_a_form_leads_to_belongs_to_that_form(standin):
    def sent(mode, *queries):
        with Session("s", mode=mode, sites="127.0.0.1"):
            return [requests.post(f"{site.url}/search", {"q": each}).text for each in queries]

    def pages(*queries):
        return [f"<p>Treffer für {each}</p>" for each in queries]

    site = standin(Form())
    assert sent("record", "Miete", "отпуск", "Miete") == pages("Miete", "отпуск", "Miete")
    assert sent("record", "permit") == pages("permit")
    site.seen.clear()
    assert sent("replay", "Miete", "отпуск", "Miete") == pages("Miete", "отпуск", "Miete")
    assert sent("replay", "permit") == pages("permit")
    assert sent("replay", "отпуск", "permit") == pages("отпуск", "permit")
    assert not site.seen


@pytest.fixture(params=["site", "upstream"])
def visit(request, standin):
    """Fetches a page that quotes a header and varies by it, once with each of these values."""

    def page(seen):
        name = seen.path[1:]
        return web.Response(text=seen.headers.get(name, ""), headers={"Vary": f"Origin, {name}"})

    def visited(mode, name, *values, **options):
        with Session("s", mode=mode, **options) as session:
            url = service.url if request.param == "site" else session.url("wiki")
            return [requests.get(f"{url}/{name}", headers={name: each}).text for each in values]

    service = visited.service = standin(page)
    if request.param == "site":
        configure({}, sites=["127.0.0.1"])
    else:
        configure({"wiki": {"url": service.url, "routes": [{"path": "/*", "read_only": True}]}})
    return visited


@pytest.mark.parametrize(
    ("name", "first", "second", "third"),
    [("Accept-Language", "de", "ru", "en"), ("Accept", "text/html", "text/markdown", "text/csv")],
)
def test_a_page_that_varies_is_served_in_each_visitors_form(visit, name, first, second, third):
    assert visit("record", name, first, second, first) == [first, second, first]
    assert visit("replay", name, second, first, second) == [second, first, second]
    with pytest.raises(MissError):
        visit("replay", name, third)
    assert visit("record", name, third, second) == [third, second]
    assert visit("replay", name, second, third, first) == [second, third, first]
    assert len(visit.service.seen) == 3


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Cookie", ["a=1", "a=2", "a=3"]),
        ("User-Agent", ["curl/8", "httpx/1", "requests/2"]),
        ("Accept-Encoding", ["gzip", "identity", "deflate"]),
    ],
)
def test_cookies_the_user_agent_and_the_encoding_never_count(visit, name, values):
    first, second = visit("record", name, *values[:2])
    assert [second, *visit("replay", name, values[2])] == [first, first]
    assert len(visit.service.seen) == 1
