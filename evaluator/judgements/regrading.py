"""One case's rows, as a person changes them one at a time. They stay fit for `--judgements`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...traffic.errors import InputError
from ..cases.load import Case, clean
from ..matching.documents import Match, exact_name, own_name, page_key
from ..metrics.ranking import judge
from .cells import one_line
from .grades import Grade, grade_of
from .labels import expected_grade
from .sheet import SheetRow


@dataclass(frozen=True, slots=True)
class CaseSheet:
    case: Case  # as its own file has it
    rows: Sequence[SheetRow]
    match: Match

    @classmethod
    def of(
        cls, case: Case, rows: Sequence[SheetRow], match: Match, *, is_counted: bool
    ) -> "CaseSheet":
        """If judgements were counted in the case, take out again what these rows put in."""
        for row in rows:
            if row.prompt and one_line(clean(row.prompt)) != one_line(clean(case.prompt)):
                raise InputError(
                    f"{row.place} is about another question with this case's id. Remove that row, "
                    "or give `ragsnap view` another file with --judgements."
                )
        if is_counted:
            added = {exact_name(row.document, match) for row in rows}
            names = [own_name(name) for name in case.expected_documents]
            grades = {own_name(name): grade for name, grade in case.grades.items()}
            own = {
                "expected_documents": tuple(name for name in names if name not in added),
                "grades": {name: grade for name, grade in grades.items() if name not in added},
            }
            case = case.model_copy(update=own)
        return cls(case, rows, match)

    def left_open(self, documents: Sequence[str]) -> list[str]:
        """Return those that the case itself does not grade, each once."""
        first: dict[str, str] = {}
        for document in documents:
            first.setdefault(_key(document), document)
        names = list(first.values())
        judged = judge(self.case.expected_documents, names, self.match, self.case.grades)
        return [names[place] for place in judged.unjudged(len(names))]

    def row(self, document: str) -> SheetRow | None:
        """Of several rows for a page, return the one that counts: a person's before a model's."""
        own = [row for row in self.rows if _key(row.document) == _key(document)]
        return max(own, key=lambda row: _weight(grade_of(row)), default=None)

    def grade_behind(self, document: str, same_as: str) -> int | None:
        """Return the grade of the page that a document may stand for, if that is expected."""
        others = [grade_of(row) for row in self.rows if _key(row.document) != _key(document)]
        return expected_grade(self.case, others, same_as, self.match) if same_as else None

    def graded(self, row: SheetRow, grade: int | None) -> list[SheetRow]:
        """Return the rows to save: this one, and those that are other names for its page."""
        needed = self.grade_behind(row.document, row.same_as)
        if None not in (grade, needed) and grade != needed:
            raise InputError(
                f"As the same page as {row.same_as}, it has that one's grade. "
                f"Give it {needed}, or first mark it as another page."
            )
        written = "" if grade is None else str(grade)
        same_as = row.same_as if needed or grade is None else ""
        changed = [replace(row, grade=written, same_as=same_as)]
        for other in self.rows:
            given = grade_of(other)
            if (
                given.grade is None
                or not other.same_as
                or _key(other.same_as) != _key(row.document)
            ):
                continue
            name = (same_as or other.same_as) if grade != 0 else ""
            if not given.model:
                changed.append(replace(other, grade=written, same_as=name))
            elif not grade or same_as:  # A model's grade only confirmed the page, and is not ours.
                changed.append(replace(other, grade="", same_as=name))
        return changed


def _weight(row: Grade) -> tuple[bool, bool]:
    return row.grade is not None, not row.model


def _key(document: str) -> str:
    return page_key(clean(document), "exact")
