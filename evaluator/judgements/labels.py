"""`--judgements`: adds a file's grades to the cases, and says so in the reports."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...traffic.errors import InputError
from ...traffic.text import count, first_few, printable, shorten
from ..cases.load import Case, ChosenColumns, clean, load_cases
from ..matching.documents import Match, also_named, exact_name, matches, own_name, page_key
from ..metrics.ranking import judge
from ..reports.model import JudgementsUsed, PooledLabels, Report
from ..reports.pooled import pool_caution
from .cells import one_line
from .grades import Grade, read_grades

_log = logging.getLogger("ragsnap")
_JUDGES_TOP_GRADE = 3


@dataclass(frozen=True, slots=True)
class _Added:
    """Tells of a case to which the judgements gave relevant pages."""

    id: str
    had_labels: bool
    pooled_from: frozenset[str] | None  # None if the file shows no sign of a pool


@dataclass(frozen=True, slots=True)
class Labelling:
    cases: list[Case]
    used: JudgementsUsed | None = None
    added: Sequence[_Added] = ()
    model_graded: Mapping[str, list[str]] = field(default_factory=dict)  # names, by case
    model_grades: int = 0
    scaled: frozenset[str] = frozenset()  # the cases whose own pages got the judge's top grade

    def state_in(self, report: Report) -> Report:
        """Say in the report, beside its sources, which judgements its scores rest on."""
        if self.used is None:
            return report
        pool = self._pool(report)
        report.judgements = self.used.model_copy(update={"pool": pool})
        for result in report.results:
            result.model_graded = self.model_graded.get(result.id, [])
            result.is_on_judges_scale = result.id in self.scaled
        if report.sources:
            models = printable(", ".join(self.used.models))
            by_model = f", {self.model_grades:,} of them model-labelled ({models})"
            report.sources.summary.append(
                f"Judgements: {count(self.used.grades, 'grade')} from {self.used.path} "
                f"(hash {self.used.hash[:12]}){by_model if models else ''}."
            )
            if pool:
                report.sources.cautions.append(pool_caution(pool, len(report.results)))
        return report

    def _pool(self, report: Report) -> PooledLabels | None:
        recalls = {result.id: result.of("recall") for result in report.results}
        scored = [each for each in self.added if recalls.get(each.id) is not None]
        if pooled := [each for each in scored if each.pooled_from is not None]:
            return PooledLabels(
                cases=len(pooled),
                cases_without_own_labels=sum(not each.had_labels for each in pooled),
                versions=sorted({name for each in pooled for name in each.pooled_from or ()}),
            )
        # A pool may have been turned into qrels, or have lost its other columns.
        bare = [each for each in scored if not each.had_labels]
        if bare and all(recalls[each.id] == 1 for each in bare):
            return PooledLabels(
                cases=len(bare), cases_without_own_labels=len(bare), is_guessed=True
            )
        return None


def labelled_cases(
    given: Path | Iterable[Case | Mapping[str, Any]],
    match: Match,
    judgements: Path | None,
    *,
    unlabelled: bool = False,
    has_scorers: bool = False,
    columns: ChosenColumns | None = None,
) -> Labelling:
    """Load the cases, with the grades of a judgements file if there is one.

    A scorer may need no labels, so with one a case may have none.
    """
    cases = load_cases(
        given, unlabelled=unlabelled or has_scorers or judgements is not None, columns=columns
    )
    if any(case.names_are_ids for case in cases):
        match = "id"
    found = _graded(cases, judgements, match) if judgements else Labelling(cases)
    waiting = [
        case.id for case in found.cases if case.judges_documents and not case.expected_documents
    ]
    partly_labelled = any(case.expected_documents for case in found.cases)
    if waiting and (judgements or (has_scorers and partly_labelled)):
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
    graded, added, model_graded = [], [], {}
    scaled: set[str] = set()
    has_judge = any(row.model for row in rows)
    used: list[Grade] = []
    overruled: list[Grade] = []
    for case in cases:
        kept = _people_first(case, by_case[case.id], match, overruled)
        if has_judge:
            kept = [_on_the_cases_scale(case, row, match) for row in kept]
        grades = _distinct(case, kept, match).values()
        pages = [row for row in grades if not row.same_as]
        own = _with_grades(case, pages, match)
        moved = [_as_expected(own, row, match) for row in grades if row.same_as]
        whole = _with_names(own, moved, match)
        used += pages + moved
        by_model = {exact_name(row.document, match) for row in pages if row.model}
        graded.append(_on_a_judges_scale(whole, case) if has_judge and pages else whole)
        if graded[-1].grades != whole.grades:
            scaled.add(case.id)
        names = dict.fromkeys((*whole.expected_documents, *whole.grades))
        model_graded[case.id] = [name for name in names if own_name(name) in by_model]
        if len(own.expected_documents) > len(case.expected_documents):
            added.append(_Added(case.id, bool(case.expected_documents), _pooled(by_case[case.id])))
    if overruled:
        _log.warning(
            "%s: left out a model's grade (%s in all), since the case file or another row has a "
            "person's for that page or for its `same_as`.",
            overruled[0].place,
            count(len(overruled), "row"),
        )
    facts = [(*_fact(row, match), *filter(None, (row.model, row.model_prompt))) for row in used]
    digest = sha256(json.dumps(sorted(facts)).encode()).hexdigest()
    models = [row.model for row in used if row.model]
    file = JudgementsUsed(path=str(path), hash=digest, grades=len(used), models=sorted(set(models)))
    return Labelling(graded, file, added, model_graded, len(models), frozenset(scaled))


def _on_a_judges_scale(graded: Case, given: Case) -> Case:
    """Give a case's own ungraded pages the top grade, or nDCG would prefer the judge's to them."""
    if any(given.grades.values()):
        return graded
    own = graded.expected_documents[: len(given.expected_documents)]
    top = dict.fromkeys(own, _JUDGES_TOP_GRADE)
    return graded.model_copy(update={"grades": graded.grades | top})


def _on_the_cases_scale(case: Case, row: Grade, match: Match) -> Grade:
    """The top grade for one of the case's own ungraded pages agrees with the case file."""
    if row.grade != _JUDGES_TOP_GRADE or any(case.grades.values()):
        return row
    own = _name_in_same_as(case, row, match) if row.same_as else _name_of(case, row.document, match)
    return row if own is None else replace(row, grade=1)


def expected_grade(case: Case, rows: Sequence[Grade], document: str, match: Match) -> int | None:
    """Return the grade that a row with this `same_as` must have, or None if it may have none."""
    pages = [row for row in rows if row.grade is not None and not row.same_as]
    own = _with_grades(case, _people_first(case, pages, match, []), match)
    name = document if document in own.expected_documents else _name_of(own, document, match)
    return None if name is None else own.grades.get(name, 1)


def _people_first(
    case: Case, rows: Sequence[Grade], match: Match, overruled: list[Grade]
) -> list[Grade]:
    """Leave out a model's grades for pages that a person has graded, here or in the case."""
    of_people = {page_key(row.document, match) for row in rows if not row.model}
    kept: list[Grade] = []
    for row in rows:
        gives_way = row.model and (
            page_key(row.document, match) in of_people
            or _said_by(case, row.document, match)
            or (row.same_as and not row.grade)
        )
        (overruled if gives_way else kept).append(row)
    return kept


def _as_expected(case: Case, row: Grade, match: Match) -> Grade:
    """A model is not told the grade of the page that has moved, so it only confirms that page."""
    name = _name_in_same_as(case, row, match) if row.model else None
    return row if name is None else replace(row, grade=case.grades.get(name, 1))


def _pooled(rows: Sequence[Grade]) -> frozenset[str] | None:
    named = [row.pooled_from for row in rows if row.pooled_from is not None]
    return frozenset(name for names in named for name in names) if named else None


def _fact(row: Grade, match: Match) -> tuple[object, ...]:
    same_as = [page_key(row.same_as, match)] if row.same_as else []
    return row.case, page_key(row.document, match), row.grade, *same_as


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
        if _fact(first, match) != _fact(row, match):
            raise InputError(
                f"{row.place}: '{printable(row.document)}' has another `same_as` in "
                f"{first.place}. Keep one of the two."
            )
    return dict(sorted(grades.items()))


def _about(row: Grade) -> str:
    return f"'{printable(row.document)}' has the grade {row.grade} for '{printable(row.case)}'"


def _with_grades(case: Case, rows: Sequence[Grade], match: Match) -> Case:
    added = {}
    for row in rows:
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


def _with_names(case: Case, rows: Sequence[Grade], match: Match) -> Case:
    """Make each row's document another name of the expected one in its `same_as`."""
    longer = {name: name for name in case.expected_documents}
    for row in rows:
        name = _same_as(case, row, match)
        if not matches(name, row.document, match):
            longer[name] = also_named(longer[name], exact_name(row.document, match))
    return case.model_copy(
        update={
            "expected_documents": tuple(map(longer.get, case.expected_documents)),
            "grades": {longer.get(name, name): grade for name, grade in case.grades.items()},
        }
    )


def _same_as(case: Case, row: Grade, match: Match) -> str:
    """Return the expected name that the row points to, having checked that the two agree."""
    name = _name_in_same_as(case, row, match)
    if name is None:
        raise InputError(
            f"{row.place}: `same_as` names '{printable(row.same_as)}', which the case "
            f"'{printable(case.id)}' does not expect. Name a relevant page that has no `same_as` "
            "itself, or empty the cell."
        )
    if (grade := case.grades.get(name, 1)) != row.grade:
        raise InputError(
            f"{row.place}: {_about(row)}, but is the same as '{printable(row.same_as)}', which has "
            f"{grade}. Give it {grade}, or empty `same_as` if it is another page."
        )
    said = _said_by(case, row.document, match)
    if said and _name_of(case, row.document, match) != name:
        raise InputError(
            f"{row.place}: '{printable(row.document)}' is a page of its own in the case file, "
            f"through {printable(said[0])}. Remove it there, or empty `same_as`."
        )
    return name


def _name_in_same_as(case: Case, row: Grade, match: Match) -> str | None:
    is_as_written = row.same_as in case.expected_documents
    return row.same_as if is_as_written else _name_of(case, row.same_as, match)


def _name_of(case: Case, document: str, match: Match) -> str | None:
    """Return the name under which the case expects the document."""
    judgement = judge(case.expected_documents, [document], match, case.grades)
    return next((judgement.expected[name] for name in judgement.credited()), None)


def _said_by(case: Case, document: str, match: Match) -> tuple[str, int] | None:
    """Return what in the case itself grades the document, and that grade."""
    if case.expect_nothing:
        return "`expect_nothing`", 0
    if name := _name_of(case, document, match):
        return f"the name '{name}'", case.grades.get(name, 1)
    judgement = judge(case.expected_documents, [document], match, case.grades)
    return ("`expected_documents`", 0) if judgement.irrelevant else None
