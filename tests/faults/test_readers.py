"""Commands and iterators that read a snapshot while proxies record into it and replay it."""

import itertools
import os
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from threading import Event

import httpx
import pytest

from ragsnap.evaluator import replay
from ragsnap.store import short_reads
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verified, verify
from ragsnap.store.writer import Packed, statements
from support.command import RAGSNAP, ragsnap, serve, spawned
from support.rig import outcome
from support.snapshots import SEARCH, exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")


def pages(number, size=2000):
    return [
        exchange(f"q{each}", {"results": [], "text": os.urandom(size).hex()})
        for each in range(number)
    ]


def commit(new, upstream=SEARCH):
    """Write as a recorder does, but fail at once if a reader holds the lock."""
    with closing(sqlite3.connect(FILE, timeout=0)) as db, db:
        db.execute("DELETE FROM exchanges WHERE provisional AND key = ?", [new.key])
        for statement, values in statements([Packed(new, upstream)]):
            db.execute(statement, values)


@pytest.mark.parametrize(
    "command", [("export", "s", "--format", "jsonl", "-o", "-"), ("git-text", str(FILE))]
)
def test_unread_output_holds_no_lock_and_has_the_id_of_its_content(command):
    snapshot_id = snapshot_of(FILE, *pages(200))
    with subprocess.Popen([*RAGSNAP, "snapshot", *command], stdout=subprocess.PIPE) as process:
        start = process.stdout.read(10_000)
        commit(exchange("late"))
        Path("out.jsonl").write_bytes(start + process.stdout.read())
    assert ragsnap("snapshot", "import", "out.jsonl", "--json").json["id"] == snapshot_id


@pytest.mark.parametrize(
    "scan", [Snapshot.exchanges, Snapshot.entries, Snapshot.requests, verified]
)
def test_a_half_read_iterator_holds_no_lock_and_goes_on_where_it_was(scan, monkeypatch):
    monkeypatch.setattr(short_reads, "BURST_SECONDS", 0)
    written = pages(600, 1)
    snapshot_of(FILE, *written)
    with Snapshot(FILE) as snapshot:
        rows = scan(snapshot)
        first = next(rows)
        commit(late := exchange("late"))
        keys = [row.key for row in (first, *rows) if row.key != late.key]
    assert keys == sorted(each.key for each in written)


def test_the_callback_of_replay_runs_without_a_lock():
    snapshot_of(FILE, *pages(3))
    assert replay("s", lambda query, _: commit(exchange(f"{query}!")) or query) == [
        "q0",
        "q1",
        "q2",
    ]


def test_a_steady_snapshot_keeps_a_failure_that_is_replaced_meanwhile():
    snapshot_id = snapshot_of(FILE, failure := exchange("q", b"down", status=503))
    with Snapshot(FILE) as snapshot:
        with snapshot.steady():
            commit(good := exchange("q"))
            assert (list(verified(snapshot)), snapshot.id()) == ([failure], snapshot_id)
        assert list(snapshot.exchanges()) == [good]


def test_a_copy_in_many_bursts_lets_commits_in_and_has_no_rules_without_exchanges(monkeypatch):
    snapshot_id = snapshot_of(FILE, *pages(20))
    slices = short_reads.key_ranges()
    late = exchange("late")
    late = replace(late, key=bytes(32), request=replace(late.request, upstream="other"))
    waiting = [late]

    def between_bursts(statement):
        if statement == "BEGIN" and next(begun) == len(slices) // 2:
            commit(waiting.pop(), replace(SEARCH, name="other"))

    begun = itertools.count()
    monkeypatch.setattr(short_reads, "BURST_SECONDS", -1)
    with Snapshot(FILE) as snapshot:
        snapshot._db.set_trace_callback(between_bursts)
        with snapshot.steady():
            assert (verify(snapshot), snapshot.id()) == (20, snapshot_id)
        assert snapshot.count() == 21


def test_the_check_without_a_lock_finds_damaged_pages(monkeypatch):
    monkeypatch.setattr(short_reads, "SMALL_FILE_BYTES", 0)
    snapshot_of(FILE, *pages(20))
    ragsnap("snapshot", "verify", "s")
    with FILE.open("r+b") as file:
        file.seek(36)  # The header counts the free pages here.
        file.write((7).to_bytes(4))
    assert "SQLite reports" in ragsnap("snapshot", "verify", "s", status=1).err


@pytest.mark.parametrize(
    ("size", "seconds"), [(50, 0), pytest.param(10_000, 30, marks=pytest.mark.stress)]
)
def test_readers_in_a_loop_fail_no_request_of_a_recorder_or_a_replayer(upstream, size, seconds):
    snapshot_of(FILE, *pages(size))
    snapshot_of(Path("snapshots/other.ragsnap"), "other")
    done, numbers = Event(), itertools.count()
    run = spawned if seconds else ragsnap
    upstream.answer = lambda seen: upstream.seen.clear() or {"at": seen.path}

    def ask(url, send):
        outcomes, slowest = set(), 0
        with httpx.Client(base_url=url, timeout=30, trust_env=False) as client:
            while not (done.is_set() and outcomes):
                reply = send(client, next(numbers))
                outcomes.add((reply.status_code, outcome(reply)))
                slowest = max(slowest, reply.elapsed.total_seconds())
        print(f"{outcomes}: the slowest request took {slowest:.2f} s")
        return outcomes

    def new(client, number):
        return client.get(f"/api/{number}")

    def old(client, number):
        return client.post("/search/api/v1/search", json={"query": f"q{number % size}"})

    def read():
        exported = run("snapshot", "export", "s", "--json").json
        assert run("snapshot", "verify", exported["path"], "--json").json["id"] == exported["id"]
        assert exported["id"][:12] in exported["path"]
        run("snapshot", "verify", "s")
        run("snapshot", "merge", "s", "other", "--into", "both")
        changes = run("snapshot", "diff", exported["path"], "s", "--json").json
        assert (changes["removed"], changes["changed"]) == (0, 0)
        Path(exported["path"]).unlink()
        Path("snapshots/both.ragsnap").unlink()

    recording = ("--upstream", f"api={upstream.url}", "--mode", "record")
    with (
        serve("--snapshot", "s", "-q", *recording) as recorder,
        serve("--snapshot", "s", "-q") as replayer,
        ThreadPoolExecutor(5) as pool,
    ):
        recorded = [pool.submit(ask, recorder.url, new) for _ in range(4)]
        replayed = pool.submit(ask, replayer.url, old)
        deadline = time.monotonic() + seconds
        try:
            read()
            while time.monotonic() < deadline:
                read()
        finally:
            done.set()
        assert all(each.result() == {(200, "recorded")} for each in recorded)
        assert replayed.result() == {(200, "hit")}
