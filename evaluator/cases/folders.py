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
from .formats import READERS
from .rows import WORKBOOKS
from .tables import is_column

_log = logging.getLogger("ragsnap")

_EXPECTATION = re.compile(r'"(expected_text|expected_answer|expect_nothing)"\s*:')


def files_in(folder: Path) -> list[Path]:
    """Return the case files in a folder and below it, and name the others in a warning."""
    files, others = [], []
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
        elif _is_case_file(file):
            files.append(file)
        else:
            others.append(name)
    if others:
        _log.warning(
            "%s: left out %s. A case file has `id`, `prompt` and what is expected, and ends in "
            "one of %s.",
            printable(str(folder)),
            printable(", ".join(_abridged(others))),
            ", ".join(READERS),
        )
    return _without_exported_workbooks(files)


def _is_case_file(file: Path) -> bool:
    suffix = file.suffix.lower()
    # A corpus or a log often lies beside the cases, in JSON Lines or in workbooks.
    if suffix in (".jsonl", ".ndjson"):
        text = read_text(file)
        return "expected_documents" in text or bool(
            '"prompt"' in text and _EXPECTATION.search(text)
        )
    if suffix in WORKBOOKS:
        from .workbook import has_table

        return has_table(file, is_column)
    return suffix in READERS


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
