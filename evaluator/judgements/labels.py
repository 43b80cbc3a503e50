"""`--judgements`: adds a file's grades to the cases, and says so in the reports."""

import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from ...traffic.errors import InputError
from ...traffic.text import count, printable, shorten
from ..cases import Case, clean, load_cases
from ..compare.pairs import first_few
from ..documents import Match, exact_name, page_key
from ..metrics import judge
from ..reports.model import JudgementsUsed, Report
from .cells import one_line
from .grades import Grade, read_grades

_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class Labelling:
    cases: list[Case]
    used: JudgementsUsed | None = None

    def state_in(self, report: Report) -> Report:
        """Say in the report, beside its sources, which judgements its scores rest on."""
        report.judgements = self.used
        if self.used and report.sources:
            report.sources.summary.append(
                f"Judgements: {count(self.used.grades, 'grade')} from {self.used.path} "
                f"(hash {self.used.hash[:12]})."
            )
        return report


def labelled_cases(
    cases_path: Path, match: Match, judgements: Path | None, *, unlabelled: bool = False
) -> Labelling:
    """Load the cases, with the grades of a judgements file if there is one."""
    cases = load_cases(cases_path, unlabelled=unlabelled or judgements is not None)
    if any(case.names_are_ids for case in cases):
        match = "id"
    found = _graded(cases, judgements, match) if judgements else Labelling(cases)
    waiting = [
        case.id for case in found.cases if case.judges_documents and not case.expected_documents
    ]
    if judgements and waiting:
        _log.warning(
            "No relevant page is known for %s, left out of recall and the like: %s.",
            count(len(waiting), "case"),
            printable(first_few(waiting)),
        )
    return found


def _graded(cases: Sequence[Case], path: Path, match: Match) -> Labelling:
    rows = read_grades(path)
    by_case: dict[str, list[Grade]] = defaultdict(list)
    for row in rows:
        if row.grade is not None:
            by_case[row.case].append(row)
    _name_unused(rows, {case.id for case in cases}, path)
    graded, facts = [], []
    for case in cases:
        grades = _distinct(case, by_case[case.id], match)
        graded.append(_with_grades(case, grades, match))
        facts += [(case.id, key, each.grade) for key, each in grades.items()]
    digest = sha256(json.dumps(sorted(facts)).encode()).hexdigest()
    return Labelling(graded, JudgementsUsed(path=str(path), hash=digest, grades=len(facts)))


def _name_unused(rows: Sequence[Grade], ids: set[str], path: Path) -> None:
    graded = [row for row in rows if row.grade is not None]
    if not graded:
        raise InputError(
            f"{path} holds no grade. Fill in its `grade` column: 0 for a page that is not "
            "relevant, 1 or more for one that is."
        )
    if unknown := [row for row in graded if row.case not in ids]:
        listed = printable(first_few(list(dict.fromkeys(row.case for row in unknown))))
        if len(unknown) == len(graded):
            raise InputError(
                f"{path}: none of its cases ({listed}) is in the case "
                "file. Name the judgements that were made for these cases."
            )
        _log.warning(
            "%s: left out %s for cases that the case file lacks: %s.",
            unknown[0].place,
            count(len(unknown), "grade"),
            listed,
        )
    if blank := [row for row in rows if row.grade is None]:
        _log.warning(
            "%s: no grade (%s in all). Such a page stays unjudged.",
            blank[0].place,
            count(len(blank), "row"),
        )


def _distinct(case: Case, rows: Sequence[Grade], match: Match) -> dict[str, Grade]:
    """Return one grade for each page, having checked that they are about this question."""
    grades: dict[str, Grade] = {}
    for row in rows:
        if row.prompt and one_line(clean(row.prompt)) != one_line(case.prompt):
            then, now = (printable(shorten(each, 80)) for each in (row.prompt, case.prompt))
            raise InputError(
                f"{row.place}: this grade is for the question '{then}', but the case "
                f"'{printable(case.id)}' asks '{now}'. Remove the row, or empty its `prompt` "
                "cell if the grade still holds."
            )
        first = grades.setdefault(page_key(row.document, match), row)
        if first.grade != row.grade:
            raise InputError(
                f"{row.place}: {_about(row)}, but {first.grade} in {first.place}. "
                "Keep one of the two."
            )
    return dict(sorted(grades.items()))


def _about(row: Grade) -> str:
    return f"'{printable(row.document)}' has the grade {row.grade} for '{printable(row.case)}'"


def _with_grades(case: Case, grades: dict[str, Grade], match: Match) -> Case:
    added = {}
    for row in grades.values():
        said = _said_by(case, row.document, match)
        if said is None:
            added[exact_name(row.document, match)] = row.grade or 0
        elif said[1] != row.grade:
            raise InputError(
                f"{row.place}: {_about(row)}, but the case file gives it {said[1]} "
                f"through {printable(said[0])}. Change one of the two."
            )
    return case.model_copy(
        update={
            "expected_documents": (*case.expected_documents, *filter(added.get, added)),
            "grades": case.grades | {name: grade for name, grade in added.items() if grade != 1},
        }
    )


def _said_by(case: Case, document: str, match: Match) -> tuple[str, int] | None:
    """Return what in the case itself grades the document, and that grade."""
    if case.expect_nothing:
        return "`expect_nothing`", 0
    judgement = judge(case.expected_documents, [document], match, case.grades)
    for name in judgement.credited():
        return f"the name '{judgement.expected[name]}'", judgement.gains[name]
    return ("`expected_documents`", 0) if judgement.irrelevant else None
