"""Cases in a table, as spreadsheets save one."""

import csv
import json
import logging
import re
from collections.abc import Iterator
from difflib import get_close_matches
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from ..store.files import read_text
from ..traffic.errors import InputError
from ..traffic.text import printable

_log = logging.getLogger("ragsnap")

_REQUIRED = ("id", "prompt", "expected_documents")
_COLUMNS = (*_REQUIRED, "notes", "history")
_STRAY_DOCUMENT = (
    "%s, line %d: '%s' is read as a note. "
    "If it is expected too, put quotes around the documents' cell."
)
_BY_LETTERS = {column.replace("_", ""): column for column in _COLUMNS}
_WHOLE_NAME = re.compile(r"https?://\S+|.+\.[^\W\d_]\w{1,4}")


def _column(heading: str) -> str:
    return _BY_LETTERS.get(re.sub(r"[\W_]", "", heading.lower()), heading.strip())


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
    if missing := [column for column in _REQUIRED if column in absent]:
        raise InputError(f"{place}: the column '{missing[0]}' is missing.")
    return columns


def _json_list(cell: str) -> list[Any] | None:
    try:
        return list(json.loads(cell)) if cell.startswith("[") else None
    except (ValueError, RecursionError):
        return None


def _documents(cell: str) -> list[Any]:
    if (listed := _json_list(cell)) is not None:
        return listed
    names = []
    for part in filter(None, map(str.strip, re.split(r"[;|\n]", cell))):
        names += split_names(part)
    return names


def split_names(text: str) -> list[str]:
    """Split a list of names: `a.pdf, b.pdf` is two documents, and `pricing, 2025.csv` is one."""
    pieces = [piece.strip() for piece in re.split("[,;]", text)]
    return pieces if all(map(_WHOLE_NAME.fullmatch, pieces)) else [text]


def read_rows(file: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each row with its line, in the shape of a case."""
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
        if repeats_header or not any(cells):
            continue
        case = _case(zip(columns, cells, strict=False))
        note = case.get("notes", "")
        if len(note.split()) == 1 and _WHOLE_NAME.fullmatch(note):
            _log.warning(_STRAY_DOCUMENT, file, line, printable(note))
        yield line, case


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


def _case(cells: Iterator[tuple[str, str]]) -> dict[str, Any]:
    case: dict[str, Any] = {"id": "", "prompt": "", "expected_documents": []}
    for column, cell in cells:
        if column == "expected_documents":
            case[column] += _documents(cell)
        elif column in _COLUMNS and cell:
            case[column] = (_json_list(cell) or cell) if column == "history" else cell
    return case
