import pytest

from ragsnap.store.schema import format_of
from ragsnap.store.served import recorder
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.errors import WriteFailed
from support.format_1 import downgrade
from support.snapshots import SEARCH, exchange, snapshot_of


def test_a_new_file_is_format_2_and_the_format_is_not_in_the_id(here):
    snapshot_id = snapshot_of(here / "s", "a")
    assert format_of(here / "s") == 2
    downgrade(here / "s")
    with Snapshot(here / "s") as snapshot:
        assert (format_of(here / "s"), snapshot.id()) == (1, snapshot_id)


async def test_format_1_becomes_2_with_the_first_exchange_that_is_stored(here, monkeypatch):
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
    assert format_of(path) == 2
