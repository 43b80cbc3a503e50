"""Tells a recorder what its file surely lacks, without waiting for a commit to end."""

import sqlite3

from ...traffic.shortcuts import METHOD
from ..schema import FORMAT_VERSION, IS_OUTLINED
from ..writer import Packed

_MOST = 50_000  # Beyond so many, the file must be asked.


class Held:
    """The keys and outlines of a file to which nobody else writes."""

    def __init__(self, db: sqlite3.Connection) -> None:
        rows = db.execute("SELECT DISTINCT key FROM exchanges LIMIT ?", (_MOST,))
        self._keys = {key for (key,) in rows}
        self._outlines: set[object] = set()
        [(version,)] = db.execute("PRAGMA user_version")
        self._has_all_outlines = version == FORMAT_VERSION
        if self._has_all_outlines:
            sql = f"SELECT outline FROM exchanges WHERE {IS_OUTLINED} LIMIT ?"
            outlines = db.execute(sql, (_MOST,)).fetchall()
            self._has_all_outlines = len(outlines) < _MOST
            for (outline,) in outlines:
                self._add_outline(outline)

    def add(self, packed: Packed) -> None:
        if len(self._keys) < _MOST:
            self._keys.add(packed.key)
        self._add_outline(packed.outline)

    def _add_outline(self, outline: object) -> None:
        if (
            isinstance(outline, bytes)
            and outline.startswith(METHOD)
            and len(self._outlines) < _MOST
        ):
            self._outlines.add(outline)
        else:
            self._has_all_outlines = False

    def lacks_key(self, key: bytes) -> bool:
        return len(self._keys) < _MOST and key not in self._keys

    def lacks_outline(self, outline: bytes) -> bool:
        return self._has_all_outlines and outline not in self._outlines
