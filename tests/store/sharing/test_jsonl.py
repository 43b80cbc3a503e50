from pathlib import Path

import pytest

from support.command import ragsnap
from support.data import FIXTURES
from support.pipelines import write

FIXTURE = FIXTURES / "format-1.ragsnap"


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def nothing_arrived():
    return not list(Path("snapshots").glob("*"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_jsonl_is_lossless_however_it_was_saved(encoding):
    text = run("export", FIXTURE, "--format", "jsonl", "-o", "-").out
    Path("back.jsonl").write_text(text, encoding=encoding, newline="\r\n")
    assert (
        run("import", "back.jsonl", "--json").json["id"]
        == run("show", FIXTURE, "--json").json["id"]
    )
    assert run("export", "back", "--format", "jsonl", "-o", "-").out == text


def test_a_jsonl_file_that_lost_or_changed_a_line_is_refused():
    lines = run("export", FIXTURE, "--format", "jsonl", "-o", "-").out.splitlines(keepends=True)
    assert "cut short" in run("import", write("a.jsonl", "".join(lines[:-1])), status=1).err
    assert "a.jsonl, line 8" in run("import", write("a.jsonl", "".join(lines)[:-30]), status=2).err
    assert (
        "does not match its key"
        in run("import", write("a.jsonl", "".join(lines).replace("GET", "PUT")), status=2).err
    )
    assert nothing_arrived()
