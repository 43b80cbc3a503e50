"""The sheet in which people grade a random sample of cases, to check a judge.

It holds no grade or reason of the model's, and names no version. A row is known by what it shows,
so a grade can never count for another answer than the one that it was given for.
"""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from io import StringIO
from operator import attrgetter
from pathlib import Path
from textwrap import wrap
from typing import Self
from unicodedata import normalize

from ...store.files import write_text
from ...traffic.errors import InputError
from ...traffic.text import printable, shorten
from ..cases.cells import is_blank
from ..cases.load import clean
from ..cases.rows import WORKBOOKS, Row, read_tables
from .cells import MOST_CHARACTERS, guarded, one_line, unguarded


@dataclass(frozen=True, slots=True)
class Task:
    """What people are asked in one kind of row."""

    question: str
    grades: Mapping[int, str]  # each with its meaning

    @property
    def choices(self) -> str:
        return ", ".join(f"{grade} {meaning}" for grade, meaning in self.grades.items())


RELEVANCE = "relevance"
TASKS = {
    "answer_judged": Task("Does the answer agree with the expected answer?", {0: "no", 1: "yes"}),
    "grounded": Task(
        "Does the text support the answer?", {0: "no", 1: "yes (or it claims nothing)"}
    ),
    RELEVANCE: Task(
        "How relevant is the document to the prompt?",
        {0: "not relevant", 1: "has a useful fact", 2: "answers in part", 3: "answers fully"},
    ),
}

_SHOWN = ("case", "check", "prompt", "history", "expected", "answer", "document")
_COLUMNS = (*_SHOWN, "task", "grade", "text", "seed")
_REQUIRED = ("case", "check", "prompt", "grade", "seed")
_MORE_TEXT = re.compile(r"text(_\d+)?")
_WHOLE = re.compile(r"\+?([0-9]{1,9})(?:[.,]0{1,2})?(?:[Ee]\+00)?")
_UNSEEN = re.compile(r"[\s\u200b-\u200f\u2060\ufeff\xad]")


@dataclass(frozen=True)
class SampleRow:
    case: str
    check: str  # a key of TASKS
    prompt: str
    history: str = ""
    expected: str = ""  # the expected answer
    answer: str = ""
    document: str = ""
    text: str = ""  # of the document, or all that was retrieved for the answer
    grade: int | None = None
    place: str = field(default="", compare=False)

    @property
    def task(self) -> Task:
        return TASKS[self.check]

    @cached_property
    def id(self) -> str:
        """Hash what is graded. A page goes by its name, since a report does not hold its text."""
        cells = [text and one_line(text) for text in attrgetter(*_SHOWN)(self)]
        cells += [] if self.check == RELEVANCE else ["".join(_pieces(self.text))]
        seen = [normalize("NFC", _UNSEEN.sub("", cell)) for cell in cells]
        return sha256(ascii(seen).encode()).hexdigest()[:20]

    def cells(self) -> dict[str, str]:
        cells = {name: one_line(getattr(self, name)) for name in _SHOWN}
        cells["task"] = f"{self.task.question} {self.task.choices}"
        for number, piece in enumerate(_pieces(self.text), 1):
            cells["text" if number == 1 else f"text_{number}"] = piece
        grade = "" if self.grade is None else str(self.grade)
        return {name: guarded(cell) for name, cell in cells.items()} | {"grade": grade}


def _pieces(text: str) -> list[str]:
    """Spread a text over as many cells as it takes: people must see all that the judge saw."""
    if len(text) <= MOST_CHARACTERS:
        return [one_line(text)]
    return [one_line(piece) for piece in wrap(text, MOST_CHARACTERS, break_on_hyphens=False)]


def lot(seed: int, case: str) -> bytes:
    """Give a case its place in the draw, which nothing but its id and the seed bears on."""
    return sha256(ascii(("sample", seed, case)).encode()).digest()


class Sample:
    """A sample's sheet. When it is saved, its rows and further columns all stay."""

    def __init__(self, path: Path, seed: int = 0) -> None:
        """Begin an empty sheet."""
        self.path, self.seed = path, seed
        self.rows: list[SampleRow] = []
        self._headings, self._delimiter = list(_COLUMNS), ","
        self._cells: list[list[str]] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"There is no file {path}. `ragsnap sample` draws one from reports.")
        tables = read_tables(path, lambda heading: heading.strip(' "').lower() in _COLUMNS)
        sample = cls(path)
        sample._headings = tables[0].header.cells if tables else []
        for column in _REQUIRED:
            if (times := sample._columns.count(column)) != 1:
                raise InputError(
                    f"{path}: the column '{column}' {'is there twice' if times else 'is missing'}. "
                    "Name a sheet that `ragsnap sample` wrote, with its columns as they were: "
                    "only cases that were drawn at random can check a judge."
                )
        sample._delimiter = tables[0].delimiter or ","
        for row in tables[0].rows:
            if any(row.cells) and row.cells != sample._headings:
                sample._take(row)
        return sample

    @property
    def _columns(self) -> list[str]:
        return [heading.strip().lower() for heading in self._headings]

    def _take(self, row: Row) -> None:
        if any(row.cells[len(self._headings) :]):
            raise InputError(
                f"{row.place}: this row has more cells than the header. "
                f"Put quotes around a cell that holds {self._delimiter!r}."
            )
        named = dict(zip(self._columns, map(unguarded, row.cells), strict=False))
        shown = {name: clean(named.get(name, "")) for name in _SHOWN}
        seed = _whole(named.get("seed", ""))
        if shown["check"] not in TASKS or seed is None or (self.rows and seed != self.seed):
            column = "seed" if shown["check"] in TASKS else "check"
            raise InputError(
                f"{row.place}: `{column}` is not as `ragsnap sample` wrote it. Restore it, or "
                "remove the row: only the `grade` column is to be filled in."
            )
        self.seed = seed
        text = " ".join(cell for name, cell in named.items() if cell and _MORE_TEXT.fullmatch(name))
        grade = _grade(named.get("grade", ""), TASKS[shown["check"]], row.place)
        self.rows.append(SampleRow(**shown, text=text, grade=grade, place=row.place))
        self._cells.append(row.cells)

    def add(self, rows: Iterable[SampleRow]) -> int:
        """Append those that the sheet lacks, and return their number."""
        known = {row.id for row in self.rows}
        new = {row.id: row for row in rows if row.id not in known}
        for row in new.values():
            cells = row.cells() | {"seed": str(self.seed)}
            self._headings += [name for name in cells if name not in self._columns]
            self._cells.append([cells.get(column, "") for column in self._columns])
            self.rows.append(row)
        return len(new)

    def grades(self) -> dict[str, int]:
        """Return the grades by their rows' ids. A row that has two different ones has none."""
        given: dict[str, set[int]] = {}
        for row in self.rows:
            if row.grade is not None:
                given.setdefault(row.id, set()).add(row.grade)
        return {name: grades.pop() for name, grades in given.items() if len(grades) == 1}

    def grade(self, row_id: str, grade: int | None) -> None:
        """Set the grade of the row with this id, or clear it with None."""
        places = [place for place, row in enumerate(self.rows) if row.id == row_id]
        if not places:
            raise InputError(f"{self.path} has no such row: it was changed since it was read.")
        column, written = self._columns.index("grade"), "" if grade is None else str(grade)
        for place in places:
            row = self.rows[place]
            _grade(written, row.task, row.place or str(self.path))
            self.rows[place] = replace(row, grade=grade)
            self._cells[place] = self._filled(self._cells[place])
            self._cells[place][column] = written

    def _filled(self, cells: Sequence[str]) -> list[str]:
        return [*cells, *[""] * (len(self._headings) - len(cells))]

    def save(self, delimiter: str | None = None) -> None:
        if self.path.suffix.lower() != ".csv":
            mend = " Save the workbook as CSV UTF-8." if self.path.suffix in WORKBOOKS else ""
            raise InputError(f"A sample is written as CSV, so {self.path} must end in .csv.{mend}")
        text = StringIO()
        writer = csv.writer(text, delimiter=delimiter or self._delimiter, quoting=csv.QUOTE_ALL)
        writer.writerows(map(self._filled, (self._headings, *self._cells)))
        # Without a byte order mark, Excel reads UTF-8 in the system's code page.
        write_text(self.path, f"\ufeff{text.getvalue()}")


def _whole(cell: str) -> int | None:
    found = _WHOLE.fullmatch(normalize("NFKC", cell).strip())
    return int(found[1]) if found else None


def _grade(cell: str, task: Task, place: str) -> int | None:
    if is_blank(cell):
        return None
    if (grade := _whole(cell)) not in task.grades:
        raise InputError(
            f"{place}: '{printable(shorten(cell, 40))}' is not a grade for this row. "
            f"Write one of these numbers: {task.choices}."
        )
    return grade
