"""Finds the snapshot that an experiment is scored on."""

import logging
from pathlib import Path

from ...store.folder import UnknownSnapshot
from ...traffic.errors import InputError
from ...traffic.progress import Progress
from .experiment_file import ExperimentSpec

_log = logging.getLogger("ragsnap")
_ANEW = (
    "'%s' is recorded from nothing. To pay only for what its export lacks, stop and first run "
    "`ragsnap snapshot import` on %s."
)


def frozen_snapshot(
    spec: ExperimentSpec, wanted: str | None, progress: Progress, *, record: bool
) -> Path:
    """Find the snapshot, or else the file that was exported from it."""
    folder = spec.config.folder
    if wanted is None:
        beside = spec.folder / spec.file.snapshot
        wanted = str(beside) if beside.is_file() else spec.file.snapshot
    near = spec.folder, spec.folder / "snapshots"
    exports = folder.exports(wanted, *near)
    try:
        path = folder.find(wanted, may_be_new=record, progress=progress, elsewhere=near)
    except UnknownSnapshot as error:
        raise InputError(f"{error.fact} {_mend(error, exports, record=record)}") from None
    if exports and not path.exists():
        _log.warning(_ANEW, wanted, " or ".join(map(str, exports)))
    return path


def _mend(error: UnknownSnapshot, exports: list[Path], *, record: bool) -> str:
    files = ", ".join(map(str, exports))
    if not exports:
        return f"{error.suggestion} `--record` records it, and `--snapshot` names another.".strip()
    if record:
        return (
            f"To record into an export of it ({files}), "
            "first copy that in with `ragsnap snapshot import`."
        )
    return f"It has several exports: {files}. Choose one with --snapshot FILE."
