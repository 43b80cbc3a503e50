"""Format 3 is settled: this file must keep its id and its answers, here and in a second reader."""

import json
import shutil
from datetime import datetime
from hashlib import sha256
from pathlib import Path

import pytest

from ragsnap.proxy.control import calls
from ragsnap.store.schema import format_of
from ragsnap.store.snapshot import Snapshot
from support.batches import vector
from support.command import ragsnap
from support.data import FIXTURES
from support.rig import sql
from support.second_reader import SecondReader

ID = "110c4dd7885a86876aacc9777f7402946f3c75f0728abe0ce6a4f0756714bb6f"
FILE = Path("snapshots/sealed.ragsnap")
REPLIES = json.loads((FIXTURES / "format-3" / "replies.json").read_bytes())
SHORTCUTS = "SELECT key, position, fingerprint, outline FROM exchanges"


@pytest.fixture(autouse=True)
def copied(here):
    FILE.parent.mkdir(exist_ok=True)
    shutil.copy(FIXTURES / "format-3" / FILE.name, FILE)


@pytest.fixture
def ask(start):
    rig = start({}, "replay", FILE.stem)
    rig.control.send(calls.restart_itemised("default", 0, {}, "0a1b", "00c0ffee00000a1b"))
    headers = {"content-type": "application/json"}
    yield lambda path, body: rig.post(path, content=json.dumps(body), headers=headers)
    assert FILE.read_bytes() == (FIXTURES / "format-3" / FILE.name).read_bytes()


def test_it_keeps_its_id_and_its_notes():
    """If a shortcut fails here, what it is derived by has changed: raise `shortcuts.METHOD`."""
    assert ragsnap("snapshot", "verify", FILE, "--json").json["id"] == ID
    with Snapshot(FILE) as snapshot:
        entries = list(snapshot.entries())
    assert (format_of(FILE), len(entries)) == (3, 13)
    assert {(each.utc_offset, each.versions) for each in entries} == {(19800, ("0a1b",))}
    assert len({each.moment for each in entries}) == 13
    assert {each.context.role for each in entries if each.context} == {"read", "sample", "write"}


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_it_keeps_its_id_and_its_shortcuts_through_export_and_import(suffix):
    ragsnap("snapshot", "export", FILE, "-o", f"copy.{suffix}")
    ragsnap("snapshot", "import", f"copy.{suffix}", "--name", "copy")
    assert ragsnap("snapshot", "verify", "copy", "--json").json["id"] == ID
    assert sorted(sql(FILE.with_stem("copy"), SHORTCUTS)) == sorted(sql(FILE, SHORTCUTS))


def test_it_replays_what_was_recorded(ask):
    for each in REPLIES:
        assert ask(each["path"], each["request"]).text == each["answer"]


def test_its_outlines_find_a_prompt_on_another_day(ask):
    [chat] = [each for each in REPLIES if "What is open?" in json.dumps(each["request"])]
    text = f"It is {datetime.now():%Y-%m-%d %H:%M:%S}. What is open?"
    reply = ask(chat["path"], chat["request"] | {"messages": [{"role": "user", "content": text}]})
    assert (reply.text, reply.headers.get("x-ragsnap-match")) == (chat["answer"], "clock")


def test_its_items_answer_other_batches(ask):
    data = ask("/openai/embeddings", {"model": "m", "input": ["three", "eins"]}).json()["data"]
    by_index = {each["index"]: each["embedding"] for each in data}
    assert by_index == {0: vector("three"), 1: vector("eins")}


def test_a_second_reader_finds_the_same_id_keys_fingerprints_and_answers():
    reader = SecondReader(FILE)
    assert reader.id() == ID
    assert [reader.key(row) for row in reader.exchanges] == [row["key"] for row in reader.exchanges]
    assert sum(reader.has_base(row["request_body"]) for row in reader.exchanges) == 2
    large = [row for row in reader.exchanges if row["fingerprint"]]
    assert len(large) == 3 and all(reader.fingerprint(row) == row["fingerprint"] for row in large)

    keys = {row["request_body"]: row["key"] for row in reader.exchanges}
    found = [(keys.get(sha256(json.dumps(e["request"]).encode()).digest()), e) for e in REPLIES]
    answers = [each["answer"].encode() for key, each in found if key]
    assert list(reader.replay(key for key, _ in found if key)) == answers
    assert len(answers) == 9  # all but the batch and the request with a suspect
