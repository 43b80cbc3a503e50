from dataclasses import replace

import pytest

from ragsnap.store import short_reads
from ragsnap.store.schema import format_of, upgrade
from ragsnap.store.served import recorder
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.errors import DamagedSnapshot, WriteFailed
from support.format_1 import downgrade
from support.rig import sql
from support.snapshots import SEARCH, exchange, snapshot_of


def test_a_new_file_is_format_3_and_the_format_is_not_in_the_id(here):
    snapshot_id = snapshot_of(here / "s", "a")
    assert format_of(here / "s") == 3
    downgrade(here / "s")
    with Snapshot(here / "s") as snapshot:
        assert (format_of(here / "s"), snapshot.id()) == (1, snapshot_id)


async def test_format_1_becomes_3_with_the_first_exchange_that_is_stored(here, monkeypatch):
    snapshot_of(path := here / "s", "old")
    downgrade(path)
    before = path.read_bytes()
    snapshot = await ServedSnapshot.open(path)
    try:
        await snapshot.start_recording()
        assert await snapshot.keep(exchange("old"), SEARCH) is None
        with monkeypatch.context() as patch, pytest.raises(WriteFailed):
            patch.setattr(recorder, "statements", lambda group: [("FAIL", [])])
            await snapshot.keep(exchange("lost"), SEARCH)
        assert path.read_bytes() == before
        await snapshot.keep(exchange("new"), SEARCH)
    finally:
        await snapshot.close()
    assert format_of(path) == 3


@pytest.mark.parametrize("version", [0, 1, 2])
def test_the_tables_must_be_those_of_the_stated_format(here, version):
    snapshot_of(here / "s", "a")
    sql(here / "s", f"PRAGMA user_version={version}")
    with pytest.raises(DamagedSnapshot):
        Snapshot(here / "s")


async def test_those_who_have_a_file_open_go_on_when_it_is_upgraded(here):
    large = exchange("large", b"x" * 2_000_000)
    snapshot_of(path := here / "s", "old", large)
    downgrade(path)
    new = replace(exchange("new"), milliseconds=7, utc_offset=3600, versions=("ab",))
    replaying, recording = await ServedSnapshot.open(path), await ServedSnapshot.open(path)
    try:
        with Snapshot(path) as reader, Snapshot(path) as steady, steady.steady():
            assert len(list(reader.exchanges())) == 2
            assert (await replaying.find(large.key)).milliseconds is None
            await recording.start_recording()
            await recording.keep(new, SEARCH)
            assert reader.last(new.key) == new
            assert len(list(steady.exchanges())) == 2
        await replaying.check()
        assert (await replaying.find(new.key)).versions == ("ab",)
        assert await replaying.id() == await recording.id()
        assert (await replaying.find(large.key)).answer == large.answer
    finally:
        await replaying.close()
        await recording.close()


def test_an_upgrade_between_two_spells_does_not_disturb_a_private_copy(here, monkeypatch):
    snapshot_id = snapshot_of(path := here / "s", *map(str, range(20)))
    downgrade(path)
    execute, waiting = short_reads.execute, upgrade(1)

    def upgrading(db, statement, values=()):
        cursor = execute(db, statement, values)
        while statement == "COMMIT" and waiting:
            sql(path, waiting.pop(0))
        return cursor

    monkeypatch.setattr(short_reads, "BURST_SECONDS", -1)
    monkeypatch.setattr(short_reads, "execute", upgrading)
    with Snapshot(path) as snapshot, snapshot.steady():
        assert (format_of(path), snapshot.id()) == (3, snapshot_id)
