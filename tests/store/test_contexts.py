"""What an answer depended on goes with it into every copy."""

from dataclasses import replace
from pathlib import Path

import pytest

from ragsnap.store.merge import merge
from ragsnap.store.rivals import Conflicts
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.context import Context
from support.command import ragsnap
from support.rig import sql
from support.second_reader import SecondReader
from support.snapshots import exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")


def answers(*pairs):
    return [
        replace(exchange("q", body, position=position), context=context)
        for position, (body, context) in enumerate(pairs)
    ]


def held(path):
    with Snapshot(Path(path)) as snapshot:
        return [(each.answer.body, each.context) for each in snapshot.exchanges()]


@pytest.mark.parametrize("form", ["ragsnap", "jsonl", "har"])
def test_an_export_imports_with_its_contexts_and_marks(form):
    full = Context("write", 1, 2, "aa", "bb", "cc", 3, (("accept-language", "de"),), "dd")
    first, second = answers((b"{}", Context("sample")), (b"[]", full))
    snapshot_id = snapshot_of(FILE, first, second := replace(second, runs=("0", "ab")))
    assert SecondReader(FILE).id() == snapshot_id
    ragsnap("snapshot", "export", "s", "--format", form, "-o", f"copy.{form}")
    ragsnap("snapshot", "import", f"copy.{form}", "--name", "copy")
    with Snapshot(Path("snapshots/copy.ragsnap")) as copy:
        assert [(each.context, each.runs) for each in copy.exchanges()] == [
            (first.context, ()),
            (full, second.runs),
        ]
        assert copy.id() == snapshot_id


def test_a_context_counts_for_the_id_and_a_mark_on_the_only_answer_does_not(here):
    (plain,) = answers((b"1", None))
    kinds = [plain, replace(plain, runs=("ab",)), replace(plain, context=Context("sample"))]
    ids = [snapshot_of(here / str(number), each) for number, each in enumerate(kinds)]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize(
    "text", ["[]", '{"nth":-1}', '{"role":"x"}', '{"after":5}', '{"nth": 1}', '{"vary":[[1,2]]}']
)
def test_a_context_that_ragsnap_did_not_write_is_damage(text):
    snapshot_of(FILE, "a")
    sql(FILE, "UPDATE exchanges SET context = ?", text)
    assert "is not the context" in ragsnap("snapshot", "verify", "s", status=1).err


def test_a_merge_keeps_every_turn_and_state_in_either_order(here):
    first, second, later = Context("sample"), Context("sample", 1), Context(after="aa")
    snapshot_of(here / "a", *answers((b"2", second), (b"1", first)))
    snapshot_of(here / "b", *answers((b"1", None), (b"3", later)))
    one = merge([here / "a", here / "b"], here / "ab")
    assert merge([here / "b", here / "a"], here / "ba").id == one.id
    assert held("ab") == [(b"1", None), (b"2", second), (b"3", later)]


def test_two_samples_for_one_turn_conflict(here):
    for name in "ab":
        snapshot_of(here / name, *answers((name.encode(), Context("sample"))))
    with pytest.raises(Conflicts):
        merge([here / "a", here / "b"], here / "ab")
