"""Format 2 is settled: this file must keep its id and its answers, here and in a second reader."""

import json
import shutil
from datetime import datetime
from pathlib import Path

import httpx
import pytest

from ragsnap.proxy import Session
from ragsnap.store.schema import format_of
from ragsnap.store.snapshot import Snapshot
from support.batches import vector
from support.command import ragsnap
from support.data import FIXTURES
from support.second_reader import SecondReader

ID = "5cfde7d5b49e4e5ec825afc621e196e2420d485c75f717e08ac6f19098e5e6ff"
FILE = Path("sealed.ragsnap")
REPLIES = json.loads((FIXTURES / "format-2" / "replies.json").read_bytes())
*CHATS, EMBEDDINGS, OWN_BATCH = REPLIES


@pytest.fixture(autouse=True)
def copied(here):
    shutil.copy(FIXTURES / "format-2" / FILE, FILE)


@pytest.fixture
def ask():
    with Session(FILE) as session, httpx.Client(trust_env=False) as http:

        def post(path, body):
            _, upstream, rest = path.split("/", 2)
            return http.post(f"{session.url(upstream)}/{rest}", json=body).raise_for_status()

        yield post
    assert FILE.read_bytes() == (FIXTURES / "format-2" / FILE).read_bytes()


def test_it_keeps_its_id_and_its_notes():
    assert ragsnap("snapshot", "verify", FILE, "--json").json["id"] == ID
    with Snapshot(FILE) as snapshot:
        entries = list(snapshot.entries())
    assert (format_of(FILE), len(entries)) == (2, 13)
    assert {(each.utc_offset, each.versions) for each in entries} == {(19800, ("0a1b",))}
    assert sum(each.milliseconds for each in entries) == 267


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_it_keeps_its_id_through_export_and_import(suffix):
    ragsnap("snapshot", "export", FILE, "-o", f"copy.{suffix}")
    ragsnap("snapshot", "import", f"copy.{suffix}", "--name", "copy")
    assert ragsnap("snapshot", "verify", "copy", "--json").json["id"] == ID


def test_it_replays_what_was_recorded(ask):
    for each in REPLIES:
        assert ask(each["path"], each["request"]).text == each["answer"]


@pytest.mark.parametrize(
    ("recorded", "asked", "match"),
    [
        ("What is open?", "It is {now:%Y-%m-%d %H:%M:%S}. What is open?", "clock"),
        ("Sum up", "Sum up:\nthe second source\nthe first source", "lines"),
        ("This is trace", "This is trace-4711. Go on.", None),
    ],
)
def test_its_match_rules_apply(ask, recorded, asked, match):
    [chat] = [each for each in CHATS if recorded in json.dumps(each["request"])]
    messages = [{"role": "user", "content": asked.format(now=datetime.now())}]
    reply = ask(chat["path"], chat["request"] | {"messages": messages})
    assert (reply.text, reply.headers.get("x-ragsnap-match")) == (chat["answer"], match)


def test_its_items_answer_other_batches(ask):
    data = ask(EMBEDDINGS["path"], {"model": "m", "input": ["three", "eins"]}).json()["data"]
    by_index = {each["index"]: each["embedding"] for each in data}
    assert by_index == {0: vector("three"), 1: vector("eins")}
    reply = ask(OWN_BATCH["path"], {"model": "m", "input": ["пять", "vier"]})
    assert reply.json()["embeddings"] == [vector("пять"), vector("vier")]


def test_a_second_reader_finds_the_same_id_keys_and_answers():
    reader = SecondReader(FILE)
    assert reader.id() == ID
    assert [reader.key(row) for row in reader.exchanges] == [row["key"] for row in reader.exchanges]
    assert sum(reader.has_base(row["request_body"]) for row in reader.exchanges) == 3
    answers = {
        reader.body(row["request_body"]).decode(): reader.body(row["body"]).decode()
        for row in reader.exchanges
    }
    assert [answers[json.dumps(each["request"])] for each in CHATS] == [
        each["answer"] for each in CHATS
    ]
