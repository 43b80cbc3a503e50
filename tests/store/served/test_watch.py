"""A snapshot's file changes under a proxy."""

import os
import shutil
from pathlib import Path

import httpx
import pytest

from ragsnap.traffic.errors import RagsnapError
from support.command import ragsnap, serve
from support.rig import eventually, outcome
from support.snapshots import exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")


def ask(rig, query, **options):
    return rig.post("/search/api/v1/search", json={"query": query}, **options)


def checkout(source, path):
    path.unlink()
    shutil.copy(source, path)


def version(path, word, size=3):
    """Only the first answers differ between versions."""
    differing = [exchange(query, f"{word} {query}") for query in "ab"]
    return snapshot_of(path, *differing, *map(str, range(size)))


@pytest.mark.parametrize("size", [3, 400], ids=["same size", "larger"])
@pytest.mark.parametrize("swap", [shutil.copy, os.replace, checkout])
@pytest.mark.parametrize("asked_meanwhile", [True, False])
@pytest.mark.parametrize("quick_scan", [0, 1 << 20], ids=["scanned later", "scanned at once"])
def test_a_swap_fails_the_run_and_a_switch_serves_the_new_file(
    start, here, swap, size, asked_meanwhile, quick_scan, monkeypatch
):
    monkeypatch.setattr("ragsnap.store.served.watch._QUICK_SCAN_BYTES", quick_scan)
    version(FILE, "old")
    new_id = version(here / "new", "new", size)
    rig = start({}, "replay")
    assert ask(rig, "a").json() == "old a"
    swap(here / "new", FILE)
    if asked_meanwhile:
        for reply in (ask(rig, "a"), ask(rig, "b"), ask(rig, "never")):
            assert outcome(reply) == "error" and "`ragsnap mode replay`" in reply.text
        assert "was replaced" in ask(rig, "a", headers={"X-Ragsnap-Run": "late"}).text
        with pytest.raises(RagsnapError, match="was replaced"):
            rig.status()
    assert rig.switch("replay", f"s@{new_id[:12]}")["snapshot"]["id"] == new_id
    assert [ask(rig, query).json() for query in "ab"] == ["new a", "new b"]


@pytest.mark.parametrize("change", [Path.unlink, lambda path: os.truncate(path, 5000)])
def test_a_file_that_is_gone_or_half_copied_is_not_called_damaged(start, change):
    version(FILE, "old")
    rig = start({}, "replay")
    change(FILE)
    assert "was replaced or removed" in ask(rig, "a").text


def test_a_copy_that_differs_only_in_a_failure_is_another_file(start, here):
    snapshot_of(FILE, exchange("a", "old", status=404))
    snapshot_of(here / "new", exchange("a", "new", status=404))
    rig = start({}, "replay")
    assert ask(rig, "a").json() == "old"
    shutil.copy(here / "new", FILE)
    rig.switch("replay")
    assert ask(rig, "a").json() == "new"


def test_a_touch_and_a_copy_of_the_same_bytes_are_no_change(rig, here):
    first = rig.get("/api/1").content
    shutil.copy(FILE, here / "same")
    shutil.copy(here / "same", FILE)
    assert outcome(rig.get("/api/2")) == "recorded"
    rig.switch("replay")
    FILE.touch()
    assert rig.get("/api/1").content == first


def test_replay_goes_on_while_another_process_records(rig, start):
    rig.get("/api/0")
    replayer = start({}, "replay")
    for number in range(1, 6):
        recorded = rig.get(f"/api/{number}").content
        assert replayer.get(f"/api/{number}").content == recorded
    rig.get("/api/6")
    rig.switch("replay")
    assert {outcome(replayer.get(f"/api/{number}")) for number in range(7)} == {"hit"}
    assert replayer.status()["snapshot"] == rig.status()["snapshot"]


@pytest.mark.parametrize("swap", [shutil.copy, checkout, lambda _, path: path.unlink()])
def test_after_a_swap_under_a_recorder_nothing_is_paid_for_until_the_switch(
    rig, upstream, here, swap
):
    rig.get("/api/1")
    shutil.copy(FILE, here / "committed")
    rig.get("/api/2")
    swap(here / "committed", FILE)
    refused = rig.get("/api/3")
    assert outcome(refused) == "error" and len(upstream.seen) == 2
    assert "`ragsnap mode record`" in refused.text and "space" not in refused.text
    rig.switch("record")
    assert [outcome(rig.get(f"/api/{number}")) for number in (2, 3)] == ["recorded"] * 2


def test_the_advised_command_works_and_the_proxy_stops_cleanly(upstream):
    with serve(
        "--upstream", f"api={upstream.url}", "--mode", "record", "--snapshot", "s"
    ) as served:
        eventually(lambda: outcome(httpx.get(f"{served.url}/api/1")) == "hit")
        FILE.unlink()
        ragsnap("mode", "record", "--proxy", served.url)
        assert FILE.exists()
        FILE.unlink()
        assert served.stop() == 0
