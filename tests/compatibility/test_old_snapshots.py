import json
from pathlib import Path

import httpx
import pytest

from ragsnap.evaluator import replay
from ragsnap.proxy import Session
from ragsnap.store.snapshot import Snapshot
from support.command import ragsnap

WORKING, SEALED = "snapshots/working.ragsnap", "exports/sealed.ragsnap"


def read(name):
    return json.loads(Path(name).read_bytes())


def id_of(snapshot):
    return ragsnap("snapshot", "show", snapshot, "--json").json["id"]


def assert_replays_what_was_recorded(snapshot):
    """The requests carry another key than the recording's, and another multipart boundary."""
    text = Path("requests.json").read_text(encoding="utf-8")
    requests = json.loads(text.replace("a-key-for", "another-key-for").replace("cut", "seam"))
    replies = []
    with Session(snapshot) as session, httpx.Client(trust_env=False) as http:
        for request in requests:
            url = session.url(request.pop("upstream")) + request.pop("path")
            reply = http.request(url=url, **request)
            assert "x-ragsnap-match" not in reply.headers
            replies.append({"status": reply.status_code, "body": reply.text})
    assert replies == read("replies.json")
    assert session.receipt().counts["hit"] == len(requests)
    assert session.receipt().provisional == 2


@pytest.mark.parametrize("snapshot", [WORKING, SEALED])
def test_a_snapshot_verifies_and_replays_and_keeps_its_id_and_bytes(snapshot):
    before = Path(snapshot).read_bytes()
    ragsnap("snapshot", "verify", snapshot)
    assert id_of(snapshot) == read("ids.json")["working"]
    assert_replays_what_was_recorded(snapshot)
    assert Path(snapshot).read_bytes() == before


@pytest.mark.parametrize("name", ["sealed.ragsnap", "working.jsonl", "working.har"])
def test_an_export_imports_with_its_id_and_replays(name):
    ragsnap("snapshot", "import", f"exports/{name}", "--name", "copy")
    assert id_of("copy") == read("ids.json")[name]
    assert_replays_what_was_recorded("copy")


def test_pages_json_imports_with_its_id_and_its_pages():
    ragsnap("snapshot", "import", "exports/pages.json", "--name", "copy")
    assert id_of("copy") == read("ids.json")["pages.json"]
    found = dict(replay("copy", lambda query, results: (query, results)))
    assert found["Wie viele Tage Urlaub?"][0].content == "Die Kündigungsfrist beträgt vier Wochen."


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_a_snapshot_keeps_its_id_through_export_and_import(suffix):
    ragsnap("snapshot", "export", "working", "-o", f"again.{suffix}")
    ragsnap("snapshot", "import", f"again.{suffix}", "--name", "copy")
    assert id_of("copy") == read("ids.json")["working"]


@pytest.mark.parametrize("into", ["working", "new"])
def test_a_snapshot_can_be_recorded_into_and_merged_with_a_new_one(upstream, into):
    upstreams = {"plain": upstream.url}
    with Session(into, mode="record", upstreams=upstreams) as session:
        recorded = httpx.get(f"{session.url('plain')}/added", trust_env=False)
    ragsnap("snapshot", "merge", SEALED, into, "--into", "both")
    ragsnap("snapshot", "verify", "both")
    assert_replays_what_was_recorded("both")
    with Session("both") as session:
        assert httpx.get(f"{session.url('plain')}/added", trust_env=False).text == recorded.text


def test_the_jsonl_of_an_old_snapshot_is_what_the_old_release_wrote():
    ragsnap("snapshot", "export", "working", "-o", "again.jsonl")
    assert Path("again.jsonl").read_bytes() == Path("exports/working.jsonl").read_bytes()


@pytest.mark.parametrize("name", ["sealed.ragsnap", "working.jsonl", "working.har"])
def test_an_old_export_has_no_durations_zones_or_versions(name):
    ragsnap("snapshot", "import", f"exports/{name}", "--name", "copy")
    with Snapshot(Path("snapshots/copy.ragsnap")) as snapshot:
        found = {(each.milliseconds, each.utc_offset, each.versions) for each in snapshot.entries()}
    assert found == {(None, None, ())}
