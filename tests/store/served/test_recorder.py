import asyncio
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from ragsnap.store.served import held, recorder
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verify
from ragsnap.traffic.context import Context
from ragsnap.traffic.errors import WriteFailed
from support.snapshots import SEARCH, exchange, snapshot_of


@pytest.fixture
async def recording(here):
    snapshot_of(here / "s", "old")
    snapshot = await ServedSnapshot.open(here / "s")
    await snapshot.start_recording()
    yield snapshot
    await snapshot.close()


@pytest.mark.parametrize("remembered", [3, 100])
def test_recording_pays_once_for_each_request_however_few_keys_it_remembers(
    rig, upstream, monkeypatch, remembered
):
    monkeypatch.setattr(held, "_MOST", remembered)
    for _ in range(2):
        for number in [*range(8), *range(8)]:
            rig.get(f"/api/{number}")
        rig.switch("record", "other")
        rig.switch("record", "s")
    assert len(upstream.seen) == 8


async def test_of_answers_that_arrive_together_the_first_is_kept(recording):
    answers = [exchange("new", b"%d" % number) for number in range(5)]
    first, *others = await asyncio.gather(*(recording.keep(each, SEARCH) for each in answers))
    assert others == [None] * 4
    with Snapshot(recording.path) as file:
        assert file.find(answers[0].key) == first


async def test_a_group_that_fails_midway_leaves_nothing_and_recording_goes_on(
    recording, monkeypatch
):
    statements = recorder.statements
    with monkeypatch.context() as patch:
        patch.setattr(recorder, "statements", lambda group: [*statements(group), ("FAIL", [])])
        with pytest.raises(WriteFailed):
            await recording.keep(exchange("lost"), SEARCH)
    await recording.keep(exchange("new"), SEARCH)
    with Snapshot(recording.path) as file:
        assert (verify(file), file.find(exchange("lost").key)) == (2, None)


async def test_closing_commits_what_waits_and_ends_the_threads(here):
    snapshot_of(here / "s")
    before = set(threading.enumerate())
    snapshot = await ServedSnapshot.open(here / "s")
    await snapshot.start_recording()
    started = set(threading.enumerate()) - before
    threads = [thread for thread in started if not thread.name.startswith("asyncio")]
    keeping = asyncio.create_task(snapshot.keep(exchange("last"), SEARCH))
    await asyncio.sleep(0)
    await snapshot.close()
    for thread in threads:
        thread.join(10)
    assert [thread.is_alive() for thread in threads] == [False, False]
    with Snapshot(here / "s") as file:
        assert file.find(exchange("last").key) == await keeping


@pytest.mark.parametrize("context", [None, Context("sample")])
async def test_a_failure_is_replaced_only_by_a_success(recording, context):
    def keep(*body, status=200, replacing=None):
        answered = replace(exchange("q", *body, status=status), context=context)
        return recording.keep(answered, SEARCH, replacing=replacing)

    failure = await keep(b"id 1", status=500)
    assert await keep(b"id 2", status=503, replacing=failure.variant) is None
    assert await recording.find(exchange("q").key) == failure
    success = await keep(replacing=failure.variant)
    assert await keep(b"later", replacing=failure.variant) is None
    assert await recording.find(exchange("q").key) == success


async def test_answers_with_a_context_stand_side_by_side(recording):
    answers = [
        replace(exchange("q", status=status), context=Context("poll", nth))
        for nth, status in enumerate((500, 503, 200))
    ]
    assert [(await recording.keep(each, SEARCH)).position for each in answers] == [0, 1, 2]


async def test_a_locked_file_is_not_blamed_on_disk_space(here, monkeypatch):
    monkeypatch.setattr(recorder, "BUSY_SECONDS", 0.01)
    snapshot_of(here / "s", "old")
    snapshot = await ServedSnapshot.open(here / "s")
    try:
        await snapshot.start_recording()
        with closing(sqlite3.connect(here / "s")) as other:
            other.executescript("BEGIN; SELECT * FROM meta")
            with pytest.raises(WriteFailed, match=r"locked\. Close the other program"):
                await snapshot.keep(exchange("new"), SEARCH)
    finally:
        await snapshot.close()
