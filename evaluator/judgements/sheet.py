"""The table in which people, or a model, grade pages: a row for each case and document."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from io import StringIO
from itertools import chain
from pathlib import Path
from typing import Self

from ...store.files import write_text
from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ..cases.cells import is_blank
from ..cases.load import clean
from ..cases.rows import SheetTable, read_tables
from ..matching.documents import page_key
from .cells import guarded, one_line, unguarded

HIGHEST_GRADE = 1000

_COLUMNS = ("case", "prompt", "document", "grade", "text")
_WHERE_NEEDED = ("history", "same_as")
_BY_A_MODEL = ("graded_by", "model_grade", "model_reason", "model_prompt")
_POOLED = "pooledfrom"  # under the heading `pooled_from`
_BETWEEN_VERSIONS = " | "
_REQUIRED = ("case", "document", "grade")
_OTHER_HEADINGS = {
    "case": ("id", "caseid", "queryid"),
    "prompt": ("question", "query"),
    "document": ("url", "docid", "corpusid"),
    "grade": ("relevance", "score"),
    **{column: (column.replace("_", ""),) for column in ("same_as", *_BY_A_MODEL)},
}
_MEANING = {other: column for column, others in _OTHER_HEADINGS.items() for other in others}
# These count only where the file has no English heading for the column.
_TRANSLATED = {
    "case": ("fall", "nr", "кейс", "номер"),
    "document": ("dokument", "документ"),
    "grade": ("bewertung", "relevanz", "оценка", "релевантность"),
}


@dataclass(frozen=True, slots=True)
class SheetRow:
    """A row, as it is meant. The file may spell it with guards against spreadsheets."""

    case: str
    document: str
    prompt: str = ""
    text: str = ""
    history: str = ""
    grade: str = ""
    same_as: str = ""  # the expected document of which this is another name
    graded_by: str = ""  # the model's name. A person who overwrites its grade may leave it there.
    model_grade: str = ""  # as the model gave it, which shows that
    model_reason: str = ""
    model_prompt: str = ""  # a hash
    place: str = ""
    pooled_from: tuple[str, ...] | None = None  # None if the file shows no sign of a pool

    @property
    def key(self) -> tuple[str, str]:
        return self.case, page_key(self.document, "exact")

    def cells(self) -> dict[str, str]:
        prose = {"prompt": self.prompt, "text": self.text, "history": self.history}
        cells = {name: one_line(text) for name, text in prose.items()}
        cells |= {"case": self.case, "document": self.document, "same_as": self.same_as}
        return {name: guarded(text) for name, text in cells.items()} | {"grade": self.grade}


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _is_column(heading: str) -> bool:
    translated = chain(*_TRANSLATED.values())
    return _letters(heading) in (*_COLUMNS, *_WHERE_NEEDED, *_MEANING, *translated)


def _columns(headings: Sequence[str], place: str) -> list[str]:
    """Name each column. Our own heading wins, so a user's `score` may stand beside `grade`."""
    written = [_letters(heading) for heading in headings]
    if {"check", "task", "seed"} <= set(written):
        raise InputError(
            f"{place}: these are the columns of a sample, in which people check a judge, so this "
            "is no judgements file. Name another file. A sample is for `compare --sample`."
        )
    columns = [name if _MEANING.get(name, name) in written else _MEANING[name] for name in written]
    for column in _REQUIRED:
        if column not in columns:
            columns = [column if name in _TRANSLATED[column] else name for name in columns]
        if columns.count(column) != 1:
            fault = "is there twice" if column in columns else "is missing"
            raise InputError(
                f"{place}: the column '{column}' {fault}. "
                f"A judgements file has the columns {', '.join(_REQUIRED)}, each once."
            )
    return columns


def _tables(path: Path) -> list[SheetTable]:
    tables = read_tables(path, _is_column)
    if not tables:
        raise InputError(
            f"{path}, line 1: no header names the columns {', '.join(_REQUIRED)}, "
            "so this is no judgements file. Name another file, or add the header."
        )
    return tables


def _entry(columns: Sequence[str], cells: Sequence[str], place: str = "") -> SheetRow:
    named = {column: unguarded(clean(cell)) for column, cell in zip(columns, cells, strict=False)}
    # A file that shows each page's question and text is a pool, even if it names no version.
    is_pool = _POOLED in columns or {"prompt", "text"} <= set(columns)
    versions = tuple(filter(None, named.get(_POOLED, "").split(_BETWEEN_VERSIONS)))
    return SheetRow(
        **{name: named.get(name, "") for name in (*_COLUMNS, *_WHERE_NEEDED, *_BY_A_MODEL)},
        place=place,
        pooled_from=versions if is_pool else None,
    )


def read_entries(path: Path) -> Iterator[SheetRow]:
    """Yield the rows of a CSV or a workbook."""
    for table in _tables(path):
        headings = table.header.cells
        columns = _columns(headings, table.header.place)
        for row in table.rows:
            if any(row.cells[len(columns) :]) and table.delimiter:
                raise InputError(
                    f"{row.place}: this row has more cells than the header. "
                    f"Put quotes around a cell that holds {table.delimiter!r}."
                )
            entry = _entry(columns, row.cells, row.place)
            is_empty = all(map(is_blank, (entry.case, entry.document, entry.grade)))
            if not is_empty and row.cells != headings:
                yield entry


class Sheet:
    """A judgements CSV that is being edited. Its title, rows and further columns all stay."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._title, self._delimiter = "", ","
        self._headings, self._columns = list(_COLUMNS), list(_COLUMNS)
        self._rows: list[list[str]] = []

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the file, or begin an empty sheet if there is none."""
        if path.suffix.lower() != ".csv":
            raise InputError(f"Judgements are written as CSV, so {path} must end in .csv.")
        sheet = cls(path)
        if path.exists() and path.stat().st_size:
            (table,) = _tables(path)
            if not table.header.place.endswith(", line 1"):
                title = read_text(path).partition(table.header.source)[0]
                sheet._title = "" if title.startswith("sep=") else title
            sheet._delimiter = table.delimiter or ","
            sheet._headings = table.header.cells
            sheet._columns = _columns(table.header.cells, table.header.place)
            sheet._rows = [row.cells for row in table.rows if any(row.cells)]
        return sheet

    def entries(self) -> list[SheetRow]:
        return [_entry(self._columns, cells) for cells in self._rows]

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self._columns)

    def _place_of(self, column: str, heading: str = "") -> int:
        """Find a column, or else add it."""
        if column not in self._columns:
            self._headings.append(heading or column)
            self._columns.append(column)
        return self._columns.index(column)

    def write(self, row: int, **cells: str) -> None:
        """Set some cells of one of the `entries`."""
        for column, text in cells.items():
            place, there = self._place_of(column), self._rows[row]
            there += [""] * (place + 1 - len(there))
            there[place] = text

    def add(self, entries: Iterable[SheetRow]) -> int:
        """Append those that have no row yet, and return their number."""
        known = {entry.key for entry in self.entries()}
        new = [entry.cells() for entry in entries if entry.key not in known]
        for column in _WHERE_NEEDED:
            if any(cells[column] for cells in new):
                self._place_of(column)
        for cells in new:
            self._rows.append([cells.get(column, "") for column in self._columns])
        return len(new)

    def name_pooled(self, versions: Mapping[str, Iterable[str]]) -> bool:
        """Add each case's versions to all its rows, so that none tells who found its page.

        Return whether a row changed.
        """
        place, before = self._place_of(_POOLED, "pooled_from"), self.entries()
        names: dict[str, set[str]] = defaultdict(set)
        for row in before:
            more = (one_line(name).replace("|", "¦") for name in versions.get(row.case, ()))
            names[row.case].update(row.pooled_from or (), more)
        for cells, row in zip(self._rows, before, strict=True):
            cells += [""] * (place + 1 - len(cells))
            cells[place] = guarded(_BETWEEN_VERSIONS.join(sorted(names[row.case])))
        return self.entries() != before

    def grade(self, entries: Sequence[SheetRow]) -> None:
        """Give each entry's grade, as a person's, to the rows of its page, or else add a row."""
        given = {entry.key: entry for entry in entries}
        for row, there in enumerate(self.entries()):
            if entry := given.get(there.key):
                self.write(row, grade=entry.grade)
                if there.same_as != entry.same_as:
                    self.write(row, same_as=guarded(entry.same_as))
                if there.graded_by:
                    self.write(row, graded_by="")
        self.add(entries)

    def save(self, delimiter: str | None = None) -> None:
        text = StringIO()
        writer = csv.writer(text, delimiter=delimiter or self._delimiter, quoting=csv.QUOTE_ALL)
        for cells in (self._headings, *self._rows):
            writer.writerow(cells + [""] * (len(self._headings) - len(cells)))
        # Without a byte order mark, Excel reads UTF-8 in the system's code page.
        write_text(self._path, f"\ufeff{self._title}{text.getvalue()}")
