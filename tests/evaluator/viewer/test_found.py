"""Whatever a search finds, the page that it links to shows and marks."""

import gzip
import html
import json
import random
import re
from urllib.parse import quote

import pytest

from ragsnap.evaluator.viewer.snapshots import jobs
from ragsnap.store.fulltext.query import plain
from support.browsed import chatted, extracted, posted, saved, searched, visited
from support.viewer import client, viewer

A = "https://a.example/"
ARTICLE = f"<article>{'<p>Der Stadtrat hat lange beraten, und alles vertagt.</p>' * 20}</article>"


@pytest.fixture
def http(monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 60)
    with viewer() as link, client(link) as opened:
        yield opened


def links(reply):
    return [
        html.unescape(each) for each in re.findall('href="(/snapshots/exchange[^"]*)', reply.text)
    ]


def marks(reply):
    return [html.unescape(each) for each in re.findall("<mark>(.*?)</mark>", reply.text, re.DOTALL)]


def hiding_places(text):
    entities = text.encode("ascii", "xmlcharrefreplace").decode()
    pages = [
        f"<title>{text}</title>{ARTICLE}",
        f'{ARTICLE}<div id="comments"><p>{entities}</p></div>',
        f"<nav>{text[:3]}<b>{text[3:]}</b></nav>{ARTICLE}",
        f'{ARTICLE}<img alt="{text}">',
        f"{ARTICLE}<script>x = {json.dumps(text)}</script>",
    ]
    return [
        *(visited(f"{A}{n}", page) for n, page in enumerate(pages)),
        visited(f"{A}json", json.dumps({"a": json.dumps([text])}), "application/json"),
        visited(f"{A}plain", json.dumps(text), "text/plain"),
        visited(f"{A}dead", text, status=404),
        visited(f"{A}map.gz", gzip.compress(text.encode()), "application/gzip"),
        visited(f"{A}?q={quote(text)}", ARTICLE),
        posted("tavily", "/search", {"query": "a"}, {"answer": text, "results": []}),
        posted("tavily", "/search", {"query": "b", "topic": text}, {"results": []}),
        posted("tavily", "/search", {"query": "c"}, {text: "\ud800", "results": []}),
        searched("d", {A + quote(text): "Text"}),
        extracted(A, "Wort " * 41_000 + quote(text)),
        chatted("?", json.dumps({"said": text})),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_whatever_is_found_is_shown_and_marked(http, seed):
    rng = random.Random(seed)
    text = " ".join(rng.sample(["Отпуск", "ёлка", "Größe", "Maß", "İzin", "ﬁnden"], 4))
    exchanges = hiding_places(text)
    saved("web", *exchanges)
    words = plain(text)[rng.randrange(4) : -rng.randrange(1, 4)].strip()
    found = links(http.get("/snapshots/one", params={"snapshot": "web", "q": words}))
    assert len(found) == len(exchanges)
    for link in found:
        page = http.get(link)
        assert any(words in plain(mark) for mark in marks(page)), link
        assert "Not in the text below" not in page.text


def test_each_place_is_shown_once(http):
    results = [{"url": A, "content": "Der Urlaub dauert vier Wochen."}]
    answer = {"answer": "Urlaub: 28 Tage", "results": results, "related": ["Urlaub im Mai"]}
    saved("web", posted("tavily", "/search", {"query": "Wie lange ist Urlaub?"}, answer))
    [link] = links(http.get("/snapshots/one?snapshot=web&q=urlaub"))
    assert marks(http.get(link)) == ["Urlaub"] * 4
    assert "Urlaub: 28 Tage" in http.get(link.replace("q=urlaub", "")).text


@pytest.mark.parametrize(
    ("written", "header", "meta"),
    [
        ("utf-8", "iso-8859-1", ""),
        ("utf-8", "windows-1251", "windows-1251"),
        ("cp1251", "iso-8859-1", "windows-1251"),
        ("koi8-r", "utf-8", "koi8-r"),
        ("utf-16", "utf-8", ""),
    ],
)
def test_a_mislabelled_page_is_decoded_in_one_way(http, written, header, meta):
    said = "Отпуск длится 28 дней."
    body = f'<meta charset="{meta}"><p>{said}</p>'.encode(written)
    saved("web", visited(A, body, f"text/html; charset={header}"))
    [link] = links(http.get("/snapshots/one?snapshot=web&q=отпуск"))
    for page in (link, f"{link}&raw=answer", link.partition("&q=")[0]):
        assert http.get(page).text.count("длится 28 дней") == 1


def test_each_row_of_a_diff_opens_its_exchanges(http):
    for name, said in (("old", "Früher"), ("new", "Heute")):
        saved(
            name,
            searched("Rat", {A + name: said}),
            extracted(A, said),
            visited(A, f"<p>{said}</p>"),
            chatted("?", "Ja"),
            chatted("?", said, position=1),
            chatted(said, "Ja"),
        )
    for part, rows in (("rankings", 1), ("pages", 2), ("others", 2)):
        found = links(http.get(f"/snapshots/diff?a=old&b=new&part={part}"))
        assert len(found) == 2 * rows
        for link in found:
            assert ("Früher" if "snapshot=old" in link else "Heute") in http.get(link).text
