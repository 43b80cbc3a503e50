"""The order of recording, also within one second."""

import html
import random
import re
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support.command import ragsnap
from support.rig import sql
from support.snapshots import exchange, snapshot_of
from support.viewer import client, viewer

ASKED = [f"Frage {number:02}" for number in range(12)]
RECORDED = [replace(exchange(text), microsecond=7 * n) for n, text in enumerate(ASKED)]


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def saved(name, exchanges):
    return snapshot_of(Path(f"snapshots/{name}.ragsnap"), *exchanges)


def listed(name):
    return re.findall(r"Frage \d+", run("requests", name).out)


def test_every_list_has_the_order_of_recording_even_if_the_clock_stands_still(rig, monkeypatch):
    now = time.time()
    with monkeypatch.context() as patched:
        patched.setattr(time, "time", lambda: now)
        for text in ASKED:
            rig.post("/api/one", json={"query": text})
    assert listed("s") == ASKED
    assert list(dict.fromkeys(re.findall(r"Frage \d+", run("search", "s", "frage").out))) == ASKED
    with viewer() as link, client(link) as http:
        for words in ("", "frage"):
            page = http.get("/snapshots/one", params={"snapshot": "s", "q": words}).text
            assert re.findall(r">(Frage \d+)</a>", html.unescape(page)) == ASKED


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_it_survives_export_and_import_and_is_not_in_the_id(suffix):
    snapshot_id = saved("s", RECORDED)
    assert snapshot_id == saved("unordered", ASKED)
    assert listed("unordered") != ASKED
    run("export", "s", "-o", f"copy.{suffix}")
    run("import", f"copy.{suffix}", "--name", "copy")
    assert listed("copy") == ASKED
    assert run("show", "copy", "--json").json["id"] == snapshot_id


@pytest.mark.parametrize("seed", range(3))
def test_a_merge_keeps_the_order_and_changes_no_line_of_the_text_form(seed):
    shuffled = random.Random(seed).sample(RECORDED, len(RECORDED))
    again = replace(shuffled[0], microsecond=999_999)
    saved("a", shuffled[:7])
    saved("b", [*shuffled[5:], again])
    run("merge", *("ab" if seed % 2 else "ba"), "--into", "both")
    run("rekey", "both", "--into", "rekeyed")
    assert listed("both") == listed("rekeyed") == ASKED
    before, after = (
        set(run("export", name, "--format", "jsonl", "-o", "-").out.splitlines()[1:])
        for name in ("a", "both")
    )
    assert before < after


@pytest.mark.parametrize("value", [-1, 1_000_000, "soon"])
def test_a_wrong_microsecond_is_damage(value):
    saved("s", RECORDED)
    sql(Path("snapshots/s.ragsnap"), "UPDATE exchanges SET microsecond = ?", value)
    assert "not a microsecond" in ragsnap("snapshot", "verify", "s", status=1).err
