import asyncio
import sqlite3
from contextlib import closing, contextmanager

import pytest

from ragsnap.store.rows import stored_form
from ragsnap.store.schema import Busy
from ragsnap.store.served import reader
from ragsnap.store.served import snapshot as served
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic import limits
from ragsnap.traffic.errors import DamagedSnapshot
from support.rig import sql
from support.snapshots import exchange, snapshot_of

SMALL, LARGE = exchange("small"), exchange("large", b"x" * (limits.INLINE_BYTES + 1))


@pytest.fixture
async def snapshot(here, monkeypatch):
    monkeypatch.setattr(served, "CACHE_BYTES", limits.INLINE_BYTES)  # LARGE does not fit.
    snapshot_of(here / "s", SMALL, LARGE)
    opened = await served.ServedSnapshot.open(here / "s")
    yield opened
    await opened.close()


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        yield


async def test_a_large_body_is_not_fetched_on_the_event_loop(snapshot):
    with Snapshot(snapshot.path) as file:
        assert file.peek(LARGE.key).data is None
        assert file.peek(SMALL.key).data is not None
    assert await snapshot.find(LARGE.key) == stored_form(LARGE)


@pytest.mark.parametrize("wanted", [SMALL, LARGE], ids=["small", "large"])
async def test_a_read_waits_for_another_program_while_the_loop_runs(snapshot, wanted):
    with locked(snapshot.path):
        finding = asyncio.create_task(snapshot.find(wanted.key))
        _, pending = await asyncio.wait([finding], timeout=0.15)
        assert pending
    assert await finding == stored_form(wanted)


async def test_a_file_that_stays_locked_is_named(snapshot, monkeypatch):
    monkeypatch.setattr(reader, "BUSY_SECONDS", 0.05)
    with locked(snapshot.path), pytest.raises(Busy, match="locked by another program"):
        await snapshot.find(SMALL.key)


async def test_closing_does_not_wait_for_a_locked_file(snapshot):
    with locked(snapshot.path):
        finding = asyncio.create_task(snapshot.find(SMALL.key))
        await asyncio.sleep(0)
        finding.cancel()
        await asyncio.wait_for(snapshot.close(), 30)
    assert finding.cancelled()


@pytest.mark.parametrize("damage", ["DELETE FROM bodies", "UPDATE bodies SET size = 'many'"])
async def test_a_body_of_unknown_size_is_damage(snapshot, damage):
    sql(snapshot.path, damage)
    with pytest.raises(DamagedSnapshot):
        await snapshot.find(SMALL.key)
