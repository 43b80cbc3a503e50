"""What a recorder leaves behind when it is killed in mid-commit."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from ragsnap.store.schema import format_of, upgrade
from ragsnap.store.snapshot import Snapshot
from ragsnap.store.verify import verify
from ragsnap.store.writer import Packed, statements
from ragsnap.traffic.errors import DamagedSnapshot
from support.format_1 import downgrade
from support.rig import outcome
from support.snapshots import SEARCH, exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")
JOURNAL = Path(f"{FILE}-journal")
PAGE = 4096

KILLED = """
import os, sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.execute("PRAGMA cache_size=1")
db.execute("UPDATE exchanges SET status = 500")
db.execute("INSERT INTO bodies VALUES (randomblob(32), 1, randomblob(200000))")
os._exit(9)
"""


def kill_in_mid_commit():
    subprocess.run([sys.executable, "-c", KILLED, FILE], check=False)
    assert JOURNAL.exists()


def record(*queries, first=()):
    """Commit to the file, and return the journal of that commit."""
    with closing(sqlite3.connect(FILE)) as db:
        db.execute("BEGIN")
        for sql in first:
            db.execute(sql)
        for sql, values in statements([Packed(exchange(each), SEARCH) for each in queries]):
            db.execute(sql, values)
        with JOURNAL.open("rb") as journal:
            db.commit()
            return journal.read()


def verified_id():
    with Snapshot(FILE) as snapshot:
        verify(snapshot)
        return snapshot.id()


def test_a_file_whose_requests_have_bases_is_rolled_back_too():
    lines = [f"This is line {number**9} of a long conversation." for number in range(300)]
    snapshot_id = snapshot_of(FILE, *("\n".join(lines[:end]) for end in (280, 290, 300)))
    kill_in_mid_commit()
    assert verified_id() == snapshot_id


def test_a_proxy_that_is_replaying_rolls_the_commit_back(start):
    snapshot_id = snapshot_of(FILE, *map(str, range(300)))
    rig = start({}, "replay")
    for query in "12":
        kill_in_mid_commit()
        reply = rig.post("/search/api/v1/search", json={"query": query})
        assert (reply.status_code, outcome(reply)) == (200, "hit")
    assert rig.status()["snapshot"]["id"] == snapshot_id
    assert list(FILE.parent.iterdir()) == [FILE]


@pytest.mark.skipif(os.name == "nt", reason="reads a journal after it was deleted")
@pytest.mark.parametrize("size", [0, 3, 300])
def test_a_commit_cut_after_any_page_leaves_all_of_it_or_none(size):
    old_id = snapshot_of(FILE, *map(str, range(size)))
    old = FILE.read_bytes()
    journal = record("a", "b", "c")
    new, new_id = FILE.read_bytes(), verified_id()
    for cut in range(0, len(new) + 1, PAGE):
        FILE.write_bytes(torn := new[:cut] + old[cut:])
        JOURNAL.write_bytes(journal)
        assert verified_id() == (new_id if torn == new else old_id)


@pytest.mark.skipif(os.name == "nt", reason="reads a journal after it was deleted")
@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("restored", ["earlier", "later", "another"])
@pytest.mark.parametrize("restore", [shutil.copy, os.replace])
def test_a_stale_journal_is_set_aside_and_named(here, caplog, size, restored, restore):
    snapshot_of(here / "another", *(f"other {number}" for number in range(size)))
    snapshot_of(FILE, *map(str, range(size)))
    shutil.copy(FILE, here / "earlier")
    record("a", "b")
    journal = record("c")
    record("d")
    shutil.copy(FILE, here / "later")
    good = (here / restored).read_bytes()
    restore(here / restored, FILE)
    JOURNAL.write_bytes(journal)
    verified_id()
    [aside] = FILE.parent.glob("*.stale")
    assert (FILE.read_bytes(), aside.read_bytes()) == (good, journal)
    assert aside.name in caplog.text and not JOURNAL.exists()


@pytest.mark.skipif(os.name == "nt", reason="reads a journal after it was deleted")
@pytest.mark.parametrize("size", [3, 300])
def test_an_upgrade_cut_after_any_page_leaves_one_format_or_the_other(size):
    old_id = snapshot_of(FILE, *map(str, range(size)))
    downgrade(FILE)
    old = FILE.read_bytes()
    journal = record("a", first=upgrade(1))
    new, new_id = FILE.read_bytes(), verified_id()
    for cut in range(0, len(new) + 1, PAGE):
        FILE.write_bytes(torn := new[:cut] + old[cut:])
        JOURNAL.write_bytes(journal)
        assert (verified_id(), format_of(FILE)) == ((new_id, 3) if torn == new else (old_id, 1))


def test_a_journal_that_mends_nothing_is_left_alone():
    snapshot_of(FILE, *map(str, range(300)))
    kill_in_mid_commit()
    os.truncate(FILE, 3 * PAGE)
    before = FILE.read_bytes(), JOURNAL.read_bytes()
    with pytest.raises(DamagedSnapshot, match="does not mend it"):
        verified_id()
    assert (FILE.read_bytes(), JOURNAL.read_bytes()) == before
