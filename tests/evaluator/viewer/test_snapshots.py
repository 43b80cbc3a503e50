import html
import os
import re
import threading
from pathlib import Path

import pytest

from ragsnap.evaluator.viewer.snapshots import jobs
from ragsnap.store.fulltext.index import FullTextIndex
from support.browsed import NOON, chatted, extracted, saved, searched, visited
from support.command import ragsnap
from support.rig import outcome
from support.viewer import client, viewer

A, B = "https://a.example/", "https://b.example/"


@pytest.fixture
def http(monkeypatch):
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 60)
    with viewer() as link, client(link) as opened:
        yield opened


def one(http, **query):
    return http.get("/snapshots/one", params={"snapshot": "web", **query})


def subjects(reply):
    found = re.findall(r'<a href="/snapshots/exchange[^"]*">(.*?)</a>', reply.text)
    return [html.unescape(each) for each in found]


def test_the_list_has_the_commands_ids_and_names_a_file_that_it_cannot_read(http):
    assert "ragsnap serve --mode record" in http.get("/snapshots").text
    saved("web", chatted("?", "Ja"))
    Path("snapshots/broken.ragsnap").write_text("no snapshot", encoding="utf-8")
    listed = http.get("/snapshots").text
    assert ragsnap("snapshot", "show", "web", "--json").json["id"][:12] in listed
    assert "broken.ragsnap is not a ragsnap snapshot" in listed


def test_exchanges_are_named_by_their_subject_in_the_order_of_recording(http):
    saved(
        "web",
        searched("Ёж <b>", {A: "Text"}, at=NOON),
        extracted(A, "Text", at=NOON + 1),
        visited(f"{B}%C3%BC", "Text", at=NOON + 2),
        chatted("Wer?", "Er.", at=NOON + 3),
    )
    assert subjects(one(http)) == ["Ёж <b>", A, f"{B}ü", "Wer?"]
    assert "Ёж &lt;b&gt;" in one(http).text
    assert subjects(one(http, upstream="tavily")) == ["Ёж <b>", A]
    assert subjects(one(http, upstream="tavily", q="ЕЖ")) == ["Ёж <b>"]
    assert "<mark>Ёж</mark>" in one(http, q="ЕЖ").text
    assert "No exchange of openai has “Text”" in one(http, upstream="openai", q="Text").text


def test_pages_hold_every_exchange_once_and_state_no_total_that_is_not_known(http):
    asked = [f"Frage {number}" for number in range(260)]
    saved("web", *(chatted(text, "Ja", at=NOON + n) for n, text in enumerate(asked)))
    for words in ("", "frage"):
        pages = [one(http, q=words, page=number) for number in range(1, 7)]
        assert [subject for page in pages for subject in subjects(page)] == asked
    assert "Found in more than 250 exchanges" in pages[0].text
    assert "of 250" not in pages[0].text
    assert "251 to 260 of 260" in one(http, q="frage", page="9" * 30).text


def test_a_search_says_what_it_left_out(http):
    saved("web", visited(A, b"\x89PNG\0Rat", "image/png"), chatted("Rat", "Ja"))
    assert "1 exchange has a binary body" in one(http, q="Rat").text
    assert "binary" not in one(http, q="Rat", upstream="openai").text


def test_what_is_forgotten_is_no_longer_shown(http):
    secret = searched("Geheim", {A: "Text"})
    saved("web", secret, chatted("Offen", "Ja"))
    saved("other", chatted("Offen", "Ja"))
    addresses = "one?snapshot=web", "one?snapshot=web&q=eheim", "diff?a=web&b=other"
    assert all("Geheim" in http.get(f"/snapshots/{each}").text for each in addresses)
    ragsnap("snapshot", "forget", "web", secret.key.hex(), "--yes")
    for reply in (http.get(f"/snapshots/{each}") for each in addresses):
        assert reply.status_code == 200
        assert "Geheim" not in reply.text


def test_a_long_build_shows_its_progress_and_runs_once(http, monkeypatch):
    saved("web", chatted("Rat", "Ja"))
    one(http)
    started, may_end, update, calls = threading.Event(), threading.Event(), FullTextIndex.update, []

    def slow(index, progress):
        calls.append(progress("Indexing", 3, 7))
        started.set()
        may_end.wait(60)
        update(index, progress)

    monkeypatch.setattr(FullTextIndex, "update", slow)
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    assert 'http-equiv="refresh"' in one(http, q="rat").text
    assert started.wait(60)
    assert "3 of 7 exchanges" in one(http, q="rat").text
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 60)
    may_end.set()
    assert subjects(one(http, q="rat")) == ["Rat"]
    assert len(calls) == 1


def test_a_recording_goes_on_in_the_middle_of_a_build_and_is_found_next(http, rig, monkeypatch):
    rig.post("/api/one", json={"query": "Rat eins"})
    rig.post("/api/two", json={"query": "Rat zwei"})
    update, outcomes = FullTextIndex.update, []

    def record(*_):
        # A lock that the build held here would keep this commit from ever ending.
        outcomes.append(outcome(rig.post("/api/more", json={"query": f"Rat {len(outcomes)}"})))

    with monkeypatch.context() as patched:
        patched.setattr(FullTextIndex, "update", lambda index, _: update(index, record))
        assert len(subjects(one(http, snapshot="s", q="rat"))) == 2
    assert outcomes == ["recorded"] * 2
    for words in ("", "rat"):
        shown = subjects(one(http, snapshot="s", q=words))
        assert sorted(shown) == ["Rat 0", "Rat 1", "Rat eins", "Rat zwei"]


def test_a_snapshot_outside_the_folder_is_not_read(http, tmp_path_factory):
    elsewhere = saved("web", chatted("Geheim", "Ja")).replace(
        tmp_path_factory.mktemp("x") / "w.ragsnap"
    )
    for name in (str(elsewhere), os.path.relpath(elsewhere), elsewhere.as_uri()):
        for view in ("one", "exchange", "body", "export", "diff"):
            reply = http.get(f"/snapshots/{view}", params={"snapshot": name, "a": name, "b": name})
            assert reply.status_code == 404
            assert "There is no snapshot" in reply.text


def test_a_diff_says_what_the_command_says(http):
    saved("old", searched("Rat", {A: "x"}), extracted(A, "Eins. Zwei."), chatted("?", "Ja"))
    assert "ragsnap drift old" in http.get("/snapshots/diff?a=old").text
    saved("new", searched("Rat", {B: "x"}), extracted(A, "Eins. <i>Drei."))
    assert 'value="new" selected' in http.get("/snapshots/diff?a=old").text
    address = "/snapshots/diff?a=old&b=new"
    shown = http.get(address).text
    summary = ragsnap("snapshot", "diff", "old", "new").out.split("\n\n")[1].splitlines()
    assert len(summary) == 3 and all(line in shown for line in summary)
    assert f"+ {B}" in shown and f"− {A}" in shown
    assert "+&lt;i&gt;Drei." in http.get(f"{address}&part=pages").text
    assert "only in the first" in http.get(f"{address}&part=others").text


def test_the_download_is_the_commands_export_and_viewing_changes_no_byte(http):
    file = saved("ёж", chatted("Rat", "Ja"))
    before = file.read_bytes(), file.stat().st_mtime_ns, sorted(file.parent.iterdir())
    for address in ("", "/one?snapshot=ёж&q=rat", "/diff?a=ёж&b=ёж"):
        assert http.get(f"/snapshots{address}").status_code == 200
    download = http.get("/snapshots/export?snapshot=ёж")
    assert before == (file.read_bytes(), file.stat().st_mtime_ns, sorted(file.parent.iterdir()))
    exported = Path(ragsnap("snapshot", "export", "ёж").out.strip())
    assert download.content == exported.read_bytes()
    assert download.headers["content-disposition"].endswith(f"%D1%91%D0%B6{exported.name[2:]}")


def test_a_key_is_pointed_out_before_the_download(http):
    key = "ghp_" + "aB3dE6gH9" * 4
    saved("web", chatted("?", f"Nimm {key}"))
    warning = http.get("/snapshots/export?snapshot=web")
    assert "may be a key" in warning.text and key not in warning.text
    assert http.get("/snapshots/export?snapshot=web&keys=allow").content.startswith(b"SQLite")


@pytest.mark.parametrize(
    ("address", "status", "words"),
    [
        ("one?snapshot=../web", 404, "There is no snapshot"),
        ("one?snapshot=web&upstream=opnai", 422, "Did you mean"),
        ("one?snapshot=web&q=%00", 422, "nothing to search for"),
        ("one?snapshot=web&page=x", 400, "must be a number"),
        ("diff?a=web&b=nope", 404, "There is no snapshot"),
        ("diff?a=web&b=web&part=x", 400, "must be one of"),
        ("export?snapshot=nope", 404, "There is no snapshot"),
    ],
)
def test_a_wrong_address_is_explained(http, address, status, words):
    saved("web", chatted("?", "Ja"))
    reply = http.get(f"/snapshots/{address}")
    assert reply.status_code == status
    assert words in reply.text
