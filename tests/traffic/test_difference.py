import random
import re

import pytest

from ragsnap.traffic import stretches as module
from ragsnap.traffic.difference import differences
from ragsnap.traffic.stretches import stretches


def words(chance, number):
    return ["".join(chance.choices("abcdefgжзийü", k=chance.randint(3, 9))) for _ in range(number)]


def compared(old, new):
    return differences({"json": old}, {"json": new})


@pytest.mark.parametrize("seed", range(60))
def test_every_edit_is_shown_or_counted(seed):
    chance, old, new, edits = random.Random(seed), {}, {}, []
    for field in "abc"[: chance.randint(1, 3)]:
        before, after = [], []
        for _ in range(chance.randint(1, 6)):
            shared, mark = words(chance, chance.randint(30, 400)), f"EDIT{len(edits)}X"
            gone, come = chance.choice([([mark], []), ([], [mark]), (["OLD"], [mark])])
            bulk = [word.upper() for word in words(chance, chance.choice([0, 0, 300]))]
            before += [*shared, *(gone and bulk), *gone]
            after += [*shared, *([] if gone else bulk), *come]
            edits.append(mark)
        old[field], new[field] = " ".join(before), " ".join(after)
    found = compared(old, new)
    said = "; ".join(map(str, found))
    counted = re.search(r"(\d+) more place", said)
    assert sum(mark in said for mark in edits) + int(counted[1] if counted else 0) == len(edits)
    assert bool(counted) == (len(edits) > 8)
    assert edits[0] in said and edits[-1] in said
    assert {each.field for each in found if each.recorded} == {f"$.{field}" for field in old}
    assert all(each.recorded != each.asked for each in found if each.recorded)


def test_what_lies_between_stretches_is_equal_in_any_two_texts():
    for seed in range(500):
        chance = random.Random(seed)
        blocks = ["a" * 30, "ab" * 20, "b", "", " ".join(words(chance, 9)), "\ud800"]
        old, new = ("".join(chance.choices(blocks, k=chance.randint(0, 30))) for _ in "12")
        rebuilt, done = "", 0
        for stretch in stretches(old, new):
            assert old[stretch.old] != new[stretch.new]
            rebuilt += old[done : stretch.old.start] + new[stretch.new]
            done = stretch.old.stop
        assert rebuilt + old[done:] == new


@pytest.mark.parametrize("kind", ["unrelated", "edits", "periodic"])
def test_the_work_on_a_huge_prompt_grows_only_with_its_length(kind, monkeypatch):
    chance, searched = random.Random(1), []

    class Watched(str):
        def find(self, needle, start, end):
            searched.append(min(end, len(self)) - start)
            return super().find(needle, start, end)

    old = "ab" * 500_000 if kind == "periodic" else chance.randbytes(500_000).hex()
    new = (
        chance.randbytes(500_000).hex() if kind == "unrelated" else re.sub("(.{199}).", r"\1#", old)
    )
    seek = module._next_agreement
    monkeypatch.setattr(module, "_next_agreement", lambda a, i, b, j: seek(a, i, Watched(b), j))
    said = "; ".join(map(str, compared(f"id 1 {old} Wer?", f"id 2 {new} Was?")))
    assert 0 < sum(searched) < 1000 * len(old)
    assert len(said) < 5000 and "id 2" in said and "Was?" in said
