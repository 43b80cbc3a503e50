"""What users type to name a snapshot. Light to import, since `ragsnap mode` needs it."""

import re
from pathlib import Path
from typing import NamedTuple, Self

from ..traffic.errors import CheckFailed

_PINNED = re.compile(r"(.+)@([0-9a-fA-F]{4,64})")

# The local files that this process was given with a pin, which promises the answers of that id.
# No id covers fingerprints, so theirs are not used. A file from a URL is verified instead.
pinned_files: set[Path] = set()


class Reference(NamedTuple):
    where: str  # a name, an id prefix, a path or a URL
    pin: str = ""  # the id, or its start, that the snapshot must have

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _PINNED.fullmatch(text)
        return cls(match[1], match[2].lower()) if match else cls(text)

    @property
    def is_url(self) -> bool:
        return "://" in self.where

    @property
    def is_path(self) -> bool:
        if self.is_url:
            return False
        if self.where.endswith(".ragsnap"):
            return True
        return any(mark in self.where for mark in "./\\") and _is_file(self.where)

    def check(self, snapshot_id: str) -> None:
        if not snapshot_id.startswith(self.pin):
            raise CheckFailed(
                f"{self.where} has the id {snapshot_id[:12]}, "
                f"and not the pinned id {self.pin[:12]}. "
                "Get the snapshot that has that id, or correct the pin or the file's name."
            )

    def __str__(self) -> str:
        return f"{self.where}@{self.pin}" if self.pin else self.where


def _is_file(text: str) -> bool:
    try:
        return Path(text).is_file()
    except OSError:  # a name too long
        return False
