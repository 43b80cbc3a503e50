import itertools
from dataclasses import replace
from pathlib import Path

import pytest

from ragsnap.store.writer import create
from support import snapshots
from support.command import ragsnap
from support.pipelines import write
from support.rig import everything_in, sql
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
    old, new = (
        named("old", exchange("Größe", b"1", at=1)),
        named("new", exchange("Größe", b"2", at=2)),
    )
    assert (
        '{"query": "Größe"}: old (1970'
        in ragsnap("snapshot", "merge", "old", "new", "--into", "m", status=1).err
    )
    assert sorted(path.stem for path in Path("snapshots").iterdir()) == ["new", "old"]
    assert id_of("merge", "old", "new", "--into", "first", "--prefer", "first") == old
    assert id_of("merge", "old", "new", "--into", "newest", "--prefer", "newest") == new
    assert (
        "never overwritten"
        in ragsnap("snapshot", "merge", "old", "old", "--into", "new", status=2).err
    )


def test_rekey_applies_the_configs_rules_and_mends_a_merge(start):
    named("a", *(exchange({"query": "q", "ts": n}, b"same") for n in (1, 2)))
    named("b", *(exchange({"query": "r", "ts": n}, b"%d" % n, at=n) for n in (1, 2)))
    write("ragsnap.yaml", SEARCH % "ignore: {json: $.ts}")
    ragsnap("snapshot", "rekey", "a", "--into", "a2")
    refusal = ragsnap("snapshot", "merge", "a2", "b", "--into", "m", status=1).err
    assert "in ignore" in refusal and "rekey" in refusal
    assert (
        "different good answers" in ragsnap("snapshot", "rekey", "b", "--into", "b2", status=1).err
    )
    ragsnap("snapshot", "rekey", "b", "--into", "b2", "--prefer", "newest")
    ragsnap("snapshot", "merge", "a2", "b2", "--into", "m")
    rig = start({}, "replay", "m")
    assert [rig.post("/search/api/v1/search", json={"query": q, "ts": 9}).text for q in "qr"] == [
        "same",
        "2",
    ]


def test_rekey_removes_a_credential_that_was_declared_late():
    named("a", exchange({"query": "q", "token": "late-0123456789"}, {"echo": "late-0123456789"}))
    write("ragsnap.yaml", SEARCH % "credentials: {json: $.token}, match_headers: x-lang")
    assert "x-lang" in ragsnap("snapshot", "rekey", "a", "--into", "b").err
    assert b"0123456789" not in everything_in(Path("snapshots/b.ragsnap"))


@pytest.mark.parametrize("command", [["merge", "a", "bad"], ["rekey", "bad"]])
def test_damage_does_not_travel_into_a_new_snapshot(command):
    named("a", "q")
    named("bad", "r")
    sql("snapshots/bad.ragsnap", "UPDATE exchanges SET method = 'DELETE'")
    assert "damaged" in ragsnap("snapshot", *command, "--into", "new", status=1).err
    assert len(list(Path("snapshots").iterdir())) == 2


def with_rules(name, *queries, **rules):
    upstream = replace(snapshots.SEARCH, rules=snapshots.SEARCH.rules.model_copy(update=rules))
    return create(Path(f"snapshots/{name}.ragsnap"), {"search": upstream}, map(exchange, queries))


def test_a_rule_that_changes_no_key_merges_with_its_absence():
    with_rules("a", "a")
    with_rules("b", "b", clock=False)
    with_rules("c", "c", unordered_lines=True)
    union = with_rules("union", *"abc", clock=False, unordered_lines=True)
    for order in itertools.permutations("abc"):
        assert id_of("merge", *order, "--into", "".join(order)) == union


def test_two_settings_of_such_a_rule_do_not_merge():
    with_rules("a", "a")
    with_rules("b", "b", clock=False)
    with_rules("c", "c", clock=True)
    refused = ragsnap("snapshot", "merge", *"abc", "--into", "m", status=1)
    assert "between b and c, in clock" in refused.err
