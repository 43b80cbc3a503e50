"""Finds the reports that need a snapshot, and whether another file would do for them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...proxy.config import Config
from ...store.folder import Folder
from ...store.forget import id_if_readable
from ...store.lock import WriteLock
from ...store.reference import Reference
from ...store.schema import SUFFIX, not_a_snapshot
from ...store.snapshot import Snapshot
from ...traffic.errors import RagsnapError
from ..reports.find import snapshots_near
from .needs import AtStake, Needs


@dataclass(frozen=True, slots=True)
class Dependant:
    """A report that needs what would go."""

    report: Path
    label: str | None
    also_in: Path | None  # a snapshot that stays, and on which it reproduces
    for_grades: bool = False  # it needs the judge's answers
    is_baseline: bool = False

    @property
    def is_lost(self) -> bool:
        return self.also_in is None and not self.for_grades


def is_judges(path: Path, config: Config) -> bool:
    """Tell whether a file is the judge's snapshot, or an export of it."""
    reference = Reference.parse(config.judge.snapshot if config.judge else "judge")
    if reference.is_url:
        return False
    folders = config.folder, Folder(path.parent)  # The command may be run from another folder.
    own = [
        file
        for folder in folders
        for file in (folder.place(reference.where), *folder.exports(reference.where))
    ]
    return path.resolve() in {file.resolve() for file in own}


def to_remove(names: Sequence[str], config: Config) -> dict[Path, str | None]:
    """Return each named file with its id, or with None if it is damaged."""
    found: dict[Path, str | None] = {}
    for name in names:
        path = config.folder.find(name, to_change=True)
        path = next((each for each in found if _entry(each) == _entry(path)), path)
        found[path] = id_if_readable(path)
        if not path.is_file() or (found[path] is None and path.suffix != SUFFIX):
            raise not_a_snapshot(path)
        WriteLock(path).release()  # Refuse one that is being recorded into, before asking.
    return found


def _entry(path: Path) -> Path:
    """Name a folder's entry. Deleting a link leaves the file that it points at."""
    return path.parent.resolve() / path.name


class Holdings:
    """Tells which file serves a report, and reads each file's id once."""

    def __init__(self, config: Config, ids: Mapping[Path, str | None], folders: Iterable[Path]):
        self._config, self._folders = config, list(dict.fromkeys(folders))
        self.id_of = cache(lambda file: ids.get(file) or id_if_readable(file))

    def near(self, report: Path) -> list[Path]:
        return snapshots_near(report, self._config, *self._folders)

    def serves(self, file: Path, report: Needs, *, surely: bool) -> bool:
        if (made_on := report.snapshot) is None or report.is_empty:
            return False
        found = self.id_of(file)
        if found == made_on.id or (surely and (report.everything or report.upstreams)):
            return found == made_on.id
        if found is None or not report.answers:
            return not surely and made_on.name == file.stem
        try:
            with Snapshot(file) as snapshot:
                return report.is_served_by(snapshot, found)
        except RagsnapError:
            return not surely


def dependants(
    at_stake: AtStake,
    listed: Mapping[Path, str | None],
    config: Config,
    going: Collection[Path] = (),
) -> dict[Path, list[Dependant]]:
    """Return the reports that need each listed file, which is given with its id."""
    gone = {*going, *map(_entry, listed)}
    holdings = Holdings(config, listed, (path.parent for path in listed))

    def elsewhere(report: Needs) -> Path | None:
        near = holdings.near(report.path)
        staying = (file for file in near if not {file.resolve(), _entry(file)} & gone)
        return next((file for file in staying if holdings.serves(file, report, surely=True)), None)

    found: dict[Path, list[Dependant]] = {path: [] for path in listed}
    of_judge = [path for path in listed if is_judges(path, config)]
    for report in at_stake.reports:
        if needed := [path for path in listed if holdings.serves(path, report, surely=False)]:
            also_in = elsewhere(report)
            for path in needed:
                found[path].append(
                    Dependant(report.path, report.label, also_in, is_baseline=report.is_baseline)
                )
        for path in of_judge if report.is_judged else ():
            found[path].append(Dependant(report.path, report.label, None, for_grades=True))
    return {path: [*_experiments(at_stake, each), *each] for path, each in found.items()}


def _experiments(at_stake: AtStake, reports: Sequence[Dependant]) -> list[Dependant]:
    """An experiment fares as the worst off of its reports."""
    by_file = {each.report.resolve(): each for each in reports}
    found = []
    for path, files in at_stake.experiments.items():
        if parts := [by_file[file] for file in sorted(files & by_file.keys())]:
            worst = max(parts, key=lambda part: part.is_lost)
            found.append(Dependant(path, "experiment", worst.also_in, worst.for_grades))
    return found
