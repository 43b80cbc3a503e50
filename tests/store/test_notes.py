"""What format 2 notes of an exchange: its duration, its recorder's zone and its versions."""

import asyncio
import itertools
import json
from dataclasses import replace
from pathlib import Path

import pytest

from ragsnap.store.schema import format_of
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from support.command import ragsnap
from support.data import FIXTURES
from support.format_1 import downgrade
from support.rig import sql
from support.snapshots import SEARCH, exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")
NOTED = replace(exchange("a"), milliseconds=1234, utc_offset=-12600, versions=("0a", "ff"))
ZEROS = replace(exchange("b"), milliseconds=0, utc_offset=0)


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def notes(exchanges):
    return {
        (each.key, each.position): (each.milliseconds, each.utc_offset, each.versions)
        for each in exchanges
    }


def notes_in(name):
    with Snapshot(Path(f"snapshots/{name}.ragsnap")) as snapshot:
        assert notes(snapshot.entries()) == notes(snapshot.exchanges())
        return notes(snapshot.entries())


def versions_in(name):
    return [versions for _, _, versions in notes_in(name).values()]


@pytest.fixture
async def served():
    """Open the snapshot as a proxy does."""
    opened = []

    async def open_(*, record):
        opened.append(snapshot := await ServedSnapshot.open(FILE))
        if record:
            await snapshot.start_recording()
        return snapshot

    yield open_
    for snapshot in opened:
        await snapshot.close()


def test_notes_are_read_back_and_are_not_in_the_id(here):
    assert snapshot_of(FILE, NOTED, ZEROS) == snapshot_of(here / "plain", "a", "b")
    assert notes_in("s") == notes([NOTED, ZEROS])
    with Snapshot(FILE) as snapshot:
        stored = snapshot.find(NOTED.key)
    assert (stored.milliseconds, stored.versions) == (1234, ("0a", "ff"))


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_notes_survive_export_and_import(suffix):
    snapshot_of(FILE, NOTED, ZEROS, "c")
    run("export", "s", "-o", f"copy.{suffix}")
    run("import", f"copy.{suffix}", "--name", "copy")
    assert notes_in("copy") == notes([NOTED, ZEROS, exchange("c")])


def test_text_exports_state_the_format_and_the_duration():
    snapshot_of(FILE, NOTED)
    assert run("export", "s", "--format", "jsonl", "-o", "-").out.startswith('{"ragsnap": 2,')
    [entry] = run("export", "s", "--format", "har", "-o", "-").json["log"]["entries"]
    assert entry["time"] == sum(entry["timings"].values()) == 1234


def test_notes_survive_rekey_and_forget():
    snapshot_of(FILE, NOTED, ZEROS)
    run("rekey", "s", "--into", "rekeyed")
    assert notes_in("rekeyed") == notes([NOTED, ZEROS])
    run("forget", "s", ZEROS.key.hex(), "--yes")
    assert notes_in("s") == notes([NOTED])


@pytest.mark.parametrize(
    ("time", "zone", "taken"),
    [(87.6, "+03:00", (88, 10800)), (-1, "Z", (None, None)), (None, "", (None, None))],
)
def test_another_tools_har_gives_its_time_and_zone(time, zone, taken):
    har = json.loads((FIXTURES / "mitmproxy.har").read_bytes())
    for entry in har["log"]["entries"]:
        entry.update(time=time, startedDateTime=f"2026-05-01T10:00:00.5{zone}")
    Path("s.har").write_text(json.dumps(har), encoding="utf-8")
    run("import", "s.har")
    assert set(notes_in("s").values()) == {(*taken, ())}


def test_merging_unites_the_versions_of_equal_answers_in_any_order():
    answers = {
        "a": replace(exchange("q", at=5), milliseconds=1, versions=("aa",)),
        "b": replace(exchange("q", at=5), milliseconds=2, versions=("bb", "0b")),
        "c": replace(exchange("q", b"another", at=1), versions=("cc",)),
    }
    for name, answer in answers.items():
        snapshot_of(Path(f"snapshots/{name}.ragsnap"), answer)
    for order in itertools.permutations("abc"):
        run("merge", *order, "--prefer", "newest", "--into", name := "".join(order))
        assert list(notes_in(name).values()) == [(1, None, ("0b", "aa", "bb"))]


BAD = [
    ("milliseconds", -1, "not a duration"),
    ("milliseconds", 1.5, "not a duration"),
    ("utc_offset", 86400, "not an offset"),
    ("utc_offset", "Moscow", "not an offset"),
    ("versions", ["<b>"], "not the mark"),
    ("versions", [1], "not the mark"),
    ("versions", {"ab": 1}, "not a list"),
]


@pytest.mark.parametrize(("name", "value", "message"), BAD)
def test_a_bad_note_is_refused(name, value, message):
    snapshot_of(FILE, NOTED)
    *head, line = run("export", "s", "--format", "jsonl", "-o", "-").out.splitlines()
    edited = [*head, json.dumps(json.loads(line) | {name: value})]
    Path("bad.jsonl").write_text("\n".join(edited), encoding="utf-8")
    assert message in run("import", "bad.jsonl", status=2).err
    column = json.dumps(value) if name == "versions" else value
    sql(FILE, f"UPDATE exchanges SET {name} = ?", column)
    assert message in run("verify", "s", status=1).err


async def test_versions_are_added_once_to_every_position_beside_new_exchanges(served):
    snapshot_of(FILE, first := exchange("job", b"1"), exchange("job", b"2", position=1))
    replaying, snapshot = await served(record=False), await served(record=True)
    await asyncio.gather(
        *(snapshot.mark(first.key, "versions", mark) for mark in ("bb", "aa", "bb")),
        snapshot.keep(NOTED, SEARCH),
    )
    assert sorted(versions_in("s")) == [("0a", "ff"), ("aa", "bb"), ("aa", "bb")]
    await replaying.check()
    assert (await replaying.find(first.key, 0)).versions == ("aa", "bb")


async def test_a_version_upgrades_an_old_file_and_reaches_a_cached_answer(served):
    snapshot_id = snapshot_of(FILE, "a")
    downgrade(FILE)
    snapshot = await served(record=True)
    assert (await snapshot.find(NOTED.key)).versions == ()
    await snapshot.mark(NOTED.key, "versions", "ab")
    assert (await snapshot.find(NOTED.key)).versions == ("ab",)
    assert (format_of(FILE), await snapshot.id()) == (3, snapshot_id)


async def test_a_version_that_is_known_or_has_no_place_writes_nothing(served):
    snapshot_of(FILE, NOTED)
    before = FILE.read_bytes()
    snapshot = await served(record=False)
    await snapshot.mark(NOTED.key, "versions", "ab")
    await snapshot.start_recording()
    await snapshot.mark(NOTED.key, "versions", "ff")
    await snapshot.mark(ZEROS.key, "versions", "ab")
    assert FILE.read_bytes() == before


async def test_a_good_answer_takes_over_the_versions_of_the_failure(served):
    snapshot_of(FILE, replace(exchange("a", status=500), versions=("ab",)))
    snapshot = await served(record=True)
    await snapshot.keep(NOTED, SEARCH)
    assert versions_in("s") == [("0a", "ab", "ff")]
