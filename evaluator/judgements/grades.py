"""Reads grades from a judgements table, or from TREC qrels."""

import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.text import printable, shorten
from ..cases.cells import is_blank
from ..cases.load import clean
from ..matching.documents import EXACT
from .sheet import HIGHEST_GRADE, SheetRow, read_entries

# `2,0` is a 2 that a German spreadsheet saved. `1,000` could be either, and is refused.
_GRADE = re.compile(r"\+?([0-9]{1,4})(?:[.,]0{1,2})?(?:[Ee]\+00)?")
_QREL = re.compile(r"(\S+)\s+(?:Q?[0-9.]+\s+)?(\S+)\s+(-?[0-9]{1,4})")
_BEIR_HEADER = ["query-id", "corpus-id", "score"]
_TABLES = (".csv", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# These are the escapes that `eval --trec` writes: those of white space and of % itself.
_ESCAPED = re.compile(r"%(?:25|20|[01][0-9A-F]|C2%[8A][05]|E[123]%[89][0-9A]%[89A][0-9A-F])")


@dataclass(frozen=True, slots=True)
class Grade:
    case: str
    document: str
    grade: int | None  # None for a row that is still blank
    place: str
    prompt: str = ""  # the question that the judge saw, where the file says
    same_as: str = ""  # the expected document of which this is another name
    pooled_from: tuple[str, ...] | None = None  # None if the file shows no sign of a pool
    model: str = ""  # empty for a person's grade
    model_prompt: str = ""


def read_grades(path: Path) -> list[Grade]:
    if path.suffix.lower() not in _TABLES:
        lines = [
            (number, line.strip())
            for number, line in enumerate(read_text(path).split("\n"), 1)
            if line.strip() and not line.startswith("# ") and line.split() != _BEIR_HEADER
        ]
        if not lines or _QREL.fullmatch(lines[0][1]) or "qrel" in path.name.lower():
            return [_qrel(line, f"{path}, line {number}") for number, line in lines]
    return list(map(grade_of, read_entries(path)))


def _qrel(line: str, place: str) -> Grade:
    if not (found := _QREL.fullmatch(line)):
        raise InputError(
            f"{place}: expected a case, 0, a document and a whole grade, "
            "as in `q1 0 report.pdf 2`. Write a space in a name as %20."
        )
    case, document = (_ESCAPED.sub(lambda each: unquote(each[0]), found[n]) for n in (1, 2))
    # TREC gives spam a negative grade, which trec_eval counts as not relevant.
    return Grade(clean(case), clean(document).removeprefix(EXACT), max(int(found[3]), 0), place)


def grade_of(row: SheetRow) -> Grade:
    grade = _grade(row.grade, row.place)
    if grade is not None:
        _check_names(row.case, row.document, row.place)
    model = model_of(row)
    return Grade(
        *(row.case, row.document, grade, row.place, row.prompt, row.same_as, row.pooled_from),
        model=model,
        model_prompt=row.model_prompt if model else "",
    )


def model_of(row: SheetRow) -> str:
    """Name the model that gave the row's grade. One that differs from the model's is a person's."""
    if is_blank(row.graded_by) or is_blank(row.grade):
        return ""
    now, then = _number(row.grade), _number(row.model_grade)
    return row.graded_by if then in (None, now) else ""


def _number(text: str) -> int | None:
    found = _GRADE.fullmatch(normalize("NFKC", text))
    return int(found[1]) if found else None


def _grade(text: str, place: str) -> int | None:
    if is_blank(text):
        return None
    if (grade := _number(text)) is None or grade > HIGHEST_GRADE:
        raise InputError(
            f"{place}: '{printable(shorten(text, 40))}' is not a grade. Write 0 for a page that "
            "is not relevant, 1 or a higher whole number for one that is, or leave it blank."
        )
    return grade


def _check_names(case: str, document: str, place: str) -> None:
    if not case or not document:
        lacking = "document" if case else "case"
        raise InputError(f"{place}: this grade has no {lacking}. Fill it in, or remove the row.")
    if "???" in document:
        raise InputError(
            f"{place}: the name '{printable(document)}' lost its letters when the file was saved. "
            "Restore it, and save the file as CSV UTF-8 or as .xlsx."
        )
