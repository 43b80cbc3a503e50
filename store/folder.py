"""The folder of snapshots: turns a name, an id prefix or a path into a file."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from ..traffic.errors import InputError, RagsnapError, suggestion
from ..traffic.progress import Progress, no_progress
from .reference import Reference, pinned_files
from .schema import SUFFIX
from .sharing.remotes import cached, id_in_name
from .snapshot import Snapshot
from .verify import screen

_log = logging.getLogger("ragsnap")
_NAME = re.compile(r"\w[\w.+-]{0,99}")
_ID_PREFIX = re.compile(r"[0-9a-f]{4,64}")


class UnknownSnapshot(InputError):
    """No snapshot has this name, id or path.

    The parts of the message are fields, for a caller that has its own way to record one.
    """

    def __init__(self, fact: str, suggestion: str = "", advice: str = "") -> None:
        super().__init__(f"{fact} {suggestion or advice}".strip())
        self.fact = fact
        self.suggestion = suggestion  # its exports, a near name or the names there are, if any
        self.advice = advice  # how to record it, which is said only if there is no suggestion


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None and len(text.encode()) < 200


def _offer(exports: list[Path]) -> str:
    """Return the sentences that point at exported files, in place of a missing snapshot."""
    if len(exports) == 1:
        return (
            f"{exports[0]} is an export of it: give that path in place of the name, "
            "or copy it in with `ragsnap snapshot import`."
        )
    return (
        f"These are exports of it: {', '.join(map(str, exports))}. Give the path of one in place "
        "of the name, or copy it in with `ragsnap snapshot import`."
    )


@dataclass(frozen=True)
class Folder:
    path: Path

    def files(self) -> list[Path]:
        return sorted(
            file for file in self.path.glob(f"*{SUFFIX}") if not file.name.startswith(".")
        )

    def place(self, text: str) -> Path:
        """Return the file in which the snapshot of this name or path is, or would be."""
        reference = Reference.parse(text)
        if reference.pin:
            raise InputError(f"A new snapshot cannot be pinned. Leave out @{reference.pin[:12]}.")
        if reference.is_path:
            path = Path(reference.where).expanduser()
            # `web.ragsnap` is a file here if there is one, and otherwise the file in the folder.
            return self.path / path if path.name == reference.where and not path.exists() else path
        name = normalize("NFC", reference.where)
        if not is_name(name):
            raise InputError(
                f"{reference.where!r} is not a snapshot name. "
                f"Use letters, digits, '.', '-' and '_', or a path that ends in {SUFFIX}."
            )
        return self.path / f"{name}{SUFFIX}"

    def find(
        self,
        text: str,
        *,
        may_be_new: bool = False,
        to_change: bool = False,
        progress: Progress = no_progress,
        elsewhere: Sequence[Path] = (),
    ) -> Path:
        """Return the file that a name, an id prefix, a path or a URL stands for.

        A missing snapshot that is only to be read is found by its export, if it has just one.
        Raise UnknownSnapshot if there is none, unless it `may_be_new`.
        """
        reference = Reference.parse(text)
        if reference.is_url:
            if may_be_new or to_change:
                raise InputError(
                    "A snapshot at a URL can only be read. "
                    "`ragsnap snapshot import URL` makes a copy."
                )
            return cached(reference, progress)
        path = self._local(reference, text, may_be_new, to_change, elsewhere)
        if reference.pin:
            pinned_files.add(path.resolve())
        return path

    def _local(
        self,
        reference: Reference,
        text: str,
        may_be_new: bool,
        to_change: bool,
        elsewhere: Sequence[Path],
    ) -> Path:
        path = self.place(reference.where)
        # Short hex such as `2025` or `feed` is more likely a new name than an id.
        if not path.exists() and (not may_be_new or len(reference.where) >= 12):
            path = self.with_id(reference.where) or path
        if not path.exists() and (not may_be_new or reference.pin):
            exports = self.exports(text, *elsewhere)
            if may_be_new or to_change or len(exports) != 1:
                raise self._unknown(reference)
            return self._in_its_place(exports[0], reference)
        if reference.pin:
            with Snapshot(path) as snapshot:
                reference.check(snapshot.id())
        return path

    def _in_its_place(self, export: Path, reference: Reference) -> Path:
        with Snapshot(export) as snapshot:
            for expected in (id_in_name(export.name), reference.pin):
                Reference(str(export), expected).check(snapshot.id())
        _log.warning("%s Its export %s is used.", self._unknown(reference).fact, export)
        return export

    def open(self, text: str) -> Snapshot:
        snapshot = Snapshot(self.find(text))
        try:
            screen(snapshot)
        except BaseException:
            snapshot.close()
            raise
        return snapshot

    def with_id(self, prefix: str) -> Path | None:
        if not _ID_PREFIX.fullmatch(prefix):
            return None
        matches = {found: file for file, found in self._ids() if found.startswith(prefix)}
        if len(matches) > 1:
            names = ", ".join(file.stem for file in matches.values())
            raise InputError(
                f"The ids of several snapshots start with {prefix}: {names}. Give more digits."
            )
        return next(iter(matches.values()), None)

    def exports(self, text: str, *elsewhere: Path) -> list[Path]:
        """Return the files that `snapshot export` made of the snapshot of this name, one per id.

        They are looked for in this folder, `elsewhere` and in the working folder.
        """
        reference = Reference.parse(text)
        name = normalize("NFC", reference.where).removesuffix(SUFFIX)
        by_id: dict[str, Path] = {}
        for place in (self.path, *elsewhere, Path()):
            for file in Folder(place).files():
                found = id_in_name(file.name)
                is_named = normalize("NFC", file.stem) == f"{name}-{found}"
                if found and is_named and found.startswith(reference.pin[:12]):
                    by_id.setdefault(found, file)
        return list(by_id.values())

    def _ids(self) -> Iterator[tuple[Path, str]]:
        # Sealed files come last, so that `with_id` takes one over its working copy.
        for file in sorted(self.files(), key=lambda file: bool(id_in_name(file.name))):
            try:
                with Snapshot(file) as snapshot:
                    yield file, snapshot.id()
            except RagsnapError:
                continue

    def _unknown(self, reference: Reference) -> UnknownSnapshot:
        wanted = reference.where
        near = suggestion(Path(wanted).stem, [file.stem for file in self.files()])
        if exports := self.exports(str(reference)):
            near = _offer(exports)
        if reference.is_path:
            return UnknownSnapshot(f"There is no snapshot file {wanted}.", near)
        advice = f"Record one with `ragsnap serve --mode record --snapshot {wanted}`."
        return UnknownSnapshot(f"There is no snapshot '{wanted}' in {self.path}.", near, advice)
