"""Teaches a git repository to diff and merge snapshots."""

import shlex
import subprocess
import sys
from pathlib import Path

from ...traffic.errors import InputError
from ..files import read_text, write_text

_ATTRIBUTES = "*.ragsnap -text diff=ragsnap merge=ragsnap"


def _git(*arguments: str) -> str:
    try:
        return subprocess.run(
            ["git", *arguments], capture_output=True, check=True, encoding="utf-8"
        ).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        raise InputError(
            "This is not a git repository, or git is not installed. Run it inside your clone."
        ) from None


def set_up() -> Path:
    """Returns the attributes file, which is to be committed. The rest is local to this clone."""
    attributes = Path(_git("rev-parse", "--show-toplevel")) / ".gitattributes"
    # By its Python's path, since git may run where no virtual environment is active.
    command = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m ragsnap.cli snapshot"
    _git("config", "diff.ragsnap.textconv", f"{command} git-text")
    _git("config", "merge.ragsnap.name", "the union of two ragsnap snapshots")
    _git("config", "merge.ragsnap.driver", f"{command} git-merge %A %B")
    lines = read_text(attributes).splitlines() if attributes.exists() else []
    if _ATTRIBUTES not in lines:
        write_text(attributes, "\n".join([*lines, _ATTRIBUTES, ""]))
    return attributes
