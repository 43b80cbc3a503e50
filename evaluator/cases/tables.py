"""Cases in a table, as spreadsheets save one."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from ...traffic.errors import InputError
from ...traffic.text import count, first_few, printable, shorten
from . import expectations
from .case import Found
from .cells import is_blank, is_left_empty, is_whole_name, read_documents, read_passages, read_tags
from .columns import EXPECTATIONS, EXTRA, REPEATABLE, ColumnReader, letters
from .entries import CaseEntry, case_of
from .rows import Row, SheetTable, read_tables

_log = logging.getLogger("ragsnap")

_REQUIRED = ("id", "prompt")
_TEXTS = ("expected_text", "expected_answer")
_STRAY_DOCUMENT = (
    "%s: '%s' is read as a note. If it is expected too, put quotes around the documents' cell."
)
_NO_HEADING = "%s: '%s' is not used, because its column has no heading."
# Unlike `None` or `null`, these are never what someone meant to ask.
_LOST_VALUES = {"nan", "<NA>", "#N/A", "#NAME?", "#REF!", "#VALUE!"}
_REFORMATTED = re.compile(r"-?\d+\.0|-?\d([.,]\d+)?[eE]\+\d+")


@dataclass
class _Written:
    """The cells of one case, by their key or else by their heading."""

    place: str
    cells: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    extra: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def table_cases(file: Path, reader: ColumnReader) -> Iterator[Found]:
    tables = read_tables(file, reader.is_column, reader.header_tests)
    if not tables:
        start = f"{file}, line 1" if file.suffix.lower() in (".csv", ".tsv") else file
        raise InputError(
            f"{start}: no header names the columns prompt and what is expected, such as "
            "expected_documents. Add one, or say which is which, with --columns prompt=NAME,..."
        )
    for table in tables:
        for written in _cases(table, _columns(table.header, reader)):
            yield case_of(_entry(written))


def _columns(header: Row, reader: ColumnReader) -> list[str]:
    keys = reader.read(dict.fromkeys(filter(None, header.cells), header.place), in_table=True)
    columns = [keys.get(heading, "") for heading in header.cells]
    for column in columns:
        if columns.count(column) > 1 and column not in (*REPEATABLE, EXTRA, ""):
            raise InputError(f"{header.place}: the column '{column}' is there twice. Remove one.")
    return columns


def _cases(table: SheetTable, columns: list[str]) -> list[_Written]:
    width = max(number for number, column in enumerate(columns, 1) if column)
    headings = table.header.cells[:width]
    # A first column without a heading is the index that pandas and R write.
    start = 0 if columns[0] else 1
    naming = columns.index("id" if "id" in columns else "prompt")
    cases: list[_Written] = []
    continued = []
    next_number = 0  # of a row that follows a filled one with no gap
    for row in table.rows:
        if table.delimiter:
            _check_not_cut(row, columns, width, table)
        if list(map(letters, row.cells[:width])) == list(map(letters, headings)):
            continue
        if all(map(is_blank, row.cells[start:])):
            continue
        is_merged = bool(cases) and naming in row.merged
        goes_on = row.number == next_number and not is_merged and _goes_on(row, columns, cases[-1])
        if goes_on:
            continued.append(row)
        elif not is_merged:
            cases.append(_Written(row.place))
        next_number = row.number + 1 + row.source.count("\n")
        for number, cell in enumerate(row.cells[start:], start):
            column = columns[number] if number < width else ""
            if cell and not column:
                _log.warning(_NO_HEADING, row.place, printable(cell))
            elif (is_merged and number in row.merged) or (goes_on and column in _REQUIRED):
                continue
            elif column == EXTRA:
                cases[-1].extra[headings[number]].append(cell)
            elif column:
                cases[-1].cells[column].append(cell)
    if continued:
        _log.warning(
            "%s: with no question of its own, this adds to the case above (%s in all: %s).",
            continued[0].place,
            count(len(continued), "row"),
            first_few([str(row.number) for row in continued]),
        )
    return cases


def _goes_on(row: Row, columns: list[str], above: _Written) -> bool:
    """Say whether the row has neither a question nor an id of its own."""
    cells = dict(zip(columns, row.cells, strict=False))
    own_id = cells.get("id", "")
    has_id = not is_blank(own_id) and own_id not in above.cells.get("id", ())
    prompt = cells.get("prompt", "")
    return not has_id and (is_left_empty(prompt) or (prompt == "nan" and is_blank(own_id)))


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


def _entry(written: _Written) -> CaseEntry:
    cells, place = written.cells, written.place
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
    extra = {name: "\n".join(filter(None, own)) for name, own in written.extra.items()}
    return CaseEntry(values, lambda _: place, extra)


def _value(column: str, cells: list[str], place: str) -> object:
    filled = [cell for cell in cells if not is_blank(cell)]
    if column == "expected_documents":
        return _documents(filled, place)
    if column in _TEXTS:
        return _passages(column, cells, place)
    if column == "tags":
        return [tag for cell in filled for tag in read_tags(cell)]
    if column == "notes":
        return "\n".join(dict.fromkeys(filled))
    if len(set(filled)) > 1:
        raise ValueError("the rows of this case differ here. Merge these cells too")
    if column not in _REQUIRED:
        return filled[0] if filled else None
    if cells[0] in _LOST_VALUES:
        raise ValueError(f"`{cells[0]}` stands for a missing value. Fill it in, or remove the case")
    return "" if is_left_empty(cells[0]) else cells[0]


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
        elif cell not in _LOST_VALUES and not is_left_empty(cell):
            _log.warning(
                '%s: %s: `%s` is read as an empty cell. If it is the text, write ["%s"].',
                *(place, column, cell, cell),
            )
    return passages
