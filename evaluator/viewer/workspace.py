"""The files that the viewer may read. A name from a URL is looked up here, and is never a path."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar, cast

from aiohttp import web
from cachetools import LRUCache

from ...proxy.config import Config
from ...store.documents import Documents
from ...store.folder import Folder
from ...store.snapshot import Snapshot
from ..judgements.sample import Sample
from ..reports.find import json_files, snapshot_of
from ..reports.load import load_versions
from ..reports.model import Report

T = TypeVar("T")

JUDGEMENTS = Path("judgements.csv")
SAMPLE = Path("sample.csv")

_CACHED_BYTES = 300_000_000  # of the files that the values were made from


def state_of(file: Path) -> Hashable:
    """Return a value that changes whenever the file does."""
    facts = file.stat()
    return file, facts.st_mtime_ns, facts.st_size


class Workspace:
    def __init__(
        self, reports: Path, config: Config, judgements: Path | None, sample: Path = SAMPLE
    ) -> None:
        self.reports, self.config, self.judgements = reports, config, judgements
        self.sample = sample
        self._lock = threading.Lock()
        self._cache: LRUCache[Hashable, tuple[object, int]] = LRUCache(
            _CACHED_BYTES, getsizeof=lambda entry: entry[1]
        )

    def cached(self, key: Hashable, make: Callable[[], T], weight: int = 10_000) -> T:
        """Keep what was made from files. The key must hold the `state_of` each."""
        with self._lock:
            entry = self._cache.get(key)
        if entry is None:
            entry = make(), min(weight, _CACHED_BYTES // 4)
            with self._lock:
                self._cache[key] = entry
        return cast(T, entry[0])

    def report_files(self) -> dict[str, Path]:
        """Return the JSON files, each by its path below the folder of reports."""
        if self.reports.is_file():
            return {self.reports.name: self.reports}
        files = json_files(self.reports)
        return {file.relative_to(self.reports).as_posix(): file for file in files}

    def report_file(self, name: str) -> Path:
        files = self.report_files()
        file = files.get(name) or files.get(name.rpartition("#")[0])
        if file is None:
            raise web.HTTPNotFound(
                text=f"There is no report {name} in {self.reports}. Choose one under Reports."
            )
        return file

    def versions(self, name: str) -> list[Report]:
        """Return the reports in a file: one, or one for each of RAGChecker's query modes."""
        file = self.report_file(name)
        key = "versions", state_of(file)
        return self.cached(key, lambda: load_versions(file), file.stat().st_size)

    def report(self, name: str) -> Report:
        """Return one report. `FILE#MODE` chooses among several in a file."""
        versions, mode = self.versions(name), name.rpartition("#")[2]
        return next(
            (each for each in versions if each.configuration.query_mode == mode), versions[0]
        )

    def read_sample(self) -> Sample | None:
        """Return people's check of a judge, if there is one. It is shared, so do not change it."""
        if not self.sample.exists():
            return None
        key = "sample", state_of(self.sample)
        return self.cached(key, lambda: Sample.read(self.sample), self.sample.stat().st_size)

    def snapshot_files(self) -> dict[str, Path]:
        """Return the snapshots by name: those in the config's folder, and exports that lie here."""
        files = {file.stem: file for file in self.config.folder.files()}
        for file in Folder(Path()).files():
            if not any(map(file.samefile, files.values())):
                files[file.name if file.stem in files else file.stem] = file
        return files

    def snapshot_file(self, name: str) -> Path:
        file = self.snapshot_files().get(name)
        if file is None:
            raise web.HTTPNotFound(
                text=f"There is no snapshot '{name}' in {self.config.snapshots}. "
                "Choose one under Snapshots."
            )
        return file

    def open(self, name: str) -> Snapshot:
        return Snapshot(self.snapshot_file(name))

    @contextmanager
    def documents(self, name: str) -> Iterator[Documents]:
        """Yield a snapshot's documents. Its requests are read once for each state of the file."""
        file = self.snapshot_file(name)
        key, weight = ("documents", state_of(file)), file.stat().st_size // 20
        with Snapshot(file) as snapshot:
            known = self.cached(key, lambda: Documents(snapshot, self.config.upstreams), weight)
            yield known.on(snapshot)

    def snapshot_of(self, report_name: str) -> str | None:
        """Return the name of the snapshot that holds all of a report's answers, if one is here."""
        names = {file: name for name, file in self.snapshot_files().items()}
        states = state_of(self.report_file(report_name)), *map(state_of, names)
        found = self.cached(
            ("snapshot of", report_name, states),
            lambda: snapshot_of(self.report(report_name), names),
        )
        return names[found] if found else None
