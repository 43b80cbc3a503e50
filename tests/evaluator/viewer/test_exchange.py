import re

import pytest

from support.browsed import chatted, extracted, saved, searched, visited
from support.viewer import client, viewer


@pytest.fixture
def http():
    with viewer() as link, client(link) as opened:
        yield opened


def shown(http, exchange, path="exchange", **query):
    query = {"snapshot": "web", "key": exchange.key.hex(), **query}
    return http.get(f"/snapshots/{path}", params=query)


def highlights(reply):
    return re.findall("<mark>(.*?)</mark>", reply.text, re.DOTALL)


def test_each_passage_is_highlighted_and_one_that_is_absent_is_named(http):
    page = extracted("https://a.example/", "Die Straße ist lang.\nЁж  спит. <b>Ende</b>")
    saved("web", page)
    reply = shown(http, page, highlight=["STRASSE ist", "еж спит", "Betriebsrat"])
    assert highlights(reply) == ["Straße ist", "Ёж  спит"]
    assert "Not in the text below: “Betriebsrat”" in reply.text
    assert "&lt;b&gt;Ende" in reply.text
    assert reply.text.count("highlight=Betriebsrat") == 3  # The tabs keep every highlight.


def test_searched_words_are_highlighted_within_longer_words(http):
    talk = chatted("Wer wählt den Betriebsrat?", "Der Rat wird gewählt.")
    saved("web", talk)
    reply = shown(http, talk, q="rat")
    assert "Conversation with m" in reply.text
    assert highlights(reply) == ["rat", "Rat"]


def test_a_huge_text_is_cut_around_its_highlight(http):
    page = extracted("https://a.example/", "Wort " * 60_000 + "das Ziel")
    saved("web", page)
    reply = shown(http, page, highlight="das Ziel")
    assert highlights(reply) == ["das Ziel"]
    assert "280,000 characters before this are left out" in reply.text


def test_the_answers_of_a_sequence_lead_to_each_other(http):
    first, second = chatted("?", "eins"), chatted("?", "zwei", position=1)
    saved("web", first, second)
    assert "eins" in shown(http, first).text
    assert "position=1" in shown(http, first).text
    assert "zwei" in shown(http, first, position=1).text


def test_raw_bytes_are_text_on_the_page_and_an_attachment_as_a_download(http):
    body = "<script>alert('Привет')</script>".encode("cp1251")
    page = visited("https://a.example/", body, "text/html; charset=windows-1251")
    saved("web", page)
    assert "&lt;script&gt;alert(&#39;Привет" in shown(http, page, raw="answer").text
    download = shown(http, page, "body")
    assert download.content == body
    assert download.headers["content-type"] == "application/octet-stream"
    assert download.headers["content-disposition"].startswith("attachment;")


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"snapshot": "../web"}, 404),
        ({"key": "я"}, 404),
        ({"position": "9" * 30}, 404),
        ({"position": "x"}, 400),
        ({"raw": "both"}, 400),
    ],
)
@pytest.mark.parametrize("path", ["exchange", "body"])
def test_a_wrong_address_is_explained(http, path, query, status):
    found = searched("Rat", {"https://a.example/": "Text"})
    saved("web", found)
    assert shown(http, found, path).status_code == 200
    assert shown(http, found, path, **query).status_code == status
