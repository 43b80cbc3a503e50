import base64
import gzip
import json
import random

import pytest

from ragsnap.traffic.messages import Request, Response
from support.browsed import NOON, chatted, posted, recorded, saved, searched, visited
from support.command import ragsnap


def streamed(kind, lines):
    request = Request("openai", "POST", "/chat/completions", (), b"{}")
    return recorded(request, Response(200, (("content-type", kind),), "".join(lines).encode()))


def deltas(*pieces):
    events = ({"choices": [{"index": n, "delta": {"content": text}}]} for n, text in pieces)
    return streamed("text/event-stream", (f"data: {json.dumps(each)}\n\n" for each in events))


def form(body):
    headers = (("content-type", "application/x-www-form-urlencoded"),)
    return recorded(Request("tavily", "POST", "/form", headers, body), Response(200))


URL = "https://a.example/"
WRITTEN = {
    "JSON escapes": chatted("?", "Größe ёлки"),
    "JSON in JSON": chatted("?", json.dumps({"q": "Größe\nёлки"})),
    "a target": visited(f"{URL}?q=Gr%C3%B6%C3%9Fe+%D1%91%D0%BB%D0%BA%D0%B8", ""),
    "a form": form(b"q=Gr%C3%B6%C3%9Fe+%D1%91%D0%BB%D0%BA%D0%B8"),
    "entities": visited(URL, "Gr&ouml;&szlig;e&nbsp;&#1105;&#x43B;ки"),
    "tags": visited(URL, "<td><b>Grö</b>&shy;ße</td><td>ёлки</td>"),
    "combining marks": chatted("Gro\u0308ße е\u0308лки", "!"),
    "a charset": visited(URL, "Gr&ouml;sse ёлки".encode("cp1251"), "text/html; charset=cp1251"),
    "gzip": visited(URL, gzip.compress("Größe ёлки".encode()), "application/gzip"),
    "two choices in turns": deltas((0, "Grö"), (1, "Nein"), (0, "ße ё"), (1, "."), (0, "лки")),
    "lines": streamed(
        "application/x-ndjson",
        (json.dumps({"response": piece}) + "\n" for piece in ("Grö", "ße ёл", "ки")),
    ),
    "events that are no JSON": streamed("text/event-stream", ["data: {}\n\ndata: Größe ёлки\n\n"]),
}


def found(*arguments):
    return ragsnap("snapshot", "search", "web", *arguments, "--json").json


@pytest.mark.parametrize("way", WRITTEN)
def test_words_are_found_however_they_are_written(way):
    saved("web", WRITTEN[way], searched("Größe", {URL: "ёлки"}))
    assert [hit["key"] for hit in found("GRÖSSE ЕЛКИ")] == [WRITTEN[way].key.hex()]


def test_a_hit_shows_the_words_as_recorded_and_cannot_steer_a_terminal():
    talk = chatted("Wie groß?", "Sehr GROSS.\x1b[2J")
    saved("web", talk)
    assert found("gross")[0]["matches"]["request"] == {
        "before": "Wie ",
        "match": "groß",
        "after": "?",
    }
    printed = ragsnap("snapshot", "search", "web", "gross").out
    assert printed.startswith(talk.key.hex()[:12])
    assert "  answer   Sehr GROSS.\\x1b[2J\n" in printed


def test_hits_and_requests_come_in_the_order_of_recording():
    talks = [chatted(f"Frage {9 - number}", "Ja", at=NOON + number) for number in range(6)]
    saved("web", *talks)
    keys = [talk.key.hex() for talk in talks]
    assert [hit["key"] for hit in found("frage")] == keys
    assert [row["key"] for row in ragsnap("snapshot", "requests", "web", "--json").json] == keys


def test_numbers_and_names_are_found_but_not_the_inside_of_a_vector():
    packed = base64.b64encode(random.Random(1).randbytes(3000)).decode()
    answer = {"vector": [0.123456], "packed": packed, "total_tokens": 4711}
    saved("web", posted("openai", "/other", {}, answer))
    assert found("4711") and found("total_tokens")
    assert found("123456") == found(packed[100:106]) == []


def test_what_was_not_searched_or_not_found_is_said():
    saved("web", visited(URL, b"\x89PNG\0Rat", "image/png"), chatted("Rat", "Ja"))
    assert found("Rat", "--upstream", "ragsnap-sites") == []
    result = ragsnap("snapshot", "search", "web", "Tat")
    assert "1 exchange has a binary body" in result.err
    assert "No exchange in web has 'Tat'" in result.err
    assert "nothing to search for" in ragsnap("snapshot", "search", "web", " ", status=2).err
    wrong = ragsnap("snapshot", "search", "web", "Rat", "--upstream", "opnai", status=2)
    assert "Did you mean 'openai'" in wrong.err
