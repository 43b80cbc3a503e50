"""Finds the case files in a folder."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import printable
from .beir import is_test_set
from .columns import ColumnReader
from .formats import READERS
from .rows import WORKBOOKS

_log = logging.getLogger("ragsnap")

_EXPECTATION = re.compile(r'"(expected_text|expected_answer|expect_nothing)"\s*:')


def files_in(folder: Path, columns: ColumnReader) -> list[Path]:
    """Return the case files in a folder and below it, and name the others in a warning."""
    visible = []
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder)
        # Editors and Office leave hidden and `~$` files beside the real ones.
        if any(part.startswith((".", "~$")) for part in name.parts):
            continue
        if file.is_dir() and not file.is_symlink():
            if is_test_set(file):
                raise InputError(
                    f"{file} is a BEIR test set, which cannot be mixed with other cases. "
                    "Name it by itself."
                )
        else:
            visible.append(file)
    # Beside sure case files, one with other names for the keys is more likely a log.
    files = [file for file in visible if _is_case_file(file, columns)]
    files = files or [file for file in visible if _has_questions(file, columns)]
    others = [file.relative_to(folder) for file in sorted(set(visible) - set(files))]
    if others:
        _log.warning(
            "%s: left out %s. In a folder, a case file has `prompt` and what is expected, and "
            "ends in one of %s. Name any other by itself.",
            printable(str(folder)),
            printable(", ".join(_abridged(others))),
            ", ".join(READERS),
        )
    return _without_exported_workbooks(files)


def _is_case_file(file: Path, columns: ColumnReader) -> bool:
    suffix = file.suffix.lower()
    # A corpus or a log often lies beside the cases, in JSON Lines or in workbooks.
    if suffix in (".jsonl", ".ndjson"):
        text = read_text(file)
        return "expected_documents" in text or bool(
            '"prompt"' in text and _EXPECTATION.search(text)
        )
    if suffix in WORKBOOKS:
        from .workbook import has_table

        return has_table(file, columns.header_tests[0])
    return suffix in READERS


def _has_questions(file: Path, columns: ColumnReader) -> bool:
    if file.suffix.lower() in WORKBOOKS:
        from .workbook import has_table

        return has_table(file, columns.header_tests[1])
    if file.suffix.lower() not in READERS:
        return False
    first = read_text(file).lstrip().partition("\n")[0]
    return columns.header_tests[1](re.findall(r'"([^"]{1,100})"\s*:', first))


def _without_exported_workbooks(files: list[Path]) -> list[Path]:
    """Leave out `a.xlsx` beside `a.csv`, since one was saved from the other."""
    texts = {file.with_suffix(""): file for file in files if file.suffix.lower() not in WORKBOOKS}
    kept = []
    for file in files:
        twin = texts.get(file.with_suffix(""))
        if twin and file.suffix.lower() in WORKBOOKS:
            _log.warning(
                "%s: left out, because %s is read in its place. If their cases differ, rename one.",
                printable(str(file)),
                printable(twin.name),
            )
        else:
            kept.append(file)
    return kept


def _abridged(files: list[Path]) -> Iterator[str]:
    """Name each file, but a crowd of one type in one folder as `corpus/*.md (14 files)`."""
    kinds = defaultdict(list)
    for file in files:
        kinds[file.with_name(f"*{file.suffix}")].append(file.as_posix())
    for pattern, names in kinds.items():
        if len(names) > 5:
            yield f"{pattern.as_posix()} ({len(names)} files)"
        else:
            yield from names
