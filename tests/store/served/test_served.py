import asyncio
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from ragsnap.store.served import snapshot as served
from ragsnap.store.served.pool import Pool
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verify
from ragsnap.traffic.errors import InputError
from support.rig import outcome
from support.snapshots import SEARCH, exchange, snapshot_of


def test_a_copy_made_while_the_proxy_records_is_whole(rig, here):
    for number in range(20):
        rig.get(f"/api/{number}")
    shutil.copy(rig.file, here / "copy")
    with Snapshot(here / "copy") as copy:
        assert (verify(copy), copy.id()) == (20, rig.status()["snapshot"]["id"])


def test_replay_changes_no_byte_and_a_small_cache_changes_no_answer(start, here, monkeypatch):
    monkeypatch.setattr(served, "CACHE_BYTES", 2000)
    snapshot_of(path := here / "snapshots/s.ragsnap", *"abcdef")
    before = path.read_bytes()
    rig = start({}, "replay")
    for query in "abcdefabcdefaa":
        assert rig.post("/search/api/v1/search", json={"query": query}).json() == {
            "for": {"query": query}
        }
    assert outcome(rig.post("/search/api/v1/search", json={})) == "miss"
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_second_recorder_is_refused_until_the_first_stops(start, rig, upstream):
    with pytest.raises(InputError, match="Another process is recording"):
        start({"api": upstream.url})
    rig.switch("replay")
    assert outcome(start({"api": upstream.url}).get("/api/x")) == "recorded"
    assert outcome(rig.get("/api/x")) == "hit"


def test_a_commit_that_a_kill_interrupted_is_rolled_back(here):
    snapshot_id = snapshot_of(here / "s", *map(str, range(300)))
    with closing(sqlite3.connect(here / "s")) as db:
        db.execute("PRAGMA cache_size=1")  # so that pages reach the file before the commit
        db.execute("UPDATE exchanges SET status = 500")
        for suffix in ("", "-journal"):
            shutil.copy(here / f"s{suffix}", here / f"killed{suffix}")
    with Snapshot(here / "killed") as snapshot:
        assert snapshot.id() == snapshot_id


async def test_an_id_taken_while_recording_is_that_of_one_moment(here, monkeypatch):
    before = snapshot_of(here / "s", "kept", exchange("dead", status=500))
    shelf, scanning, written = Pool(), threading.Event(), threading.Event()
    snapshot = await shelf.borrow(here / "s", record=True)
    scan = Snapshot.id_as_of
    monkeypatch.setattr(
        Snapshot, "id_as_of", lambda *args: scanning.set() or (written.wait(10) and scan(*args))
    )
    taken = asyncio.create_task(snapshot.id())
    await asyncio.to_thread(scanning.wait, 10)
    for query in ("dead", "new"):
        await snapshot.keep(exchange(query), SEARCH)
    written.set()
    assert await taken == before
    assert await snapshot.id() == snapshot_of(here / "after", "kept", "dead", "new")
    await shelf.give_back(snapshot, record=True)


def test_the_id_is_the_same_read_whole_or_in_slices(here, monkeypatch):
    whole = snapshot_of(here / "s", *map(str, range(40)))
    monkeypatch.setattr("ragsnap.store.snapshot._FEW_PAGES", 0)
    with Snapshot(here / "s") as snapshot:
        assert snapshot.id() == whole
