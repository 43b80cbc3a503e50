"""The pages that nobody has judged, and what they could do to a difference between reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import fsum
from statistics import fmean

from ...traffic.text import count
from ..matching.documents import page_key
from ..metrics.ranking import judge
from ..metrics.table import RANKING_METRICS
from ..reports.base import Record
from ..reports.model import Configuration, Report, Result
from ..reports.numbers import in_points, points
from .bounds import GradedRanking, largest_lead
from .pairs import question


class Range(Record):
    """Where an effect lies, whichever of the unjudged pages are relevant."""

    low: float
    high: float

    @property
    def is_open(self) -> bool:
        return in_points(self.low) != in_points(self.high)

    @property
    def least_size(self) -> float:
        return max(self.low, -self.high, 0.0)

    @property
    def greatest_size(self) -> float:
        return max(-self.low, self.high)

    def __str__(self) -> str:
        return f"{points(self.low)} to {points(self.high)}"


class Unjudged(Range):
    pages: int  # a page counts once for each case that retrieved it

    def in_words(self, beside_corrected: bool = False) -> str:
        which = "uncorrected difference" if beside_corrected else "difference"
        return warning(self.pages, f"the {which} anywhere from {self}")


@dataclass(frozen=True, slots=True)
class _Case:
    pages: int
    is_scored: bool  # otherwise it has no relevant document, and is in no mean so far
    rankings: list[list[GradedRanking]]  # for each report, one for each repeat


class OpenPages:
    """The unjudged pages of some reports on the same cases."""

    def __init__(self, reports: Sequence[Report], metric: str) -> None:
        self._metric = metric
        self._settings = reports[0].configuration
        grades = [grade for result in reports[0].results for grade in result.grades.values()]
        self._top_grade = max([1, *grades])
        # Text and answers are scored without the names of pages.
        in_common = _in_common(reports) if metric in RANKING_METRICS else []
        self._cases = [_case(results, self._settings) for results in in_common]
        self.pages = sum(case.pages for case in self._cases)

    def range(self, first: int, second: int) -> Range:
        """Bound the mean difference between two of the reports, given by their places."""
        return Range(low=0.0 - self._lead(first, second), high=self._lead(second, first))

    def _lead(self, ahead: int, behind: int) -> float:
        counted, waiting = [], []
        for case in self._cases:
            if case.is_scored:
                counted.append(self._lead_in(case, ahead, behind))
            elif case.pages:
                waiting.append(self._lead_in(case, ahead, behind))
        # A case enters the mean with its first relevant page. Only those that raise it are added.
        for lead in sorted(waiting, reverse=True):
            if not counted or lead * len(counted) > fsum(counted):
                counted.append(lead)
        return round(fmean(counted), 12) if counted else 0.0

    def _lead_in(self, case: _Case, ahead: int, behind: int) -> float:
        ours, theirs = case.rankings[ahead], case.rankings[behind]
        # A mean over repeats is a mean over pairs of them, as long as each is used equally often.
        pairs = (
            zip(ours, theirs, strict=True) if len(ours) == len(theirs) else product(ours, theirs)
        )
        return fmean(
            largest_lead(a, b, self._metric, self._settings.k, self._top_grade) for a, b in pairs
        )


def _in_common(reports: Sequence[Report]) -> list[list[Result]]:
    by_id = [report.by_id() for report in reports]
    found = []
    for first in reports[0].results:
        results = [each[first.id] for each in by_id if first.id in each]
        is_same = len({question(result, "recall") for result in results}) == 1
        if is_same and len(results) == len(reports) and all(each.judges_pages for each in results):
            found.append(results)
    return found


def _case(results: Sequence[Result], settings: Configuration) -> _Case:
    pages: dict[str, None] = {}
    judged = []
    for result in results:
        repeats = []
        for documents in result.rankings:
            judgement = judge(result.expected_documents, documents, settings.match, result.grades)
            places = judgement.unjudged(len(documents))
            ranks = {page_key(documents[place], settings.match): place + 1 for place in places}
            pages |= dict.fromkeys(ranks)
            repeats.append((judgement, ranks))
        judged.append(repeats)
    rankings = [
        [
            GradedRanking(judgement, [ranks.get(page) for page in pages])
            for judgement, ranks in repeats
        ]
        for repeats in judged
    ]
    return _Case(len(pages), bool(results[0].expected_documents), rankings)


def unjudged(first: Report, second: Report, metric: str) -> Unjudged | None:
    """Return what unjudged pages leave open of a difference, or None if they cannot move it."""
    if not (first.format_version and second.format_version):
        return None  # RAGChecker scores by rules of its own.
    found = OpenPages([first, second], metric)
    if not found.pages or not (span := found.range(0, 1)).is_open:
        return None
    return Unjudged(pages=found.pages, low=span.low, high=span.high)


def warning(pages: int, ranges: str) -> str:
    """Complete a claim, given a clause that says where its figures could lie."""
    return (
        f"Once graded, {count(pages, 'unjudged page')} could put {ranges}; "
        f"`ragsnap pool` lists {'it' if pages == 1 else 'them'}."
    )
