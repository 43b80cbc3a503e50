"""What a model graded in a case, as the rows in which people grade the same, and how they agree."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple, Self

from ..matching.documents import EXACT, own_name
from ..metrics.table import METRICS, RANKING_METRICS
from ..reports.base import Record
from ..reports.model import Result
from .cells import spelt_out
from .sample import RELEVANCE, SampleRow


class Graded(NamedTuple):
    row: SampleRow
    by_judge: float


def check_behind(metric: str) -> str | None:
    """Name the kind of row that can correct a metric, if one can."""
    if METRICS[metric].by_judge:
        return metric
    return RELEVANCE if metric in RANKING_METRICS else None


def document_of(name: str) -> str:
    return own_name(name).removeprefix(EXACT)


def graded_in(result: Result, check: str) -> Iterator[Graded]:
    """Yield each page that a model graded, or the answer of each repeat."""
    if result.error is not None:
        return
    history = spelt_out(result.history)
    asked = result.id, check, result.prompt, history
    if check == RELEVANCE:
        grades = {document_of(name): grade for name, grade in result.grades.items()}
        for document in map(document_of, result.model_graded):
            yield Graded(SampleRow(*asked, document=document), grades.get(document, 1))
        return
    for each in result.repeats or [result]:
        if (grade := each.of(check)) is not None:
            if check == "grounded":
                row = SampleRow(
                    *asked, answer=each.answer or "", text=" […] ".join(each.judged_text)
                )
            else:
                expected = " | ".join(result.expected_answer)
                row = SampleRow(*asked, answer=each.answer or "", expected=expected)
            yield Graded(row, grade)


class JudgeAgreement(Record):
    """How often people and the judge agree. For a page, that is on whether it is relevant."""

    grades: int
    share: float
    kappa: float | None  # Cohen's; null if both gave the same grade throughout

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]]) -> Self:
        people, judge = (fmean(grade > 0 for grade in side) for side in zip(*pairs, strict=True))
        share = fmean((ours > 0) == (theirs > 0) for ours, theirs in pairs)
        by_chance = people * judge + (1 - people) * (1 - judge)
        kappa = round((share - by_chance) / (1 - by_chance), 12) + 0.0 if by_chance < 1 else None
        return cls(grades=len(pairs), share=share, kappa=kappa)

    def __str__(self) -> str:
        kappa = "no kappa, as all are alike" if self.kappa is None else f"kappa {self.kappa:.2f}"
        agreed = round(self.share * self.grades)
        return f"{agreed:,} of {self.grades:,} grades ({self.share:.0%}; {kappa})"
