"""Tells whether a file is what LightRAG has indexed under its name.

LightRAG shows only a text's length and beginning, which miss an edit such as 24 to 30. So the hash
of each file that is sent is kept in the user's cache, under the id that LightRAG gave the request.
"""

import html
import logging
import re
from enum import Enum, auto
from hashlib import md5, sha256
from pathlib import Path

from ...store.files import cache_folder, write_text
from ...traffic.errors import WriteFailed
from .files import File
from .index import IndexedDocument

_log = logging.getLogger("ragsnap")

_SUMMARY_LENGTH = 250
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class FileState(Enum):
    ABSENT = auto()
    SAME = auto()
    CHANGED = auto()
    UNKNOWN = auto()  # it was sent from elsewhere, and nothing that LightRAG shows differs


def remember(file: File, track: str) -> None:
    try:
        write_text(_note(file, track), file.digest)
    except WriteFailed as error:
        _log.warning("A later edit of %s may show only with --sync. %s", file.path, error)


def _note(file: File, track: str) -> Path:
    return cache_folder() / "ingested" / sha256(f"{track}/{file.name}".encode()).hexdigest()


def state_of(file: File, document: IndexedDocument | None) -> FileState:
    if document is None:
        return FileState.ABSENT
    try:
        sent = _note(file, document.track).read_text(encoding="utf-8")
    except OSError:
        return _state_by_record(file, document)
    return FileState.SAME if sent == file.digest else FileState.CHANGED


def _state_by_record(file: File, document: IndexedDocument) -> FileState:
    if file.content and not file.is_plain:
        return FileState.UNKNOWN
    # LightRAG cleans a text in this way before it measures it.
    text = _CONTROLS.sub("", html.unescape(file.content.decode())).strip()
    if len(text) != document.length or not document.summary.startswith(text[:_SUMMARY_LENGTH]):
        return FileState.CHANGED
    # In LightRAG 1.4, a document's id is the hash of its text.
    has_its_id = document.id == f"doc-{md5(text.encode(), usedforsecurity=False).hexdigest()}"
    return FileState.SAME if has_its_id or len(text) <= _SUMMARY_LENGTH else FileState.UNKNOWN
