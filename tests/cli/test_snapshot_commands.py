from pathlib import Path

import pytest

from ragsnap.traffic.coding import zstd
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.rig import outcome, sql
from support.snapshots import exchange, snapshot_of

FILE = Path("snapshots/web.ragsnap")
BYTES = exchange("Größe", b"\xff\x00 exact")


@pytest.fixture(autouse=True)
def snapshot_id(here):
    return snapshot_of(FILE, BYTES, exchange("dead", status=404))


def test_a_name_an_id_prefix_a_path_and_a_pin_all_find_the_snapshot(snapshot_id):
    for reference in ("web", snapshot_id[:6], FILE, "web.ragsnap", f"web@{snapshot_id[:12]}"):
        shown = ragsnap("snapshot", "show", reference, "--json").json
        assert (shown["id"], shown["exchanges"], shown["provisional"]) == (snapshot_id, 2, 1)
    assert "not the pinned id" in ragsnap("snapshot", "show", "web@000000000000", status=1).err


def test_list_requests_and_cat_show_what_is_stored(snapshot_id):
    Path("snapshots/junk.ragsnap").write_bytes(b"junk" * 100)
    listed = ragsnap("snapshot", "list")
    assert snapshot_id[:12] in listed.out and "junk.ragsnap is not a ragsnap snapshot" in listed.err
    assert '{"query": "Größe"}' in ragsnap("snapshot", "requests", "web").out
    assert ragsnap("snapshot", "cat", "web", BYTES.key.hex()[:7]).data == b"\xff\x00 exact"
    assert "No key starts with 'xyz'" in ragsnap("snapshot", "cat", "web", "xyz", status=2).err


def test_import_keeps_the_id_and_overwrites_nothing(snapshot_id):
    ragsnap("snapshot", "export", "web", "-o", "out/sent.ragsnap")
    assert (
        ragsnap("snapshot", "import", "out/sent.ragsnap", "--name", "копия", "--json").json["id"]
        == snapshot_id
    )
    assert "Already here" in ragsnap("snapshot", "import", "out/sent.ragsnap").out
    snapshot_of(other := Path("snapshots/other.ragsnap"), "q")
    before = other.read_bytes()
    assert (
        "never overwritten"
        in ragsnap("snapshot", "import", "out/sent.ragsnap", "--name", "other", status=2).err
    )
    assert "never overwritten" in ragsnap("snapshot", "export", "web", "-o", other, status=2).err
    assert other.read_bytes() == before


def test_nothing_records_into_a_sealed_snapshot(start, upstream):
    ragsnap("snapshot", "export", "web", "-o", "snapshots/sealed.ragsnap")
    with pytest.raises(InputError, match="is sealed"):
        start({"search": upstream.url}, "record", "sealed")


def cut(size):
    return lambda: FILE.write_bytes(FILE.read_bytes()[:size])


def change(statement, *values):
    return lambda: sql(FILE, statement, *values)


BOMB = zstd.compress(bytes(100_000_000))
FAULTS = {
    "text": (
        lambda: FILE.write_bytes(b"version https://git-lfs\n" * 9),
        2,
        "not a ragsnap snapshot",
    ),
    "empty": (cut(0), 2, "not a ragsnap snapshot"),
    "other database": (change("PRAGMA application_id=7"), 2, "not a ragsnap snapshot"),
    "newer": (change("PRAGMA user_version=99"), 2, "Upgrade ragsnap"),
    "half": (cut(9000), 1, "damaged"),
    "last byte": (cut(-1), 1, "damaged"),
    "view": (change("CREATE VIEW v AS SELECT 1"), 1, "view v"),
    "trigger": (
        change("CREATE TRIGGER t AFTER INSERT ON meta BEGIN DELETE FROM bodies; END"),
        1,
        "trigger t",
    ),
    "wrong body": (
        change("UPDATE bodies SET data = ?", zstd.compress(b"x")),
        1,
        "does not match its hash",
    ),
    "lost body": (change("DELETE FROM bodies"), 1, "is missing"),
    "hidden bomb": (change("UPDATE bodies SET data = ?", BOMB), 1, "inflates past"),
    "stated bomb": (
        change("UPDATE bodies SET data = ?, size = 100000000", BOMB),
        1,
        "inflates past",
    ),
    "header": (
        change("""UPDATE exchanges SET headers = '[["a","b\\r\\nc: d"]]'"""),
        1,
        "header 'a'",
    ),
    "wrong type": (change("UPDATE exchanges SET status = 'x'"), 1, "not an HTTP status"),
}
READERS = [
    ["show"],
    ["requests"],
    ["verify"],
    ["export"],
    ["cat", BYTES.key.hex()],
    ["import", "--name", "new"],
]


@pytest.mark.parametrize("fault", FAULTS)
def test_every_command_refuses_a_bad_file_and_writes_nothing(here, fault):
    spoil, status, message = FAULTS[fault]
    spoil()
    for command, *more in READERS:
        assert message in ragsnap("snapshot", command, FILE, *more, status=status).err
    assert [path for path in here.rglob("*") if path.is_file()] == [here / FILE]


def test_verify_finds_a_request_that_was_edited():
    sql(FILE, "UPDATE exchanges SET method = 'DELETE'")
    assert "does not match its key" in ragsnap("snapshot", "verify", "web", status=1).err


def test_replay_never_serves_a_damaged_body(start):
    sql(FILE, "UPDATE bodies SET data = ? WHERE size = 8", zstd.compress(b"12345678"))
    reply = start({}, "replay", "web").post("/search/api/v1/search", json={"query": "Größe"})
    assert (reply.status_code, outcome(reply)) == (500, "error") and "damaged" in reply.text
