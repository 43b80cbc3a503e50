from pathlib import Path

from support.command import ragsnap
from support.rig import everything_in, outcome, sql
from support.snapshots import exchange, snapshot_of


def named(name, *exchanges):
    return snapshot_of(Path(f"snapshots/{name}.ragsnap"), *exchanges)


def id_of(*command):
    return ragsnap("snapshot", *command, "--json").json["id"]


def test_forget_shows_asks_and_leaves_no_trace(rig):
    secret = exchange("VERTRAULICH", b"VERTRAULICH", path="/private/VERTRAULICH")
    named("a", "kept", secret, exchange("other", path="/private/2"))
    file, forget = Path("snapshots/a.ragsnap"), ("snapshot", "forget", "a")
    ((packed,),) = sql(file, "SELECT data FROM bodies WHERE size = 11")
    assert (
        "VERTRAULICH" in ragsnap(*forget, "--path", "/private/*", status=1).out
    )  # nobody said yes
    assert "Say what to forget" in ragsnap(*forget, "--yes", status=2).err
    assert (
        "Say what to forget"
        in ragsnap(*forget, "--upstream", "search", "--path", "", "--yes", status=2).err
    )
    assert packed in file.read_bytes()
    ragsnap(*forget, secret.key.hex()[:8], "--yes")
    assert not [
        trace for trace in (b"VERTRAULICH", packed, secret.key) if trace in everything_in(file)
    ]
    ragsnap(*forget, "--upstream", "search", "--path", "/private/*", "--yes")
    assert id_of("verify", "a") == named("b", "kept")
    assert outcome(rig.get("/api/x")) == "recorded"
    assert (
        "is recording"
        in ragsnap("snapshot", "forget", "s", "--upstream", "api", "--yes", status=2).err
    )


def test_forget_leaves_no_trace_in_the_index_of_any_earlier_state(here):
    found = {"results": [{"url": "https://a.example/", "title": "A", "content": "word"}]}
    secret = exchange("VERTRAULICH word", found)
    file = Path("snapshots/a.ragsnap")
    for others in (["one word"], ["one word", "two word"]):
        file.unlink(missing_ok=True)
        named("a", secret, *(exchange(query, found) for query in others))
        ragsnap("snapshot", "fidelity", "a")
    Path("snapshots/.a.ragsnap.0123abcd.tmp").write_bytes(file.read_bytes())

    def traces():
        files = [each for each in here.rglob("*") if each.is_file()]
        return [each for each in files if secret.key in each.read_bytes()]

    assert len(traces()) == 4
    ragsnap("snapshot", "forget", "a", secret.key.hex(), "--yes")
    assert traces() == []
    assert ragsnap("snapshot", "fidelity", "a", "--json").json["searches"] == 2
