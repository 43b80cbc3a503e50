"""Every case of one comparison, so that its page needs no other file."""

from collections.abc import Iterator, Sequence
from math import inf

from pydantic import Field

from ...traffic.text import shorten
from ..matching.documents import Match
from ..metrics.table import METRICS
from ..reports.base import Record
from ..reports.model import Result
from .confounders import Labelled
from .pairs import can_have, same_question

_LONGEST_TEXT = 200
_MOST_DOCUMENTS = 3


class CaseScore(Record):
    id: str
    prompt: str
    tags: list[str] = Field(default_factory=list)
    before: float | None  # null also if the first version was asked something else
    after: float | None
    best: float | None  # of any version
    error: str | None = None
    missing: list[str] = Field(default_factory=list)  # of what the metric looks for
    retrieved: list[str] = Field(default_factory=list)  # the first few
    answer: str | None = None  # its start, where the metric may have read it
    reason: str | None = None  # the judge's

    @property
    def change(self) -> float:
        if self.before is None or self.after is None:
            return 0
        return round(self.after - self.before, 12)


class CaseScores(Record):
    """One version's cases against the first's: the errored, the lost, and then the lowest."""

    version: str
    cases: list[CaseScore]


def case_scores(versions: Sequence[Labelled], shown: Labelled, metric: str) -> CaseScores:
    every = [version.report.by_id() for version in versions]
    match = shown.report.configuration.match
    cases = [
        _case(result, [results.get(result.id) for results in every], metric, match)
        for result in shown.report.results
        if can_have(result, metric)
    ]
    return CaseScores(version=shown.label, cases=sorted(cases, key=_worst_first))


def _worst_first(case: CaseScore) -> tuple[bool, float, float]:
    return case.error is None, min(case.change, 0), inf if case.after is None else case.after


def _case(result: Result, twins: Sequence[Result | None], metric: str, match: Match) -> CaseScore:
    scores = [each.of(metric) if each and same_question(each, result) else None for each in twins]
    reads = METRICS[metric].reads
    return CaseScore(
        id=result.id,
        prompt=_start(result.prompt) or "",
        tags=result.tags,
        before=scores[0],
        after=result.of(metric),
        best=max((score for score in scores if score is not None), default=None),
        error=result.error,
        missing=[] if result.error else list(_missing(result, metric, match)),
        retrieved=[] if reads == "answer" else result.retrieved_documents[:_MOST_DOCUMENTS],
        answer=_start(result.answer) if reads in ("answer", None) else None,
        reason=_start(result.reasons.get(metric)),
    )


def _missing(result: Result, metric: str, match: Match) -> Iterator[str]:
    match METRICS[metric].needs:
        case "expected_documents":
            ranks = result.ranks or result.judgement(match).ranks  # An older report has none.
            yield from (name for name, rank in ranks.items() if rank is None)
        case "expected_text":
            yield from (f"“{_start(wordings[0])}”" for wordings in result.missing_text)
        case "expected_answer" if result.of(metric) != 1:
            yield from (f"“{_start(wording)}”" for wording in result.expected_answer[:1])


def _start(text: str | None) -> str | None:
    return text and shorten(" ".join(text.split()), _LONGEST_TEXT)
