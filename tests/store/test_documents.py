"""Every reader of a snapshot finds the same text for a page, however its URL is spelt."""

import json
import warnings
from pathlib import Path

import pytest

from ragsnap.evaluator import replay
from ragsnap.evaluator.judgements.texts import best_text, frozen_texts
from ragsnap.evaluator.sources.diff import diff
from ragsnap.proxy.approximate.index import UpstreamReader, open_index
from ragsnap.proxy.config import load_config
from ragsnap.store.documents import Documents, PageText, TextKind, content_of
from ragsnap.store.fulltext.hits import search
from ragsnap.store.sharing.pages_json import export_lines
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.writer import create
from ragsnap.traffic.content.exchange import ToolUse
from ragsnap.traffic.content.tokens import bill_of
from ragsnap.traffic.key import Matcher
from ragsnap.traffic.messages import Exchange, Request, Response
from ragsnap.traffic.protocols.pages import SITES, page_request
from ragsnap.traffic.upstream import StoredUpstream, Upstream, completed, unaddressed
from ragsnap.traffic.urls import identity
from support.snapshots import JSON

PAGE, OTHER = "https://x.example/a", "https://x.example/b"
LISTED = f"{PAGE}?utm_source=x"
TEXT = "Ein Zebra steht im Stall."
PRESETS = {name: name for name in ("srezai", "tavily", "jina", "mcp", "lightrag")} | {SITES: "site"}
PRESETS["plain"] = None
UPSTREAMS = {
    name: StoredUpstream(name, preset, unaddressed(preset).matching())
    for name, preset in PRESETS.items()
}


def stored(request, answer):
    keyed = Matcher(UPSTREAMS[request.upstream].rules).identify(request)
    return Exchange(keyed.key, keyed.request, answer, 1_790_000_000, answer.status >= 400)


def post(upstream, path, asked, answer, status=200):
    request = Request(upstream, "POST", path, JSON, json.dumps(asked).encode())
    return stored(request, Response(status, JSON, json.dumps(answer).encode()))


def found(url, query="q", **more):
    results = [{"url": url, "title": "T", "content": "Auszug", **more}]
    return post("srezai", "/search", {"query": query}, {"results": results})


def read(url, text, status=200):
    return [post("srezai", "/read", {"url": url}, {"url": url, "markdown": text}, status)]


def in_path(url, text):
    return [stored(Request("jina", "GET", f"/{url}"), Response(200, (), text.encode()))]


def batch(url, text):
    """The service reorders the pages, and names each in a spelling of its own."""
    results = [{"url": f"{OTHER}/", "raw_content": "B"}, {"url": PAGE, "raw_content": text}]
    return [post("tavily", "/extract", {"urls": [url, OTHER]}, {"results": results})]


def site(url, text, status=200):
    answer = Response(status, (("content-type", "text/plain"),), text.encode())
    return [stored(page_request(url), answer)]


def redirect(url, text, status=200):
    moved = Response(301, (("location", OTHER),), b"")
    return [stored(page_request(url), moved), *site(OTHER, text, status)]


def snapshot(*exchanges, name="s"):
    path = Path(f"snapshots/{name}.ragsnap")
    path.parent.mkdir(exist_ok=True)
    used = {each.request.upstream for each in exchanges}
    create(path, {name: UPSTREAMS[name] for name in used}, exchanges)
    return Snapshot(path)


def assert_all_agree(file, url, state, text):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always", UserWarning)
        result = replay("s", lambda _, results: results[0])[0]
    assert (result.state, result.content) == (state, text)
    assert any("never read" in str(each.message) for each in warned) == (state == "unread")
    exported = json.loads("".join(export_lines(file, {})))
    assert exported["queries"][0]["results"][0]["content"] == text
    pooled = best_text(frozen_texts(file, {}, [url])[identity(url)], "q")
    assert pooled == (text or "[Search snippet] Auszug")
    known = {
        name: UpstreamReader(unaddressed(each.preset), Matcher(each.rules))
        for name, each in file.upstreams().items()
    }
    index = open_index(file, known)
    assert bool(index.execute("SELECT 1 FROM page_words('zebra')").fetchall()) == bool(text)
    index.close()


@pytest.mark.parametrize("reader", [read, in_path, batch, site, redirect])
@pytest.mark.parametrize(
    ("listed", "asked"),
    [(LISTED, PAGE), (PAGE, LISTED), (f"{PAGE}#top", "http://www.X.example/%61/")],
)
def test_a_page_that_was_read_by_another_spelling_has_its_text(reader, listed, asked, caplog):
    with snapshot(found(listed), *reader(asked, TEXT)) as file:
        assert_all_agree(file, listed, "read", TEXT)
    assert ("no exported search lists" in caplog.text) == (reader is batch)  # its other page


@pytest.mark.parametrize("reader", [read, site, redirect])
def test_a_dead_page_is_dead_by_any_spelling_and_its_error_is_no_text(reader):
    with snapshot(found(LISTED), *reader(PAGE, TEXT, 404)) as file:
        assert_all_agree(file, LISTED, "dead", "")


def test_a_readers_outage_is_no_dead_page():
    outage = post("srezai", "/read", {"url": PAGE}, {"code": "service_unavailable"}, 503)
    with snapshot(found(LISTED), outage) as file:
        assert_all_agree(file, LISTED, "unread", "")


@pytest.mark.parametrize("listed", [f"{PAGE}?id=2", f"{PAGE}#/faq"])
def test_another_page_at_the_same_path_lends_no_text(listed):
    with snapshot(found(listed), *read(PAGE, TEXT)) as file:
        assert_all_agree(file, listed, "unread", "")


def test_a_reader_that_is_sent_no_fragment_has_read_the_page_all_the_same():
    with snapshot(found(f"{PAGE}#/faq"), *in_path(PAGE, TEXT)) as file:
        assert_all_agree(file, f"{PAGE}#/faq", "read", TEXT)


def test_a_text_that_came_with_another_search_counts():
    with snapshot(found(LISTED), found(PAGE, "z", rawContent=TEXT)) as file:
        assert_all_agree(file, LISTED, "read", TEXT)


def test_each_spelling_keeps_the_text_that_was_read_for_it():
    with snapshot(*read(PAGE, "Kurz."), *read(LISTED, TEXT)) as file:
        texts = [Documents(file, {}).text_of(url).text for url in (PAGE, LISTED, f"{PAGE}/")]
    assert texts == ["Kurz.", TEXT, TEXT]


def test_a_tools_result_is_a_tool_use_to_every_reader_and_is_named_as_left_out(caplog):
    params = {"name": "tavily_extract", "arguments": {"urls": [PAGE]}}
    call = {"jsonrpc": "2.0", "id": 0, "method": "tools/call", "params": params}
    result = {"content": [{"type": "text", "text": TEXT}]}
    used = post("mcp", "/", call, {"jsonrpc": "2.0", "id": 0, "result": result})
    assert isinstance(content_of(used, unaddressed("mcp")), ToolUse)
    with snapshot(found(LISTED), used) as file:
        assert_all_agree(file, LISTED, "unread", "")
    assert "Left out 1 request to 'mcp'" in caplog.text


@pytest.mark.parametrize("reader", [read, in_path, batch, site])
@pytest.mark.parametrize("now", [TEXT, "Es ist fort."])
def test_the_diff_compares_a_page_across_spellings(reader, now):
    with (
        snapshot(found(LISTED), *reader(LISTED, TEXT)) as first,
        snapshot(found(PAGE), *reader(PAGE, now), name="now") as second,
    ):
        changes = diff(first, second, load_config())
    assert not changes.rankings
    expected = [] if now == TEXT else [[f"-{TEXT}", f"+{now}"]]
    assert [page.diff for page in changes.pages] == expected


def test_a_read_of_another_length_is_no_change_of_the_page():
    short = post("srezai", "/read", {"url": PAGE, "maxChars": 3}, {"markdown": TEXT[:3]})
    with snapshot(*read(LISTED, TEXT)) as first, snapshot(short, name="now") as second:
        assert not diff(first, second, load_config()).pages


@pytest.mark.parametrize("words", [LISTED, PAGE])
def test_a_search_for_a_url_finds_its_result_and_its_read(words):
    with snapshot(found(LISTED), *read(PAGE, TEXT), *read(OTHER, "B")) as file:
        assert len(search(file, words)) == 2


@pytest.mark.parametrize(
    ("upstream", "path", "reply"),
    [
        (
            "lightrag",
            "/query/data",
            {"data": {"chunks": [{"file_path": "x/a.md", "content": TEXT}]}},
        ),
        ("plain", "/rag/query/data", {"chunks": [{"file_path": "a.md", "content": TEXT}]}),
        (
            "lightrag",
            "/query",
            {"response": "Ja", "references": [{"file_path": "a.md", "content": [TEXT]}]},
        ),
    ],
)
def test_lightrags_chunks_are_texts_of_their_file(upstream, path, reply):
    with snapshot(post(upstream, path, {"query": "q"}, reply)) as file:
        assert Documents(file, {}).texts_of("a.md") == {PageText(TextKind.CHUNK, TEXT, "q")}


def test_a_providers_tokens_are_data_and_change_no_key():
    tokens = {"within": "used", "input": "in", "output": [["out", "thought"]]}
    own = completed("llm", Upstream.model_validate({"tokens": tokens, "citations": "$..link"}))
    answer = Response(200, JSON, b'{"used": {"in": 3, "out": 4, "thought": 5}}')
    [charge] = bill_of(Request("llm", "POST", "/chat", (), b""), answer, own.tokens).charges
    assert charge.units == {"input_tokens": 3, "output_tokens": 9}
    assert own.matching() == completed("llm", Upstream()).matching()
