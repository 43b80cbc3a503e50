"""Finding and stopping a pipeline's programs where the system does not do it as Unix does."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def resolved(
    argv: Sequence[str], environment: Mapping[str, str], folder: Path = Path()
) -> Sequence[str]:
    """Name the program that a shell would run.

    Windows looks beside the running program before PATH, so `python` would leave the venv. It also
    overlooks `npx.cmd`, and reads a relative path from our folder and not the child's.
    """
    if sys.platform != "win32":
        return argv
    program = str(folder.absolute() / argv[0]) if {"/", os.sep} & set(argv[0]) else argv[0]
    return [shutil.which(program, path=environment.get("PATH")) or argv[0], *argv[1:]]


def kill_tree(pid: int) -> None:
    """Kill a process and its descendants, without the process groups that Windows lacks."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.Error):
                process.kill()
