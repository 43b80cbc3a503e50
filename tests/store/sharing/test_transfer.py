from pathlib import Path

from ragsnap.store.sharing.transfer import FORMATS
from support.command import ragsnap
from support.snapshots import exchange, snapshot_of


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def test_export_names_keys_that_no_rule_caught_and_sends_none():
    key = "sk-proj-abcdefghij0123456789ABCDEFGHIJ"
    leaky = exchange("q", {"page": f"use\n{key}"})
    snapshot_of(
        Path("snapshots/s.ragsnap"), leaky, exchange("a task-specific-2024-approach-to-retrieval")
    )
    warning = run("export", "s").err
    assert f"{leaky.key.hex()[:12]} search, in the answer's body: an OpenAI" in warning
    assert key not in warning and warning.count("…") == 1
    assert "Nothing was sent" in run("export", "s", "-o", "https://127.0.0.1:1/", status=1).err


def test_the_command_offers_every_format_in_the_table():
    assert f"[{'|'.join(FORMATS)}]" in run("export", "--help").out
