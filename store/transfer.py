"""Export and import. Both read and check every exchange, so that damage never travels."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..traffic.errors import RagsnapError
from ..traffic.messages import Exchange
from ..traffic.upstream import StoredUpstream
from .files import publish, scratch_beside
from .folder import is_name
from .reference import Reference
from .schema import SUFFIX
from .snapshot import Snapshot
from .verify import verified, verify
from .writer import build, taken


@dataclass(frozen=True, slots=True)
class Written:
    path: str  # or a URL
    id: str
    new: bool = True  # or the same snapshot was already there


def base_name(snapshot: Snapshot) -> str:
    """The name without the id that an export adds to the file's."""
    name = snapshot.meta().get("name", "") if snapshot.sealed else snapshot.name
    return name if is_name(name) else "snapshot"


def placed(output: str | Path, usual_name: str) -> Path:
    """`output` is a file, or a folder in which the file gets its usual name."""
    path = Path(output).expanduser()
    return path / usual_name if path.is_dir() or str(output).endswith(("/", os.sep)) else path


def _holds(path: Path, snapshot_id: str, *, sealed: bool = False) -> bool:
    try:
        with Snapshot(path) as existing:
            verify(existing)
            return existing.id() == snapshot_id and (existing.sealed or not sealed)
    except RagsnapError:
        return False


def seal(snapshot: Snapshot, output: str | Path) -> Written:
    """Write a sealed copy, whose usual name is `<name>-<id12>.ragsnap`."""
    name = base_name(snapshot)
    with snapshot.steady():
        snapshot_id = snapshot.id()
        path = placed(output, f"{name}-{snapshot_id[:12]}{SUFFIX}")
        if path.exists():
            if not _holds(path, snapshot_id, sealed=True):
                raise taken(path)
            return Written(str(path), snapshot_id, new=False)
        with scratch_beside(path) as scratch:
            snapshot_id = build(scratch, snapshot.upstreams(), verified(snapshot), name=name, sealed=True)
            publish(scratch, path)
    return Written(str(path), snapshot_id)


def arrive(
    path: Path,
    upstreams: Mapping[str, StoredUpstream],
    exchanges: Iterable[Exchange],
    *,
    pin: str = "",
    check: Callable[[str], None] = lambda _: None,
) -> Written:
    """Make a working copy, which appears only once its id has passed. The same one twice is no error."""
    with scratch_beside(path) as scratch:
        snapshot_id = build(scratch, upstreams, exchanges, name=path.stem)
        check(snapshot_id)
        Reference("The file", pin).check(snapshot_id)
        try:
            publish(scratch, path)
        except FileExistsError:
            if not _holds(path, snapshot_id):
                raise taken(path) from None
            return Written(str(path), snapshot_id, new=False)
    return Written(str(path), snapshot_id)
