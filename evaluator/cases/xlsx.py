"""Loads the cells of a workbook and nothing else, within a bound on all that is built."""

from pathlib import Path
from typing import IO, Any
from xml.parsers import expat
from zipfile import ZipFile

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.worksheet._reader import WorksheetReader
from openpyxl.worksheet.worksheet import Worksheet

from ...traffic.errors import InputError

_MOST_MEGABYTES = 100
_MOST_MERGED_CELLS = 200_000
# Costs are rough bytes of memory.
_MOST_COST = 300_000_000
CELL_COST = 250
_OTHER_COST = 1_500
_CELL_TAGS = frozenset(["row", "c", "v", "f", "is", "si", "t"])


class CellBudget:
    """What one reading of a file may still build. Each thing is paid for before it is kept."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._left = _MOST_COST

    def spend(self, cost: int, cause: str) -> None:
        self._left -= cost
        if self._left < 0:
            raise InputError(
                f"{self._file} would take too much memory to read: it has {cause}. "
                "Copy its table alone into a new workbook, or save it as CSV."
            )


class _Archive(ZipFile):
    """Charges for a part each time it is opened, since many sheets can name the same one."""

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self.budget = CellBudget(file)

    def open(self, name: Any, *args: Any, **kwargs: Any) -> IO[bytes]:
        cause = f"too many cells, formats or texts (in {name!r})"

        def element(tag: str, attributes: dict[str, str]) -> None:
            cost = CELL_COST if tag.rpartition(":")[2] in _CELL_TAGS else _OTHER_COST
            extra = 100 * max(len(attributes) - 3, 0) + sum(map(len, attributes.values()))
            self.budget.spend(cost + extra, cause)

        parser = expat.ParserCreate()
        parser.StartElementHandler = element
        parser.CharacterDataHandler = lambda text: self.budget.spend(2 * len(text), cause)
        with super().open(name) as part:
            parser.ParseFile(part)
        return super().open(name, *args, **kwargs)


def load_sheets(file: Path, *, data_only: bool) -> list[Worksheet]:
    """Leave out links, comments and drawings: openpyxl builds each cell that one of them spans."""
    with _Archive(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > _MOST_MEGABYTES * 1_000_000:
            raise InputError(f"{file} unpacks to over {_MOST_MEGABYTES} MB. Save its table as CSV.")
        book: Any = ExcelReader(file, keep_links=False)
        book.archive.close()
        book.archive = archive
        book.read_manifest()
        book.read_strings()
        book.read_workbook()
        apply_stylesheet(archive, book.wb)
        sheets, merged = [], 0
        for entry, link in book.parser.find_sheets():
            if "chartsheet" in link.Type:
                continue
            archive.budget.spend(100 * _OTHER_COST, "too many sheets")
            sheet = book.wb.create_sheet(entry.name)
            sheet.sheet_state = entry.state
            with archive.open(link.target) as part:
                reader: Any = WorksheetReader(sheet, part, book.shared_strings, data_only, False)
                # Only that there is a formula matters, and a shared one is copied for each cell.
                reader.parser.parse_formula = lambda _: "="
                reader.bind_cells()
            merges = reader.parser.merged_cells.mergeCell if reader.parser.merged_cells else []
            merged += sum(each.size["rows"] * each.size["columns"] for each in merges)
            if merged > _MOST_MERGED_CELLS:
                raise InputError(f"{file} merges over {_MOST_MERGED_CELLS:,} cells. Unmerge them.")
            reader.bind_merged_cells()
            sheets.append(sheet)
        return sheets
