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
