import itertools
import subprocess
from pathlib import Path

import pytest

from support.command import ragsnap
from support.pipelines import write
from support.rig import everything_in, outcome, sql
from support.snapshots import exchange, snapshot_of

SEARCH = "upstreams:\n  search: {url: 'http://127.0.0.1:1', preset: srezai, %s}\n"


def named(name, *exchanges):
    return snapshot_of(Path(f"snapshots/{name}.ragsnap"), *exchanges)


def id_of(*command):
    return ragsnap("snapshot", *command, "--json").json["id"]


def test_the_union_has_one_id_in_any_order_and_a_success_beats_a_failure():
    poll = [exchange("job", b"1"), exchange("job", b"2", position=1)]
    named("a", "both", exchange("mended", status=500, at=9), exchange("dead", status=404, at=1))
    named("b", exchange("both", at=5), exchange("mended", at=1), exchange("dead", status=410, at=2))
    named("c", *poll)
    union = named("union", "both", "mended", exchange("dead", status=410), *poll)
    for order in itertools.permutations("abc"):
        assert id_of("merge", *order, "--into", "".join(order)) == union


def test_two_good_answers_conflict_unless_one_is_preferred():
    old, new = named("old", exchange("Größe", b"1", at=1)), named("new", exchange("Größe", b"2", at=2))
    assert '{"query": "Größe"}: old (1970' in ragsnap("snapshot", "merge", "old", "new", "--into", "m", status=1).err
    assert sorted(path.stem for path in Path("snapshots").iterdir()) == ["new", "old"]
    assert id_of("merge", "old", "new", "--into", "first", "--prefer", "first") == old
    assert id_of("merge", "old", "new", "--into", "newest", "--prefer", "newest") == new
    assert "never overwritten" in ragsnap("snapshot", "merge", "old", "old", "--into", "new", status=2).err


def test_rekey_applies_the_configs_rules_and_mends_a_merge(start):
    named("a", *(exchange({"query": "q", "ts": n}, b"same") for n in (1, 2)))
    named("b", *(exchange({"query": "r", "ts": n}, b"%d" % n, at=n) for n in (1, 2)))
    write("ragsnap.yaml", SEARCH % "ignore: {json: $.ts}")
    ragsnap("snapshot", "rekey", "a", "--into", "a2")
    refusal = ragsnap("snapshot", "merge", "a2", "b", "--into", "m", status=1).err
    assert "in ignore" in refusal and "rekey" in refusal
    assert "different good answers" in ragsnap("snapshot", "rekey", "b", "--into", "b2", status=1).err
    ragsnap("snapshot", "rekey", "b", "--into", "b2", "--prefer", "newest")
    ragsnap("snapshot", "merge", "a2", "b2", "--into", "m")
    rig = start({}, "replay", "m")
    assert [rig.post("/search/api/v1/search", json={"query": q, "ts": 9}).text for q in "qr"] == ["same", "2"]


def test_rekey_removes_a_credential_that_was_declared_late():
    named("a", exchange({"query": "q", "token": "late-0123456789"}, {"echo": "late-0123456789"}))
    write("ragsnap.yaml", SEARCH % "credentials: {json: $.token}, match_headers: x-lang")
    assert "x-lang" in ragsnap("snapshot", "rekey", "a", "--into", "b").err
    assert b"0123456789" not in everything_in(Path("snapshots/b.ragsnap"))


def test_forget_shows_asks_and_leaves_no_trace(rig):
    secret = exchange("VERTRAULICH", b"VERTRAULICH", path="/private/VERTRAULICH")
    named("a", "kept", secret, exchange("other", path="/private/2"))
    file, forget = Path("snapshots/a.ragsnap"), ("snapshot", "forget", "a")
    ((packed,),) = sql(file, "SELECT data FROM bodies WHERE size = 11")
    assert "VERTRAULICH" in ragsnap(*forget, "--path", "/private/*", status=1).out  # nobody said yes
    assert "Say what to forget" in ragsnap(*forget, "--yes", status=2).err
    assert "Say what to forget" in ragsnap(*forget, "--upstream", "search", "--path", "", "--yes", status=2).err
    assert packed in file.read_bytes()
    ragsnap(*forget, secret.key.hex()[:8], "--yes")
    assert not [trace for trace in (b"VERTRAULICH", packed, secret.key) if trace in everything_in(file)]
    ragsnap(*forget, "--upstream", "search", "--path", "/private/*", "--yes")
    assert id_of("verify", "a") == named("b", "kept")
    assert outcome(rig.get("/api/x")) == "recorded"
    assert "is recording" in ragsnap("snapshot", "forget", "s", "--upstream", "api", "--yes", status=2).err


def test_two_clones_record_on_two_branches_and_git_merges_the_union(here, monkeypatch, start, upstream):
    def git(*arguments):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.run(["git", *identity, *arguments], capture_output=True, encoding="utf-8", check=True).stdout

    def record(query):
        rig = start({"search": upstream.url}, snapshot=str(Path("web.ragsnap").absolute()))
        rig.post("/search/find", json={"query": query})
        rig.switch("replay")
        git("add", ".")
        git("commit", "-m", query)

    git("init", "-b", "main", "one")
    monkeypatch.chdir("one")
    ragsnap("snapshot", "git-setup")
    record("gemeinsam")
    git("clone", ".", "../two")
    record("Größe")
    monkeypatch.chdir("../two")
    ragsnap("snapshot", "git-setup")
    git("switch", "-c", "other")
    record("отпуск")
    added = [line for line in git("diff", "HEAD~").splitlines() if line.startswith('+{"upstream"')]
    assert len(added) == 1 and "отпуск" in added[0]
    git("pull", "--no-rebase", "--no-edit", "origin", "main")
    listed = ragsnap("snapshot", "requests", "web.ragsnap").out
    assert all(query in listed for query in ("gemeinsam", "Größe", "отпуск")) and git("status", "--porcelain") == ""


@pytest.mark.parametrize("command", [["merge", "a", "bad"], ["rekey", "bad"]])
def test_damage_does_not_travel_into_a_new_snapshot(command):
    named("a", "q")
    named("bad", "r")
    sql("snapshots/bad.ragsnap", "UPDATE exchanges SET method = 'DELETE'")
    assert "damaged" in ragsnap("snapshot", *command, "--into", "new", status=1).err
    assert len(list(Path("snapshots").iterdir())) == 2
