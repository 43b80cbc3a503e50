"""Finds the snapshot to reproduce a report on. Its id may have changed, so the answers decide."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from ...proxy.config import Config
from ...store.rivals import renumbered
from ...store.rows import stored_form
from ...store.snapshot import Snapshot
from ...store.writer import create
from ...traffic.errors import InputError, RagsnapError
from ...traffic.messages import Exchange
from ...traffic.text import count, printable
from ..reports.find import snapshot_name, snapshot_of, snapshots_near
from ..reports.model import Report

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Held:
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
) -> Held:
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
        return Held(file, is_same=True)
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


def copy_answers(held: Held, report: Report, into: Path) -> None:
    """Write a snapshot with nothing but the answers that the report used."""
    with Snapshot(held.path) as snapshot:
        used = {(each.key, each.position): each for each in _stored(snapshot, report) if each}
        requests = groupby((used[place] for place in sorted(used)), lambda each: each.key)
        exchanges = [each for _, group in requests for each in renumbered(list(group))]
        create(into, snapshot.upstreams(), exchanges, snapshot.unrecorded())


def _stem(report: Report) -> str:
    return report.sources.snapshot.name if report.sources and report.sources.snapshot else ""


def _held(file: Path, report: Report) -> Held:
    with Snapshot(file) as snapshot:
        named = report.sources and report.sources.snapshot
        if named and snapshot.id() == named.id:
            return Held(file, is_same=True)
        has = [each is not None for each in _stored(snapshot, report)]
    return Held(file, is_same=False, lacking=has.count(False), answers=len(has))


def _stored(snapshot: Snapshot, report: Report) -> Iterator[Exchange | None]:
    """Yield each answer that the report used, or None where the snapshot lacks it."""
    for upstream in report.sources.upstreams.values() if report.sources else ():
        for request, digest in upstream.answers.items():
            yield _answer(snapshot, request, digest)


def _answer(snapshot: Snapshot, request: str, digest: str) -> Exchange | None:
    """A merge renumbers the answers to a request, and a digest covers the number it had then."""
    prefix, _, position = request.partition(".")
    try:
        key, then = snapshot.key(prefix), int(position)
    except (InputError, ValueError):
        return None
    for each in snapshot.exchanges(key):
        if stored_form(replace(each, position=then)).digest.hex().startswith(digest):
            return each
    return None
