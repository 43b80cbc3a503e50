"""Removes exchanges and snapshots: the one way in which a good answer is deleted."""

import glob
import logging
import shutil
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

from ..traffic.errors import CheckFailed, InputError, RagsnapError, WriteFailed
from ..traffic.rules import globs
from .files import cache_folder, publish, scratch_beside
from .lock import WriteLock
from .snapshot import Snapshot
from .summary import ListedExchange, listing
from .writer import build

_log = logging.getLogger("ragsnap")


def index_folder() -> Path:
    """Return where search indexes are cached. They hold queries and the words of pages."""
    return cache_folder() / "indexes"


def check_changeable(snapshot: Snapshot) -> None:
    """Refuse a file that is sealed or being recorded into, before the user is asked."""
    if snapshot.sealed:
        raise InputError(
            f"{snapshot.path} is sealed, and never changes. Do this in a working copy "
            "(`snapshot import`) and export again, or delete it whole with `snapshot remove`."
        )
    WriteLock(snapshot.path).release()


def chosen(
    snapshot: Snapshot, keys: Collection[str], upstream: str | None, paths: Collection[str]
) -> list[ListedExchange]:
    """List the exchanges that meet every condition that is given."""
    check_changeable(snapshot)
    if not all([*keys, *paths]) or not (keys or upstream or paths):
        raise InputError("Say what to forget: keys, --upstream or --path.")
    whole_keys = {snapshot.key(key).hex() for key in keys}
    fits = globs(tuple(map(unquote, paths)) or ("*",)).match
    rows = [
        row
        for row in listing(snapshot, upstream)
        if (not keys or row.key in whole_keys)
        and fits(unquote(row.target.partition("?")[0]) or "/")
    ]
    if not rows:
        raise InputError(
            f"Nothing in {snapshot.name} fits. `ragsnap snapshot requests` lists what it holds."
        )
    return rows


def forget(path: Path, keys: Collection[bytes], *, listed_at: str | None = None) -> str:
    """Remove the answers to these keys, and return the new id.

    The file is written anew, so that no free page keeps a trace of them. `listed_at` is the id
    that it had when the user saw what would go.
    """
    path = path.resolve()
    with WriteLock(path), scratch_beside(path) as scratch:
        with Snapshot(path) as old:
            if listed_at is not None and listed_at != old.id():
                raise _changed(path)
            kept = (entry.key for entry in old.requests() if entry.key not in keys)
            exchanges = (exchange for key in kept for exchange in old.exchanges(key))
            snapshot_id = build(
                scratch, old.upstreams(), exchanges, name=old.name, unrecorded=old.unrecorded()
            )
        shutil.copymode(path, scratch)
        publish(scratch, path, replace=True)
        _remove_traces(path)
    return snapshot_id


def _changed(path: Path) -> CheckFailed:
    return CheckFailed(
        f"{path} has changed since it was listed, so nothing was removed. Run the command again."
    )


def id_if_readable(path: Path) -> str | None:
    try:
        with Snapshot(path) as snapshot:
            return snapshot.id()
    except RagsnapError:
        return None


def remove(listed: Mapping[Path, str | None]) -> None:
    """Delete snapshots, each given with the id that the user saw, or None if it is damaged.

    If one has changed or is being recorded into, all stay.
    """
    with ExitStack() as locks:
        for real in {path.resolve() for path in listed}:
            locks.enter_context(WriteLock(real))
        for path, snapshot_id in listed.items():
            if id_if_readable(path) != snapshot_id:
                raise _changed(path)
        for path in listed:
            try:
                path.unlink()
            except OSError as error:
                raise WriteFailed(
                    f"Cannot remove {path}: {error.strerror}. Close the programs that have it "
                    "open, and check the permissions of its folder."
                ) from None
            _remove_traces(path)


def _remove_traces(path: Path) -> None:
    """Remove the cached indexes, and what killed commands left beside the snapshot.

    An index is named by an id, and the earlier ids of a snapshot are not known. So all indexes go,
    and each is built again when it is needed.
    """
    scratches = path.parent.glob(f".{glob.escape(path.name[:80])}.????????.tmp")
    for trace in [*index_folder().glob("*"), *scratches, Path(f"{path}-journal")]:
        try:
            trace.unlink(missing_ok=True)
        except OSError as error:
            _log.warning(
                "%s may still hold what was forgotten: %s. Remove it by hand.",
                trace,
                error.strerror,
            )
