"""Finds the snapshot to reproduce a report on. Its id may have changed, so the answers decide."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...proxy.config import Config
from ...store.rivals import renumbered
from ...store.snapshot import Snapshot
from ...store.writer import create
from ...traffic.errors import InputError, RagsnapError
from ...traffic.text import count, printable
from ..reports.find import place_of, snapshot_name, snapshot_of, snapshots_near
from ..reports.model import Report

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Holder:
    """A snapshot, and what it has of one report's answers."""

    path: Path
    is_same: bool  # it has the report's id
    lacking: int = 0
    answers: int = 0

    @property
    def is_whole(self) -> bool:
        """A report that lists no answer is held only by the snapshot with its id."""
        return self.is_same or (self.answers > 0 and not self.lacking)

    @property
    def lack(self) -> str:
        return f"{self.path} lacks {self.lacking:,} of the report's {count(self.answers, 'answer')}"


def snapshot_to_replay(
    report: Report, path: Path, config: Config, given: str | None, *folders: Path
) -> Holder:
    """Return the snapshot that the user names, the report's own, or one with all its answers."""
    if not report.sources or not report.sources.snapshot or report.sources.mode == "live":
        raise InputError(
            f"{path} was not made on a snapshot, so it cannot be reproduced. Use `eval --snapshot`."
        )
    if given is not None:
        held = _held(config.folder.find(given), report)
        if not held.is_whole:
            fact = held.lack if held.answers else f"{given} is not {snapshot_name(report)}"
            _log.warning("%s.", printable(fact))
        return held
    files = snapshots_near(path, config, *folders)
    if file := snapshot_of(report, files, exact=True):
        return Holder(file, is_same=True)
    found = []
    for file in sorted(files, key=lambda file: not file.stem.startswith(_stem(report))):
        with suppress(RagsnapError):  # A damaged file may have nothing to do with the report.
            found.append(held := _held(file, report))
            if held.is_whole:
                return held
    best = min(found, key=lambda held: held.lacking, default=None)
    nearest = f" {best.lack}." if best and best.lacking < best.answers else ""
    raise InputError(
        printable(
            f"{path} was made on {snapshot_name(report)}. No snapshot in {config.snapshots}, here "
            f"or beside the report has that id or all its answers.{nearest} "
            "Copy or import it, or name one with --snapshot."
        )
    )


def copy_answers(held: Holder, report: Report, into: Path) -> None:
    """Write a snapshot with nothing but the answers that the report used."""
    with Snapshot(held.path) as snapshot:
        used = set(filter(None, _places(snapshot, report)))
        exchanges = [
            each
            for key in sorted({key for key, _ in used})
            for each in renumbered(
                [e for e in snapshot.exchanges(key) if (key, e.position) in used]
            )
        ]
        create(into, snapshot.upstreams(), exchanges, snapshot.unrecorded())


def _stem(report: Report) -> str:
    return report.sources.snapshot.name if report.sources and report.sources.snapshot else ""


def _held(file: Path, report: Report) -> Holder:
    with Snapshot(file) as snapshot:
        named = report.sources and report.sources.snapshot
        if named and snapshot.id() == named.id:
            return Holder(file, is_same=True)
        has = [each is not None for each in _places(snapshot, report)]
    return Holder(file, is_same=False, lacking=has.count(False), answers=len(has))


def _places(snapshot: Snapshot, report: Report) -> Iterator[tuple[bytes, int] | None]:
    """Yield where each answer that the report used is, or None if the snapshot lacks it."""
    for upstream in report.sources.upstreams.values() if report.sources else ():
        for request, digest in upstream.answers.items():
            yield place_of(snapshot, request, digest)
