"""Cases in a table, as spreadsheets save one."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any

from ...traffic.errors import InputError
from ...traffic.text import printable, shorten
from . import expectations
from .case import Found
from .cells import is_blank, is_whole_name, read_documents, read_passages, read_tags
from .entries import EXPECTATIONS, HOW_TO_GRADE, KEYS, CaseEntry, case_of
from .rows import Row, SheetTable, read_tables

_log = logging.getLogger("ragsnap")

_REQUIRED = ("id", "prompt")
_TEXTS = ("expected_text", "expected_answer")
_REPEATABLE = ("expected_documents", *_TEXTS, "tags")
# A heading near one of these is refused. Near another key it may be a column of the user's own,
# such as `pages` or `answer`.
_GUARDED = ("id", "prompt", "expected_documents", "notes", "history")
_STRAY_DOCUMENT = (
    "%s: '%s' is read as a note. If it is expected too, put quotes around the documents' cell."
)
_NO_HEADING = "%s: '%s' is not used, because its column has no heading."
_BY_LETTERS = {column.replace("_", ""): column for column in KEYS}
# Unlike `None` or `null`, these are never what someone meant to ask.
_LOST_VALUES = {"nan", "<NA>", "#N/A", "#NAME?", "#REF!", "#VALUE!"}
_REFORMATTED = re.compile(r"-?\d+\.0|-?\d([.,]\d+)?[eE]\+\d+")

_Cells = dict[str, list[str]]  # a case's cells, by their column


def is_column(heading: str) -> bool:
    return _column(heading) in KEYS


def table_cases(file: Path) -> Iterator[Found]:
    tables = read_tables(file, is_column)
    if not tables:
        start = f"{file}, line 1" if file.suffix.lower() in (".csv", ".tsv") else file
        raise InputError(
            f"{start}: no header names the columns id, prompt and what is expected, "
            "such as expected_documents. Add one."
        )
    for table in tables:
        for place, cells in _cases(table):
            yield case_of(_entry(cells, place))


def _column(heading: str) -> str:
    letters = re.sub(r"[\W_]", "", heading.lower())
    # pandas numbers a repeated heading: `expected_documents.1`.
    if (column := _BY_LETTERS.get(letters.rstrip("0123456789"))) in _REPEATABLE:
        return column
    return _BY_LETTERS.get(letters, heading.strip())


def _columns(header: Row) -> list[str]:
    columns = [_column(heading) for heading in header.cells]
    free = [key for key in KEYS if key not in columns or key in _REPEATABLE]
    for column in filter(None, columns):
        if column not in KEYS:
            _report_unknown(column, free, header.place)
        elif columns.count(column) > 1 and column not in _REPEATABLE:
            raise InputError(f"{header.place}: the column '{column}' is there twice. Remove one.")
    for column in _REQUIRED:
        if column not in columns:
            raise InputError(f"{header.place}: the column '{column}' is missing.")
    return columns


def _report_unknown(column: str, free: list[str], place: str) -> None:
    near = get_close_matches(column.lower(), free, n=len(free))
    hint = f" Did you mean '{near[0]}'?" if near else ""
    if set(near) & set(_GUARDED):
        raise InputError(f"{place}: unknown column '{column}'.{hint}")
    if column.lower() in ("grade", "grades"):
        hint = f" {HOW_TO_GRADE}"
    _log.warning("%s: the column '%s' is not used.%s", place, printable(column), hint)


def _cases(table: SheetTable) -> list[tuple[str, _Cells]]:
    """Return the place and the cells of each case. Rows that share a merged id are one case."""
    columns = _columns(table.header)
    width = max(number for number, column in enumerate(columns, 1) if column)
    # A first column without a heading is the index that pandas and R write.
    start = 0 if columns[0] else 1
    cases: list[tuple[str, _Cells]] = []
    for row in table.rows:
        if table.delimiter:
            _check_not_cut(row, columns, width, table)
        repeats_header = [_column(cell) for cell in row.cells[:width]] == columns[:width]
        if repeats_header or all(map(is_blank, row.cells[start:])):
            continue
        continues = bool(cases) and columns.index("id") in row.merged
        if not continues:
            cases.append((row.place, defaultdict(list)))
        for number, cell in enumerate(row.cells[start:], start):
            column = columns[number] if number < width else ""
            if cell and not column:
                _log.warning(_NO_HEADING, row.place, printable(cell))
            elif column in KEYS and not (continues and number in row.merged):
                cases[-1][1][column].append(cell)
    return cases


def _check_not_cut(row: Row, columns: list[str], width: int, table: SheetTable) -> None:
    """Refuse a row in which a cell without quotes holds the delimiter."""
    mend = f"Put quotes around a cell that holds {table.delimiter!r}."
    if any(row.cells[width:]):
        raise InputError(f"{row.place}: this row has more cells than the header. {mend}")
    # The rest of a passage may have slid into a column that this row leaves empty.
    gap = f"{table.delimiter} "
    for column, (cell, following) in zip(columns, pairwise(row.cells), strict=False):
        if column not in _TEXTS or not cell or not following:
            continue
        is_spaced = f"{cell}{gap}{following}" in row.source
        is_prose = is_spaced and gap not in table.header.source and table.delimiter != "\t"
        is_long = len(row.cells) > len(columns) and f"{cell}{table.delimiter}" in row.source
        if is_prose or is_long:
            raise InputError(
                f"{row.place}: {column}: `{shorten(cell, 80)}` may go on in the next cell, "
                f"`{shorten(following, 80)}`. Put quotes around the whole text."
            )


def _entry(cells: _Cells, place: str) -> CaseEntry:
    values: dict[str, Any] = {"id": "", "prompt": ""}
    for column, own in cells.items():
        try:
            values[column] = _value(column, own, place)
        except ValueError as error:
            raise InputError(f"{place}: {column}: {error}.") from None
    blank = next(filter(None, cells.get("expected_documents", ())), None)
    if blank and is_blank(blank) and not any(values.get(key) for key in EXPECTATIONS):
        raise InputError(
            f"{place}: expected_documents: `{blank}` stands for an empty cell. Name a document, "
            f'or remove the case. If it is a name, write ["{blank}"].'
        )
    note = values.get("notes") or ""
    if len(note.split()) == 1 and is_whole_name(note):
        _log.warning(_STRAY_DOCUMENT, place, printable(note))
    return CaseEntry(values, lambda _: place)


def _value(column: str, cells: list[str], place: str) -> object:
    filled = [cell for cell in cells if not is_blank(cell)]
    if column == "expected_documents":
        return _documents(filled, place)
    if column in _TEXTS:
        return _passages(column, cells, place)
    if column == "tags":
        return [tag for cell in filled for tag in read_tags(cell)]
    if len(set(filled)) > 1:
        raise ValueError("the rows of this case differ here. Merge these cells too")
    if column not in _REQUIRED:
        return filled[0] if filled else None
    if cells[0] in _LOST_VALUES:
        raise ValueError(f"`{cells[0]}` stands for a missing value. Fill it in, or remove the case")
    return cells[0]


def _documents(cells: list[str], place: str) -> object:
    parts = [read_documents(cell, place, always_split_at=";|\n") for cell in cells]
    if not any(isinstance(part, dict) for part in parts):
        return [name for part in parts for name in part]
    graded: list[tuple[str, object]] = []
    for part in parts:
        graded += part.items() if isinstance(part, dict) else [(name, "1") for name in part]
    expectations.grades(graded)  # A name that two cells grade would be lost in the mapping.
    return dict(graded)


def _passages(column: str, cells: list[str], place: str) -> list[Any]:
    passages = []
    for cell in filter(None, cells):
        if _REFORMATTED.fullmatch(cell):
            _log.warning(
                "%s: %s: `%s` is looked for as it stands, but pandas or a spreadsheet may have "
                'reformatted it. Write its digits alone, or ["%s"] if this is the text.',
                *(place, column, cell, cell),
            )
        if not is_blank(cell):
            passages += read_passages(cell)
        elif cell not in _LOST_VALUES:
            _log.warning(
                '%s: %s: `%s` is read as an empty cell. If it is the text, write ["%s"].',
                *(place, column, cell, cell),
            )
    return passages
