"""Follows a tutorial as its reader would, in one shell.

A `console` block holds commands after `$ `, each with lines that it must print in that order. In
those, `...` stands for any text. A command exits with 0 unless it ends in `# exit status N`, and
one that ends in `&` is ready once it has printed its lines. Any other block whose first line is
`# NAME` is a file to write.
"""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from markdown_it import MarkdownIt

from .rig import eventually


def steps(text):
    """Yields each command with its expected lines."""
    for block in MarkdownIt().parse(text):
        if block.type != "fence":
            continue
        if block.info == "console":
            for part in re.split(r"^\$ ", block.content.replace("\\\n", ""), flags=re.M)[1:]:
                command, *lines = part.splitlines()
                yield command, lines
        elif named := re.match(r"# (\S+)\n", block.content):
            yield f"cat > {named[1]} <<'END_OF_FILE'\n{block.content}END_OF_FILE", []


def lacking(lines, printed):
    """Returns the first of the lines that was not printed in its turn."""
    rest = " ".join(printed.split())
    for line in lines:
        for piece in line.split("..."):
            _, found, rest = f" {rest}".partition(" ".join(piece.split()) or " ")
            if not found:
                return line
    return None


def follow(text, log, **variables):
    path = os.pathsep.join([str(Path(sys.executable).parent), variables.pop("PATH", os.defpath)])
    with (
        log.open("wb") as output,
        subprocess.Popen(
            ["bash"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"} | variables,
            start_new_session=True,
        ) as shell,
    ):
        try:
            for command, lines in steps(text):
                _run(shell, log, command, lines)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)


def _run(shell, log, command, lines):
    start = log.stat().st_size

    def printed():
        return log.read_bytes()[start:].decode(errors="replace")

    shell.stdin.write(f'{{ {command}\n}} </dev/null; echo "<status $?>"\n'.encode())
    shell.stdin.flush()
    eventually(lambda: "<status " in printed(), 600)
    if command.endswith("&"):
        with suppress(AssertionError):  # The check below says more.
            eventually(lambda: not lacking(lines, printed()), 60)
    status = re.search(r"# exit status (\d+)$", command)
    assert f"<status {status[1] if status else 0}>" in printed(), f"$ {command}\n{printed()}"
    missing = lacking(lines, printed())
    assert not missing, f"$ {command}\n{printed()}\nlacks: {missing}"
