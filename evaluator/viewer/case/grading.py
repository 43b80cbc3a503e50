"""The documents that a case says nothing about, and their grades in the judgements file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ....traffic.errors import InputError
from ...cases.load import clean
from ...comparison.pairs import can_have
from ...judgements.cells import one_line
from ...judgements.grades import Grade, read_grades
from ...matching.documents import page_key
from ...metrics.ranking import judge
from ...reports.model import Excerpt, Result
from ..workspace import Workspace, state_of
from .excerpts import expected_in, start_of
from .frozen import Library
from .sides import CaseSide


@dataclass(frozen=True, slots=True)
class Gradable:
    document: str
    link: str
    excerpt: Excerpt
    grade: int | None


def unjudged(sides: Sequence[CaseSide]) -> list[str]:
    """Return the documents in any side's top k that the case, as last asked, does not judge."""
    asked = sides[-1].result
    if asked.expect_nothing or not can_have(asked, "judged"):
        return []
    documents: dict[str, str] = {}
    for side in sides:
        if side.result.prompt == asked.prompt:
            for document in side.result.retrieved_documents[: side.report.configuration.k]:
                documents.setdefault(_key(document), document)
    names = list(documents.values())
    judged = judge(
        asked.expected_documents, names, sides[-1].report.configuration.match, asked.grades
    )
    return [names[place] for place in judged.unjudged(len(names))]


def gradables(
    workspace: Workspace, sides: Sequence[CaseSide], libraries: Sequence[Library]
) -> list[Gradable]:
    documents, asked = unjudged(sides), sides[-1].result
    grades = grades_of(workspace, asked) if documents else {}
    starts = {each.document: each.start for side in sides for each in side.result.passages}
    listed = []
    for document in documents:
        held = filter(None, (each.find(document) for each in reversed(libraries)))
        if found := max(held, key=lambda each: bool(each.text), default=None):
            link, excerpt = found.link, expected_in(found.text, asked.expected_text)
        else:
            link, excerpt = "", start_of(starts.get(document, ""))
        listed.append(Gradable(document, link, excerpt, grades.get(_key(document))))
    return listed


def grades_of(workspace: Workspace, asked: Result) -> dict[str, int | None]:
    """Return a case's grades by page. Grades for another question under its id are an error."""
    rows = _by_case(workspace).get(clean(asked.id), [])
    for row in rows:
        if row.prompt and one_line(clean(row.prompt)) != one_line(clean(asked.prompt)):
            raise InputError(
                f"{row.place} is about another question with this case's id. Remove that row, "
                "or give `ragsnap view` another file with --judgements."
            )
    return {_key(row.document): row.grade for row in rows}


def _by_case(workspace: Workspace) -> dict[str, list[Grade]]:
    file = workspace.judgements
    if not file.exists() or not file.stat().st_size:
        return {}

    def read() -> dict[str, list[Grade]]:
        rows = defaultdict(list)
        for row in read_grades(file):
            rows[row.case].append(row)
        return rows

    return workspace.cached(("grades", state_of(file)), read, file.stat().st_size)


def _key(document: str) -> str:
    return page_key(clean(document), "exact")
