import shutil
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from ragsnap.store.forget import forget
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.context import Context
from support.command import ragsnap
from support.snapshots import exchange, snapshot_of


def git(*arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
    subprocess.run(["git", *identity, *arguments], capture_output=True, check=True)


def write(path, answers):
    Path(path).unlink(missing_ok=True)
    snapshot_of(Path(path), *(exchange(q, body.encode()) for q, body in answers.items()))


def bodies(path):
    with Snapshot(Path(path)) as file:
        return sorted(
            e.answer.body.decode() for r in file.requests() for e in file.exchanges(r.key)
        )


@pytest.mark.slow
@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick"])
def test_git_keeps_out_what_either_side_forgot(here, command):
    def commit(**answers):
        write("s.ragsnap", answers)
        git("add", ".")
        git("commit", "-m", "record")

    git("init", "-b", "main")
    ragsnap("snapshot", "git-setup")
    commit(kept="kept", a="old", b="old", both="old", anew="old", rival="old")
    git("branch", "other")
    commit(kept="kept", b="old", anew="anew", ours="ours")
    git("switch", "other")
    commit(kept="kept", a="old", anew="old", rival="rival", theirs="theirs")
    git(command, "main")
    assert bodies("s.ragsnap") == ["anew", "kept", "ours", "rival", "theirs"]


def test_an_empty_base_gives_the_union(here):
    write("a.ragsnap", {"a": "a"})
    write("b.ragsnap", {"b": "b"})
    Path("base").touch()
    ragsnap("snapshot", "git-merge", "a.ragsnap", "b.ragsnap", "base")
    assert bodies("a.ragsnap") == ["a", "b"]


def merged(ours, theirs, *options, status=0):
    shutil.copyfile(ours, "m.ragsnap")
    arguments = "m.ragsnap", theirs, "base.ragsnap", *options
    return ragsnap("snapshot", "git-merge", *arguments, status=status).err


either_way = pytest.mark.parametrize(
    "sides", [("a.ragsnap", "b.ragsnap"), ("b.ragsnap", "a.ragsnap")]
)


@either_way
def test_a_forgotten_request_goes_with_the_turns_that_the_other_side_added(here, sides):
    first = exchange("q", b"secret")
    second = replace(exchange("q", b"later", position=1), context=Context(role="sample", nth=1))
    snapshot_of(Path("base.ragsnap"), first)
    snapshot_of(Path("a.ragsnap"), first, second)
    write("b.ragsnap", {"r": "r"})
    assert "also leaves out 1 answer" in merged(*sides)
    assert bodies("m.ragsnap") == ["r"]
    with closing(sqlite3.connect("m.ragsnap")) as db:
        assert db.execute("SELECT count(*) FROM bodies").fetchone() == (2,)
        assert db.execute("PRAGMA freelist_count").fetchone() == (0,)


@either_way
def test_a_rekey_brings_back_neither_the_credential_nor_what_was_forgotten(here, sides):
    rows = [exchange({"query": q, "token": "late-0123456789"}, q.encode()) for q in "qr"]
    snapshot_of(Path("base.ragsnap"), *rows)
    snapshot_of(Path("b.ragsnap"), rows[0])
    Path("ragsnap.yaml").write_text(
        "upstreams:\n  search: {preset: srezai, url: 'http://127.0.0.1:1', "
        "credentials: {json: $.token}}\n",
        encoding="utf-8",
    )
    ragsnap("snapshot", "rekey", "./base.ragsnap", "--into", "./a.ragsnap")
    merged(*sides)
    assert bodies("m.ragsnap") == ["q"]
    with Snapshot(Path("m.ragsnap")) as file:
        assert not any(b"0123456789" in each.request.body for each in file.requests())


def test_deciding_a_conflict_keeps_out_what_was_forgotten(here):
    write("base.ragsnap", {"gone": "gone"})
    write("a.ragsnap", {"q": "1"})
    write("b.ragsnap", {"q": "2", "gone": "gone"})
    assert "git show :1:PATH" in merged("a.ragsnap", "b.ragsnap", status=1)
    merged("a.ragsnap", "b.ragsnap", "--prefer", "first")
    assert bodies("m.ragsnap") == ["1"]


@either_way
@pytest.mark.parametrize("old", ["format-1.ragsnap", "format-2/sealed.ragsnap"])
def test_a_base_of_an_older_format(here, sides, old):
    for name in ("base.ragsnap", *sides):
        shutil.copyfile(Path(__file__).parents[2] / "fixtures" / old, name)
    with Snapshot(Path("base.ragsnap")) as file:
        key = next(iter(file.requests())).key
    expected = forget(Path("a.ragsnap"), {key})
    merged(*sides)
    assert expected[:12] in ragsnap("snapshot", "verify", "./m.ragsnap").out
