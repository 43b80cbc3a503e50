"""Teaches a git repository to diff and merge snapshots."""

import shlex
import subprocess
import sys
from pathlib import Path

from ...traffic.errors import CheckFailed, InputError
from ..files import publish, read_text, scratch_beside, write_text
from ..merge import Conflicts, union
from ..writer import build

_ATTRIBUTES = "*.ragsnap -text diff=ragsnap merge=ragsnap"
_HOW_TO_DECIDE = """To decide, with PATH for the snapshot:
  git show :3:PATH > theirs.ragsnap
  ragsnap snapshot merge PATH theirs.ragsnap --prefer newest --into ./both.ragsnap
  mv both.ragsnap PATH && rm theirs.ragsnap && git add PATH"""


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
    """Register the drivers in this clone, and return the attributes file, to be committed."""
    attributes = Path(_git("rev-parse", "--show-toplevel")) / ".gitattributes"
    # Python is named by its path, since git may run where no virtual environment is active.
    command = f"{shlex.quote(Path(sys.executable).as_posix())} -P -m ragsnap.cli snapshot"
    _git("config", "diff.ragsnap.textconv", f"{command} git-text")
    _git("config", "merge.ragsnap.name", "the union of two ragsnap snapshots")
    _git("config", "merge.ragsnap.driver", f"{command} git-merge %A %B")
    lines = read_text(attributes).splitlines() if attributes.exists() else []
    if _ATTRIBUTES not in lines:
        write_text(attributes, "\n".join([*lines, _ATTRIBUTES, ""]))
    return attributes


def merge_in_place(ours: Path, theirs: Path) -> None:
    """Put the union into the first file, where git wants it. Git keeps both originals itself."""
    with scratch_beside(ours) as scratch:
        try:
            with union([ours, theirs], names=["ours", "theirs"]) as contents:
                build(scratch, contents.upstreams, contents.exchanges, name="merged")
        except Conflicts as conflicts:
            raise CheckFailed(f"{conflicts.summary}\n{_HOW_TO_DECIDE}") from None
        publish(scratch, ours, replace=True)
