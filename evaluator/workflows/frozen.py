"""Finds the snapshot that an experiment is scored on."""

import logging
from pathlib import Path

from ...store.folder import UnknownSnapshot
from ...store.reference import Reference
from ...store.sharing.remotes import id_in_name
from ...store.snapshot import Snapshot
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
    exports = folder.exports(wanted, spec.folder, spec.folder / "snapshots")
    try:
        path = folder.find(wanted, may_be_new=record, progress=progress)
    except UnknownSnapshot as error:
        if not exports:
            advice = "`--record` records it, and `--snapshot` names another."
            raise InputError(
                " ".join(filter(None, [error.fact, error.suggestion, advice]))
            ) from None
        return _only_export(exports, Reference.parse(wanted).pin, error.fact, record=record)
    if exports and not path.exists():
        _log.warning(_ANEW, wanted, " or ".join(map(str, exports)))
    return path


def _only_export(exports: list[Path], pin: str, missing: str, *, record: bool) -> Path:
    files = ", ".join(map(str, exports))
    if record:
        raise InputError(
            f"{missing} To record into an export of it ({files}), "
            "first copy that in with `ragsnap snapshot import`."
        )
    if len(exports) > 1:
        raise InputError(
            f"{missing} It has several exports: {files}. Choose one with --snapshot FILE."
        )
    (export,) = exports
    with Snapshot(export) as snapshot:
        for expected in (id_in_name(export.name), pin):
            Reference(str(export), expected).check(snapshot.id())
    _log.warning("%s Its export %s is used.", missing, export)
    return export
