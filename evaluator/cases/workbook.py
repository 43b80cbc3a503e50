"""The tables in an Excel workbook, with each cell as the text that was most likely typed."""

import logging
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from openpyxl.cell import Cell
from openpyxl.utils.escape import unescape
from openpyxl.worksheet.worksheet import Worksheet

from ...traffic.errors import InputError
from ...traffic.text import printable, shorten
from .rows import MOST_TITLE_ROWS, IsColumn, IsHeader, Row, SheetTable
from .xlsx import CELL_COST, CellBudget, load_sheets

_log = logging.getLogger("ragsnap")

_EXACT_DIGITS = 15  # Excel rounds a number to so many
_PLAIN_FORMAT = re.compile(r"general|@|0+", re.IGNORECASE)
_RETYPE = "format the column as Text and type it again"


def read_sheets(file: Path, is_column: IsColumn, tests: Sequence[IsHeader]) -> list[SheetTable]:
    """Return the table of each visible sheet that has a header, and name the other sheets."""
    # openpyxl gives either the formulas or their results.
    values, formulas = _load(file, data_only=True), _load(file, data_only=False)
    tables = []
    budget = CellBudget(file)
    sheets = [_Sheet(file, *pair, budget) for pair in zip(values, formulas, strict=True)]
    visible = [sheet for sheet in sheets if sheet.is_visible]
    is_header = next((t for t in tests if any(each.header_row(t) for each in visible)), tests[0])
    for sheet in sheets:
        if sheet.is_empty:
            continue
        if not sheet.is_visible:
            _log.warning("%s: left out, because it is hidden.", sheet.name)
        elif table := sheet.table(is_column, is_header):
            tables.append(table)
        else:
            _log.warning("%s: left out, because no row of it names the columns.", sheet.name)
    if len(tables) > 1:
        starts = [table.header.place.removeprefix(f"{file}, ") for table in tables]
        _log.warning("%s: read %d tables, from %s.", file, len(tables), " and ".join(starts))
    return tables


def has_table(file: Path, is_header: IsHeader) -> bool:
    try:
        sheets = _load(file, data_only=True)
    except InputError:
        return False
    return any(_Sheet(file, each, each, CellBudget(file)).header_row(is_header) for each in sheets)


def _load(file: Path, *, data_only: bool) -> list[Worksheet]:
    with _reading(file):
        return load_sheets(file, data_only=data_only)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        # openpyxl warns of styles and extensions that it drops, none of which is a cell's value.
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in the zip, the XML or openpyxl's model.
        raise InputError(
            f"Cannot read {file} as an Excel workbook ({printable(shorten(str(error), 100))}). "
            "Save it again as .xlsx, without a password."
        ) from None


class _Sheet:
    def __init__(
        self, file: Path, values: Worksheet, formulas: Worksheet, budget: CellBudget
    ) -> None:
        self._budget = budget
        self.name = f"{file}, sheet '{printable(values.title)}'"
        self._merges = values.merged_cells.ranges
        self._cells: dict[int, dict[int, Cell]] = defaultdict(dict)
        # `iter_rows` would make a cell for each gap, up to the last one that has a colour.
        for (row, column), cell in sorted(formulas._cells.items()):
            if cell.value is not None:
                self._cells[row][column] = values[cell.coordinate]
        self.is_visible = values.sheet_state == "visible"
        self.is_empty = not self._cells

    def header_row(self, is_header: IsHeader) -> int | None:
        for number in list(self._cells)[:MOST_TITLE_ROWS]:
            if is_header([self._paid_text(cell) for cell in self._cells[number].values()]):
                return number
        return None

    def table(self, is_column: IsColumn, is_header: IsHeader) -> SheetTable | None:
        top = self.header_row(is_header)
        if top is None:
            return None
        self._spread_merges(top)
        header, *rows = [self._row(number) for number in sorted(self._cells) if number >= top]
        for column, heading in enumerate(header.cells, 1):
            if is_column(heading):
                below = (cells for number, cells in self._cells.items() if number > top)
                self._check([cells[column] for cells in below if column in cells])
        return SheetTable(header, rows)

    def _spread_merges(self, top: int) -> None:
        """Give a merged cell to each row that it spans, and a merged heading to each column."""
        for merge in self._merges:
            cell = self._cells.get(merge.min_row, {}).get(merge.min_col)
            if cell is None or merge.min_row < top:
                continue
            if merge.min_row == top:
                self._cells[top] |= dict.fromkeys(range(merge.min_col, merge.max_col + 1), cell)
            else:
                for number in range(merge.min_row, merge.max_row + 1):
                    self._cells[number][merge.min_col] = cell

    def _paid_text(self, cell: Cell) -> str:
        """The file holds a text once, however many cells repeat it."""
        text = _text(cell)
        self._budget.spend(2 * len(text), "too much text in its cells")
        return text

    def _row(self, number: int) -> Row:
        cells = self._cells[number]
        self._budget.spend(CELL_COST + 16 * max(cells), "too many rows with cells far to the right")
        texts = [""] * max(cells)
        for column, cell in cells.items():
            texts[column - 1] = self._paid_text(cell)
        merged = frozenset(column - 1 for column, cell in cells.items() if cell.row != number)
        return Row(f"{self.name}, row {number}", number, texts, merged=merged)

    def _check(self, column: list[Cell]) -> None:
        """Refuse the cells whose value is lost, and warn of those whose spelling is."""
        for cell in column:
            if fault := _fault(cell):
                raise InputError(f"{self.name}, row {cell.row}: {cell.coordinate} {fault}.")
        if respelt := [cell for cell in column if _may_be_respelt(cell)]:
            first, others = respelt[0], len(respelt) - 1
            _log.warning(
                "%s, row %d: %s is stored as a %s, and is read as `%s`%s. "
                "If it is written otherwise, %s.",
                self.name,
                first.row,
                first.coordinate,
                "date or time" if first.is_date else "number",
                _text(first),
                f" (like {others:,} more in its column)" if others else "",
                _RETYPE,
            )


def _fault(cell: Cell) -> str | None:
    # A formula whose saved result is the empty text has no value either, but has another type.
    if cell.value is None and cell.data_type == "n":
        return "is a formula with no saved result. Open the file in a spreadsheet and save it"
    if cell.data_type == "e" and cell.value != "#N/A":
        return f"holds the error {printable(str(cell.value))}. Mend its formula"
    if isinstance(cell.value, int | float) and abs(cell.value) >= 10**_EXACT_DIGITS:
        return f"is a number so long that Excel drops its last digits: {_RETYPE}"
    return None


def _may_be_respelt(cell: Cell) -> bool:
    """Say whether the cell could have been typed in several ways, as `3,5` or `1.5.2024`."""
    if cell.value is None or isinstance(cell.value, str | bool):
        return False
    is_whole = isinstance(cell.value, int | float) and cell.value % 1 == 0
    return not (is_whole and _PLAIN_FORMAT.fullmatch(cell.number_format))


def _text(cell: Cell) -> str:
    match cell.value:
        case None:
            return ""
        case bool(truth):
            return str(truth).upper()
        case int(number) | float(number):
            return _number(number, cell.number_format)
        case datetime() as moment:
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        case other:
            return unescape(str(other)).replace("\r\n", "\n").strip()


def _number(number: float, shown_as: str) -> str:
    if shown_as.endswith("%"):
        return f"{number * 100:.{_EXACT_DIGITS}g}%"
    digits = f"{number:.{_EXACT_DIGITS}g}"
    # The format `000` shows 7 as 007.
    return digits.zfill(len(shown_as)) if set(shown_as) == {"0"} else digits
