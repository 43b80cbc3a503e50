"""Reads a corpus from its folder, and names everything there that it does not take."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from ...store.userfiles.text import decode_text
from ...traffic.content.lightrag import document_name
from ...traffic.errors import InputError
from .outcomes import FileOutcome, IngestOutcome

PLAIN_TYPES = frozenset({".md", ".txt"})
# LightRAG reads these as UTF-8 only, so they are converted before they are uploaded.
TEXT_TYPES = PLAIN_TYPES | {
    ".bat", ".c", ".conf", ".cpp", ".css", ".csv", ".go", ".h", ".hpp", ".htm", ".html", ".ini",
    ".java", ".js", ".json", ".less", ".log", ".mdx", ".php", ".properties", ".py", ".rb", ".scss",
    ".sh", ".sql", ".swift", ".tex", ".ts", ".xml", ".yaml", ".yml",
}  # fmt: skip


@dataclass(frozen=True)
class File:
    path: str  # from the folder, with `/`, in NFC
    content: bytes  # text is UTF-8, with no white space around it

    @property
    def name(self) -> str:
        return document_name(self.path)

    @property
    def is_plain(self) -> bool:
        return Path(self.path).suffix.lower() in PLAIN_TYPES

    @cached_property
    def digest(self) -> str:
        return sha256(self.content).hexdigest()


@dataclass(slots=True)
class Tree:
    """A folder's files, those nearest to the top first and then by name."""

    files: list[File] = field(default_factory=list)  # with the empty ones
    others: list[FileOutcome] = field(default_factory=list)  # left out or unreadable
    unseen: list[str] = field(default_factory=list)  # folders and links that could hold any file


def read_tree(folder: Path, types: Collection[str], *, sync: bool) -> Tree:
    """Read the files of these types. Subfolders are entered only to `sync`."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    reader = _Reader(folder, types, sync)
    for path in paths:
        reader.visit(path)
    reader.tree.files.sort(key=lambda file: (file.path.count("/"), file.path))
    return reader.tree


class _Reader:
    def __init__(self, folder: Path, types: Collection[str], sync: bool) -> None:
        self.tree = Tree()
        self._folder = folder
        self._types = types
        self._sync = sync

    def visit(self, path: Path) -> None:
        shown = unicodedata.normalize("NFC", path.relative_to(self._folder).as_posix())
        try:
            if reason := self._why_left_out(path):
                shown += "/" if path.is_dir() else ""
                self.tree.others.append(FileOutcome(shown, IngestOutcome.LEFT_OUT, reason))
            elif path.is_dir():
                for inner in sorted(path.iterdir()):
                    self.visit(inner)
            else:
                self.tree.files.append(File(shown, _content(path, shown)))
        except OSError as error:
            reason = f"it cannot be read: {error.strerror}"
            self.tree.others.append(FileOutcome(shown, IngestOutcome.FAILED, reason))
            if path.suffix.lower() not in self._types:
                self.tree.unseen.append(shown)
        except InputError as error:
            self.tree.others.append(FileOutcome(shown, IngestOutcome.FAILED, str(error)))

    def _why_left_out(self, path: Path) -> str | None:
        # Office keeps a lock file `~$report.docx` beside an open document.
        if path.name.startswith((".", "~$")):
            return "it is hidden"
        if path.is_dir():
            if not self._sync:
                return "subfolders need --sync"
            if self._leads_back(path):
                return "it links to a folder that holds it"
            return None
        is_taken = path.suffix.lower() in self._types
        if not is_taken and not self._sync:
            return "types other than .md and .txt need --sync"
        path.stat()  # A broken link raises here, since it may stand for a whole folder.
        if not is_taken:
            return "LightRAG does not accept this type"
        return None if path.is_file() else "it is not a regular file"

    def _leads_back(self, path: Path) -> bool:
        above = (self._folder / part for part in path.relative_to(self._folder).parents)
        target = path.resolve()
        return any(folder.resolve().is_relative_to(target) for folder in above)


def _content(path: Path, shown: str) -> bytes:
    try:
        shown.encode()
    except UnicodeEncodeError:
        raise InputError("its name is not UTF-8; rename it") from None
    data = path.read_bytes()
    if path.suffix.lower() in TEXT_TYPES:
        return decode_text(data, shown).strip().encode()
    return data
