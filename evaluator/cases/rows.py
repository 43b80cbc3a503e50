"""The rows of a table file, be it CSV, TSV or an Excel workbook. Every cell is text."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
MOST_TITLE_ROWS = 50
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

IsColumn = Callable[[str], bool]
"""Says whether a heading is one that the caller reads."""
IsHeader = Callable[[Sequence[str]], bool]


@dataclass(frozen=True)
class Row:
    place: str  # `a.csv, line 3` or `a.xlsx, sheet 'Fragen', row 3`
    number: int  # of the line, or of the row in its sheet
    cells: list[str]
    source: str = ""  # the row as it stands in a text file
    merged: frozenset[int] = frozenset()  # the cells that are merged with the one above


@dataclass(frozen=True)
class SheetTable:
    header: Row
    rows: list[Row]
    delimiter: str | None = None  # a workbook has none


def read_tables(
    file: Path, is_column: IsColumn, tests: Sequence[IsHeader] = ()
) -> list[SheetTable]:
    """Return the table of a text file, or of each sheet. Without a header, there is none.

    The header is the first row with two headings that the caller knows. A title may precede it.
    With `tests`, it is the first row to pass the first of them that any row passes.
    """
    tests = tests or [lambda cells: len({cell.strip() for cell in cells if is_column(cell)}) > 1]
    refuse_other_spreadsheets(file)
    if file.suffix.lower() in WORKBOOKS:
        from .workbook import read_sheets

        return read_sheets(file, is_column, tests)
    lines = read_text(file).split("\n")
    for is_header, (skipped, line) in product(tests, enumerate(lines[:MOST_TITLE_ROWS])):
        for delimiter in ",;\t|":
            if is_header(line.split(delimiter)):
                header, *rows = _rows(lines, skipped, delimiter, file)
                return [SheetTable(header, rows, delimiter)]
    return []


def refuse_other_spreadsheets(file: Path) -> None:
    if file.suffix.lower() in _OTHER_SPREADSHEETS:
        raise InputError(f"{file} is a spreadsheet that cannot be read. Save it as .xlsx or CSV.")


def _rows(lines: list[str], skipped: int, delimiter: str, file: Path) -> Iterator[Row]:
    body = (f"{line}\n" for line in lines[skipped:])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    start = skipped
    try:
        for cells in reader:
            end = skipped + reader.line_num
            source = "\n".join(lines[start:end])
            cells = [cell.strip() for cell in cells]
            yield Row(f"{file}, line {start + 1}", start + 1, cells, source)
            start = end
    except csv.Error as error:
        raise InputError(
            f"{file}, line {start + 1}: {error}. Check the quotes in this row."
        ) from None
