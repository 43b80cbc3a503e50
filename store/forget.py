"""Removes exchanges: the one way in which a good answer leaves a snapshot."""

import glob
import logging
import shutil
from collections.abc import Collection
from pathlib import Path
from urllib.parse import unquote

from ..traffic.errors import InputError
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


def chosen(
    snapshot: Snapshot, keys: Collection[str], upstream: str | None, paths: Collection[str]
) -> list[ListedExchange]:
    """List the exchanges that meet every condition that is given."""
    if snapshot.sealed:
        raise InputError(
            f"{snapshot.path} is sealed. "
            "Forget in a working copy (`snapshot import`), and export again."
        )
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


def forget(path: Path, keys: Collection[bytes]) -> str:
    """Remove the answers to these keys, and return the new id.

    The file is written anew, so that no free page keeps a trace of them.
    """
    path = path.resolve()
    with WriteLock(path), scratch_beside(path) as scratch:
        with Snapshot(path) as old:
            kept = (entry.key for entry in old.requests() if entry.key not in keys)
            exchanges = (exchange for key in kept for exchange in old.exchanges(key))
            snapshot_id = build(
                scratch, old.upstreams(), exchanges, name=old.name, unrecorded=old.unrecorded()
            )
        shutil.copymode(path, scratch)
        publish(scratch, path, replace=True)
        _remove_traces(path)
    return snapshot_id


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
