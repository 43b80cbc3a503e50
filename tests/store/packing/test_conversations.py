"""What the turns of a conversation share is stored once, and every command still reads them."""

import json
import random
from hashlib import sha256
from itertools import accumulate
from pathlib import Path

import pytest
from aiohttp import web

from ragsnap.store.packing.bodies import base_hash, packed_against
from ragsnap.store.served.snapshot import ServedSnapshot
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.coding import zstd
from ragsnap.traffic.errors import DamagedSnapshot
from support.command import ragsnap
from support.rig import everything_in, outcome, sql
from support.second_reader import SecondReader
from support.snapshots import SEARCH, exchange, snapshot_of

FILE = Path("snapshots/s.ragsnap")
GERMAN, RUSSIAN = "eenniisrratdhulcgmobwfkzüäöß", "ооееаииннтсрвлкмдпуяыьгзбчйхжшю"


def texts(seed, number, letters=GERMAN, words=60):
    """Texts of invented words, which compress a little worse than real ones."""
    pick = random.Random(seed)
    known = ["".join(pick.choices(letters, k=pick.randint(2, 10))) for _ in range(5000)]
    weights = list(accumulate(1 / rank for rank in range(1, 5001)))
    return [" ".join(pick.choices(known, cum_weights=weights, k=words)) for _ in range(number)]


def conversation(said, *, system="Be brief.", window=1000):
    """Each request has another clock at its start, and a cache marker in its middle."""
    turns = []
    for end in range(1, len(said), 2):
        messages = [{"content": [{"text": text}]} for text in said[:end][-window:]]
        messages[len(messages) // 2]["content"][0]["cache_control"] = {"type": "ephemeral"}
        asked = {"system": f"It is minute {end}. {system}", "messages": messages}
        turns.append(exchange(asked, {"text": said[end]}))
    return turns


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def sealed(*turns):
    snapshot_of(FILE, *turns)
    return Path(run("export", "s").out.strip())


def held(path):
    with Snapshot(Path(path)) as snapshot:
        return set(snapshot.exchanges())


def bases(path=FILE):
    """The hash of each body that has a base, with the hash of that base."""
    rows = sql(path, "SELECT hash, data FROM bodies")
    return {digest: base_hash(data) for digest, data in rows if base_hash(data)}


def stored_bytes(path=FILE):
    return sql(path, "SELECT sum(length(data)) FROM bodies")[0][0]


def bytes_of(said):
    return len("".join(said).encode())


def request_hash(turn):
    return sha256(turn.request.body).digest()


TURNS = conversation(texts(0, 40))


@pytest.mark.slow
def test_200_turns_take_at_most_four_times_their_text():
    said = texts(1, 400, words=140)
    snapshot_of(FILE, *conversation(said))
    assert bytes_of(said) > 400_000
    assert FILE.stat().st_size <= 4 * bytes_of(said)


def test_a_second_reader_reads_a_sealed_conversation():
    reader = SecondReader(sealed(*TURNS))
    found = {reader.key(row): reader.body(row["request_body"]) for row in reader.exchanges}
    assert found == {each.key: each.request.body for each in TURNS}


def test_conversations_with_one_long_system_prompt_each_find_their_own_base():
    system = "\n".join(texts(2, 100, RUSSIAN, words=5))
    talks = [conversation(texts(seed, 16, RUSSIAN, 25), system=system) for seed in range(10, 30)]
    snapshot_of(FILE, *(turn for talk in talks for turn in talk))
    talk_of = {request_hash(turn): number for number, talk in enumerate(talks) for turn in talk}
    found = bases()
    own = [body for body, base in found.items() if talk_of[body] == talk_of[base]]
    assert len(own) > len(talk_of) / 2


def test_a_branch_gets_a_base_of_its_own():
    trunk, one, other = texts(3, 100), texts(4, 60), texts(5, 58)
    snapshot_of(FILE, *{*conversation(trunk + one), *conversation(trunk + other)})
    assert stored_bytes() < 3 * bytes_of(trunk + one + other)


def test_a_conversation_that_drops_its_oldest_turns_still_shrinks():
    turns = conversation(texts(6, 200), window=59)
    snapshot_of(FILE, *turns)
    assert held(FILE) == set(turns)
    assert stored_bytes() < sum(len(zstd.compress(each.request.body)) for each in turns) / 2


def test_requests_that_share_little_stand_alone():
    shared, *own = texts(7, 6, words=1000)
    snapshot_of(FILE, *(exchange({"system": shared[:500], "text": text}) for text in own))
    assert bases() == {}


async def test_a_recording_and_a_copy_of_it_seal_to_the_same_bytes():
    snapshot_of(Path("recorded/s.ragsnap"))
    recording = await ServedSnapshot.open(Path("recorded/s.ragsnap"))
    await recording.start_recording()
    for turn in reversed(TURNS):
        await recording.keep(turn, SEARCH)
    snapshot_id = await recording.id()
    await recording.close()
    assert bases(Path("recorded/s.ragsnap")) == {}
    run("export", "recorded/s.ragsnap", "-o", "one.ragsnap")
    other = sealed(*TURNS)
    assert bases(other) and other.name == f"s-{snapshot_id[:12]}.ragsnap"
    assert Path("one.ragsnap").read_bytes() == other.read_bytes()


@pytest.mark.parametrize("suffix", ["ragsnap", "jsonl", "har"])
def test_a_conversation_survives_export_and_import_and_stays_small(suffix):
    snapshot_id = snapshot_of(FILE, *TURNS)
    run("export", "s", "-o", f"copy.{suffix}")
    run("import", f"copy.{suffix}", "--name", "copy")
    assert run("verify", "copy", "--json").json["id"] == snapshot_id
    assert bases(Path("snapshots/copy.ragsnap")) == bases() != {}


def test_merge_diff_and_search_read_bodies_that_have_a_base():
    snapshot_of(FILE, *TURNS[:15])
    snapshot_of(Path("snapshots/later.ragsnap"), *TURNS[12:])
    run("merge", "s", "later", "--into", "both")
    assert held("snapshots/both.ragsnap") == set(TURNS)
    assert run("diff", "s", "both", "--json").out.count("only in the second") == 5
    assert request_hash(TURNS[16]) in bases(Path("snapshots/both.ragsnap"))
    assert TURNS[16].key.hex()[:12] in run("search", "both", "It is minute 33.").out


def test_forgetting_a_base_leaves_no_trace_of_it():
    asked = json.loads(TURNS[-1].request.body) | {"note": "VERTRAULICH"}
    snapshot_of(FILE, *TURNS[:-1], secret := exchange(asked, b"ok"))
    assert request_hash(secret) in bases().values()
    assert b"VERTRAULICH" in everything_in(FILE)
    run("forget", "s", secret.key.hex(), "--yes")
    left = everything_in(FILE)
    assert not [each for each in (b"VERTRAULICH", request_hash(secret), secret.key) if each in left]
    assert held(FILE) == set(TURNS[:-1]) and bases()


def test_recording_goes_on_even_with_an_answer_that_is_stored_on_a_base(start, standin):
    snapshot_of(FILE, *TURNS)
    echo = TURNS[-2].request.body
    assert sha256(echo).digest() in bases()
    upstream = standin(lambda _: web.Response(body=echo))
    recording = start({"api": upstream.url})
    assert outcome(recording.get("/api/echo")) == "recorded"
    recording.switch("replay", "s")
    assert start({"api": upstream.url}, "replay").get("/api/echo").content == echo
    assert run("verify", "s", "--json").json["exchanges"] == len(TURNS) + 1
    [key] = {each.key for each in held(FILE)} - {each.key for each in TURNS}
    with Snapshot(FILE) as snapshot:
        assert snapshot.find(key).answer.body == echo


BODY, NEIGHBOUR, BASE = (TURNS[number].request.body for number in (-3, -2, -1))


def built_on(base, content=BODY):
    return packed_against(content, sha256(base).digest(), base)


def set_data(content, data):
    sql(FILE, "UPDATE bodies SET data = ? WHERE hash = ?", data, sha256(content).digest())


FAULTS = {
    "itself": (BODY, built_on(BODY), "has a base itself"),
    "chain": (BODY, built_on(NEIGHBOUR), "has a base itself"),
    "circle": (BASE, built_on(BODY, BASE), "has a base itself"),
    "lost base": (BODY, built_on(b"not in the file"), "built on a body that is missing"),
    "cut short": (BODY, built_on(BASE)[:20], "built on a body that is missing"),
    "no frame": (BODY, built_on(BASE)[:40], "does not match its hash"),
    "other text": (BODY, built_on(BASE, BODY[::-1]), "does not match its hash"),
    "bomb": (BODY, built_on(BASE, BASE * 100), "inflates past its stated size"),
    "bomb as base": (BASE, zstd.compress(BASE * 100), "inflates past its stated size"),
}


@pytest.mark.parametrize(("content", "data", "message"), FAULTS.values(), ids=FAULTS)
def test_a_bad_base_is_one_clear_error(content, data, message):
    snapshot_of(FILE, *TURNS)
    set_data(content, data)
    with Snapshot(FILE) as snapshot, pytest.raises(DamagedSnapshot, match=message):
        snapshot.last(TURNS[-3].key)
    assert message in run("verify", "s", status=1).err


def test_a_base_that_is_too_short_for_zstd_is_named():
    snapshot_of(FILE, *TURNS, exchange("a", b"ok"))
    set_data(BODY, built_on(BASE)[:8] + sha256(b"ok").digest() + zstd.compress(BODY))
    assert "less than 8 bytes" in run("verify", "s", status=1).err
