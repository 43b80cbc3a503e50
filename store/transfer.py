"""Export and import. Both read and check every exchange, so that damage never travels."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..traffic.errors import RagsnapError
from .files import publish, scratch_beside
from .folder import Folder, check_pin, is_name
from .format import SUFFIX
from .references import Reference
from .snapshot import Snapshot
from .verify import verified, verify
from .writing import build, create, taken


@dataclass(frozen=True, slots=True)
class Written:
    path: Path
    id: str
    new: bool = True  # or the same snapshot was already there


def base_name(snapshot: Snapshot) -> str:
    """The name without the id that an export adds to the file's."""
    name = snapshot.meta().get("name", "") if snapshot.sealed else snapshot.name
    return name if is_name(name) else "snapshot"


def _holds(path: Path, snapshot_id: str, *, sealed: bool = False) -> bool:
    try:
        with Snapshot(path) as existing:
            verify(existing)
            return existing.id() == snapshot_id and (existing.sealed or not sealed)
    except RagsnapError:
        return False


def seal(snapshot: Snapshot, output: str | Path) -> Written:
    """Write a sealed copy. `output` is a file, or a folder that gets `<name>-<id12>.ragsnap`."""
    name = base_name(snapshot)
    with snapshot.steady():
        snapshot_id = snapshot.id()
        path = Path(output)
        if path.is_dir() or str(output).endswith(("/", os.sep)):
            path /= f"{name}-{snapshot_id[:12]}{SUFFIX}"
        if path.exists():
            if not _holds(path, snapshot_id, sealed=True):
                raise taken(path)
            return Written(path, snapshot_id, new=False)
        with scratch_beside(path) as scratch:
            snapshot_id = build(scratch, snapshot.upstreams(), verified(snapshot), name=name, sealed=True)
            publish(scratch, path)
    return Written(path, snapshot_id)


def import_snapshot(source: str, folder: Folder, name: str | None = None) -> Written:
    """Make a working copy in the folder, which can be replayed and recorded into."""
    reference = Reference.parse(source)
    with Snapshot(Path(reference.where)) as snapshot, snapshot.steady():
        snapshot_id = snapshot.id()
        check_pin(reference, snapshot_id)
        path = folder.place(name or base_name(snapshot))
        if path.exists() and _holds(path, snapshot_id):
            return Written(path, snapshot_id, new=False)
        return Written(path, create(path, snapshot.upstreams(), verified(snapshot)))
