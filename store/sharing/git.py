"""Teaches a git repository to diff and merge snapshots."""

import logging
import shlex
import subprocess
import sys
from pathlib import Path

from ...traffic.errors import CheckFailed, InputError
from ..files import publish, scratch_beside, write_text
from ..merge import union
from ..rivals import Conflicts, Prefer
from ..userfiles.text import read_text
from ..writer import build
from .three_way import three_way

_ATTRIBUTES = "*.ragsnap -text diff=ragsnap merge=ragsnap"
_HOW_TO_DECIDE = """To decide, with PATH for the snapshot:
  git show :1:PATH > base.ragsnap
  git show :3:PATH > theirs.ragsnap
  ragsnap snapshot git-merge PATH theirs.ragsnap base.ragsnap --prefer newest
  rm base.ragsnap theirs.ragsnap && git add PATH"""
_log = logging.getLogger("ragsnap")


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
    _git("config", "merge.ragsnap.name", "a three-way merge of ragsnap snapshots")
    _git("config", "merge.ragsnap.driver", f"{command} git-merge %A %B %O")
    lines = read_text(attributes).splitlines() if attributes.exists() else []
    if _ATTRIBUTES not in lines:
        write_text(attributes, "\n".join([*lines, _ATTRIBUTES, ""]))
    return attributes


def merge_in_place(ours: Path, theirs: Path, base: Path | None, prefer: Prefer) -> None:
    """Put the merge into the first file, where git wants it. Git keeps both originals itself."""
    if base is None:
        _log.warning(
            "git gave no base, so what one side forgot comes back. "
            "Run `ragsnap snapshot git-setup`, and merge again."
        )
    # Where both sides added the file, git's base is empty.
    if base is None or (base.is_file() and not base.stat().st_size):
        merged = union([ours, theirs], prefer, names=["ours", "theirs"])
    else:
        merged = three_way(ours, theirs, base, prefer)
    with scratch_beside(ours) as scratch:
        try:
            with merged as contents:
                build(
                    scratch,
                    contents.upstreams,
                    contents.exchanges,
                    name="merged",
                    unrecorded=contents.unrecorded,
                )
        except Conflicts as conflicts:
            raise CheckFailed(f"{conflicts.summary}\n{_HOW_TO_DECIDE}") from None
        publish(scratch, ours, replace=True)
