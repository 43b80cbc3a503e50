"""Cases in a table, as spreadsheets save one."""

import csv
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from ...proxy.yamlfile import Document, Location
from ...store.files import read_text
from ...traffic.errors import InputError
from ...traffic.text import printable
from .cells import is_blank, is_whole_name, read_names

_log = logging.getLogger("ragsnap")

_REQUIRED = ("id", "prompt", "expected_documents")
_COLUMNS = (*_REQUIRED, "notes", "history")
_STRAY_DOCUMENT = (
    "%s, line %d: '%s' is read as a note. "
    "If it is expected too, put quotes around the documents' cell."
)
_NO_HEADING = "%s, line %d: '%s' is not used, because its column has no heading."
_BY_LETTERS = {column.replace("_", ""): column for column in _COLUMNS}
# Unlike `None` or `null`, these are never what someone meant to ask.
_LOST_VALUES = {"nan", "<NA>", "#N/A", "#NAME?", "#REF!", "#VALUE!"}


@dataclass(frozen=True)
class Row(Document):
    first_line: int

    def line(self, location: Location) -> int:
        return self.first_line


def _column(heading: str) -> str:
    letters = re.sub(r"[\W_]", "", heading.lower())
    # pandas numbers a repeated heading: `expected_documents.1`.
    if re.fullmatch(r"expecteddocuments\d+", letters):
        return "expected_documents"
    return _BY_LETTERS.get(letters, heading.strip())


def _header(text: str, file: Path) -> tuple[int, str]:
    """Find the index of the header's line, which a title may precede, and the delimiter."""
    for number, line in enumerate(islice(text.split("\n"), 50)):
        for delimiter in ",;\t|":
            if len({_column(cell) for cell in line.split(delimiter)} & set(_COLUMNS)) >= 2:
                return number, delimiter
    raise InputError(
        f"{file}, line 1: no header names the columns {', '.join(_REQUIRED)}. Add one."
    )


def _columns(headings: list[str], place: str) -> list[str]:
    columns = [_column(heading) for heading in headings]
    absent = [column for column in _COLUMNS if column not in columns]
    for column in filter(None, columns):
        if column in _COLUMNS:
            if columns.count(column) > 1 and column != "expected_documents":
                raise InputError(f"{place}: the column '{column}' is there twice. Remove one.")
        elif nearest := get_close_matches(column.lower(), [*absent, "expected_documents"], n=1):
            raise InputError(f"{place}: unknown column '{column}'. Did you mean '{nearest[0]}'?")
        else:
            _log.warning("%s: the column '%s' is not used.", place, printable(column))
    if missing := [column for column in ("id", "prompt") if column in absent]:
        raise InputError(f"{place}: the column '{missing[0]}' is missing.")
    return columns


def read_rows(file: Path) -> Iterator[Row]:
    """Yield each row in the shape of a case."""
    text = read_text(file)
    skipped, delimiter = _header(text, file)
    rows = _rows(text, skipped, delimiter, file)
    line, headings = next(rows)
    columns = _columns(headings, f"{file}, line {line}")
    width = max(number for number, column in enumerate(columns, 1) if column)
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"{file}, line {line}: this row has more cells than the header. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        repeats_header = [_column(cell) for cell in cells[:width]] == columns[:width]
        # A first column without a heading is the index that pandas and R write.
        start = 0 if columns[0] else 1
        if repeats_header or all(map(is_blank, cells[start:])):
            continue
        for column, cell in zip(columns[start:], cells[start:], strict=False):
            if cell and not column:
                _log.warning(_NO_HEADING, file, line, printable(cell))
        case = _case(zip(columns, cells, strict=False), f"{file}, line {line}")
        note = case.get("notes", "")
        if len(note.split()) == 1 and is_whole_name(note):
            _log.warning(_STRAY_DOCUMENT, file, line, printable(note))
        yield Row(file, case, line)


def _rows(text: str, skipped: int, delimiter: str, file: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row after the skipped lines, with the line on which it starts."""
    body = StringIO(text.split("\n", skipped)[-1])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file}, line {line}: {error}. Check the quotes in this row.") from None


def _case(cells: Iterator[tuple[str, str]], place: str) -> dict[str, Any]:
    case: dict[str, Any] = {"id": "", "prompt": ""}
    documents = []
    for column, cell in cells:
        if column == "expected_documents":
            documents.append(cell)
        elif column in _REQUIRED:
            if cell in _LOST_VALUES:
                raise InputError(
                    f"{place}: {column}: `{cell}` stands for a missing value. "
                    "Fill it in, or remove the case."
                )
            case[column] = cell
        elif column in _COLUMNS and not is_blank(cell):
            case[column] = cell
    # One of several columns may be blank. If all are, the error shows what the first holds.
    filled = [cell for cell in documents if not is_blank(cell)] or documents[:1]
    try:
        names = [
            name for cell in filled for name in read_names(cell, place, always_split_at=";|\n")
        ]
    except ValueError as error:
        raise InputError(f"{place}: expected_documents: {error}.") from None
    return case | {"expected_documents": names}
