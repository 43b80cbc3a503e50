"""The rows of the sample's sheet, as people go through them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aiohttp import web

from ....store.lock import editing
from ...judgements.sample import Sample, SampleRow
from ..grades import check_seen


@dataclass(frozen=True, slots=True)
class Items:
    rows: Sequence[SampleRow]

    @property
    def graded(self) -> int:
        return sum(row.grade is not None for row in self.rows)

    @property
    def cases(self) -> set[str]:
        return {row.case for row in self.rows}

    @property
    def finished_cases(self) -> set[str]:
        return self.cases - {row.case for row in self.rows if row.grade is None}

    def place_of(self, row_id: str) -> int:
        for place, row in enumerate(self.rows):
            if row.id == row_id:
                return place
        raise web.HTTPNotFound(text="The sheet has no such item now. Go on under Sample.")

    def next_blank(self, start: int = 0) -> SampleRow | None:
        """Look from `start` to the end, and then at what was skipped."""
        onward = [*self.rows[start:], *self.rows[:start]]
        return next((row for row in onward if row.grade is None), None)


def items_of(sample: Sample | None) -> Items:
    """A row that was copied is one item, which is still to grade if its copies disagree."""
    if sample is None:
        return Items([])
    grades, rows = sample.grades(), {row.id: row for row in sample.rows}
    return Items(
        [
            row if row.grade == grades.get(name) else replace(row, grade=grades.get(name))
            for name, row in rows.items()
        ]
    )


def save_grade(path: Path, row_id: str, grade: int | None, *, seen: int | None) -> Items:
    """Set a grade, or clear it. It replaces only the grade that its giver has `seen`."""
    with editing(path):
        sample = Sample.read(path)
        items = items_of(sample)
        check_seen(items.rows[items.place_of(row_id)].grade, seen, grade)
        sample.grade(row_id, grade)
        sample.save()
    return items_of(sample)
