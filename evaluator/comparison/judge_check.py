"""What people's grades of a random sample say about a judge, and about a difference by it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from ...traffic.text import count, printable
from ..judgements.sample import RELEVANCE, Sample, lot
from ..judgements.sample_rows import Graded, JudgeAgreement, check_behind, document_of, graded_in
from ..metrics.ranking import judge
from ..metrics.table import JUDGE_METRICS, ranking_scores
from ..reports.base import Record
from ..reports.model import Configuration, Report, Result, model_labelled
from .confounders import Labelled, has_metric
from .correction import Observed, corrected
from .notices import ComparisonNotice, notice
from .pairs import same_question
from .scale import Scale
from .statistics import Estimate

_SMALL_SAMPLE = 10
_DRAW_AGAIN = "Run `ragsnap sample` on these reports with this file as -o: it adds what is lacking."


class JudgeCheck(Record):
    """Whose grades a comparison rests on, and how people's have corrected it."""

    models: list[str]
    corrected: bool = False  # Otherwise the comparison's figures are the judge's alone.
    sample: str | None = None
    graded_cases: int = 0
    agreement: JudgeAgreement | None = None
    uncorrected: Estimate | None = None

    @property
    def label(self) -> str:
        return model_labelled(self.models)

    def in_words(self, scale: Scale) -> str:
        if not self.corrected or self.uncorrected is None:
            return (
                f"This is {self.label}, and the judge is unchecked: the interval does not allow "
                "for its mistakes. `ragsnap sample` draws cases for people to grade."
            )
        return (
            f"This is {self.label}, and corrected by people's grades of "
            f"{count(self.graded_cases, 'random case')}. They agree with the judge on "
            f"{self.agreement}, and the judge alone gives {scale.amount(self.uncorrected.delta)}."
        )


def models_behind(reports: Sequence[Report], metric: str) -> list[str]:
    return list(dict.fromkeys(name for report in reports for name in report.labelled_by(metric)))


def sampled_metric(sides: Sequence[Labelled], sample: Sample) -> str | None:
    """Choose the judge's metric of answers that a sample was drawn for, unless it has pages."""
    checks = {row.check for row in sample.rows}
    able = [name for name in JUDGE_METRICS if all(has_metric(side.report, name) for side in sides)]
    return None if RELEVANCE in checks else next((name for name in able if name in checks), None)


class _Figures(NamedTuple):
    """A case by one grader's grades. Without a relevant page, it is in no mean."""

    difference: float
    is_scored: float


@dataclass(slots=True)
class _Case:
    old: Result
    new: Result
    sides: tuple[list[Graded], list[Graded]]
    by_judge: _Figures
    is_settled: bool  # No grade of the judge's can move its difference.
    by_people: _Figures | None = None

    @property
    def rows(self) -> dict[str, Graded]:
        return {each.row.id: each for side in self.sides for each in side}


class Correction:
    """Two reports' cases, with people's grades for those that the draw put first."""

    def __init__(self, first: Report, second: Report, metric: str, sample: Sample) -> None:
        self._metric, self._check, self._sample = metric, check_behind(metric) or "", sample
        self._settings, self._grades = second.configuration, sample.grades()
        self._cases = sorted(self._paired(first, second), key=lambda c: lot(sample.seed, c.old.id))
        self._gap: int | None = None
        # Whoever skips a case may do so because it is hard, so what follows is not random.
        for place, case in enumerate(self._cases):
            if case.rows and self._is_graded(case):
                case.by_people = self._by_people(case)
            elif not case.is_settled:
                self._gap = place
                break
        self._graded = [case for case in self._cases if case.by_people]
        self.graded_cases = len(self._graded)

    def _paired(self, first: Report, second: Report) -> Iterator[_Case]:
        later, metric = second.by_id(), self._metric
        for old in first.results:
            new = later.get(old.id)
            if new is None or not same_question(old, new) or old.error or new.error:
                continue
            sides = list(graded_in(old, self._check)), list(graded_in(new, self._check))
            ours, theirs = (sorted(each.row.id for each in side) for side in sides)
            figures = _figures(old.of(metric), new.of(metric))
            if self._check == RELEVANCE and (ours or theirs or figures.is_scored):
                is_settled = not (ours or theirs) or old.rankings == new.rankings
                yield _Case(old, new, sides, figures, is_settled)
            elif figures.is_scored:
                yield _Case(
                    old,
                    new,
                    sides,
                    _Figures(0.0, 1.0) if ours == theirs else figures,
                    ours == theirs,
                )

    def _is_graded(self, case: _Case) -> bool:
        return case.rows.keys() <= self._grades.keys()

    def _by_people(self, case: _Case) -> _Figures:
        if self._check != RELEVANCE:
            old, new = (fmean(self._grades[each.row.id] for each in side) for side in case.sides)
            return _figures(old, new)
        grades = {each.row.document: self._grades[name] for name, each in case.rows.items()}
        both = case.old, case.new
        return _figures(*(_regraded(each, grades, self._metric, self._settings) for each in both))

    def agreement(self) -> JudgeAgreement:
        rows = [each for case in self._graded for each in case.rows.values()]
        return JudgeAgreement.of([(self._grades[each.row.id], each.by_judge) for each in rows])

    def estimate(self, tag: str | None = None) -> Estimate:
        """Correct the mean difference of all cases, or of those with a tag."""
        tagged_later = any(case.new.tags for case in self._cases if case.by_judge.is_scored)
        cases = [
            case
            for case in self._cases
            if tag is None or tag in (case.new if tagged_later else case.old).tags
        ]
        found = corrected(_observed(cases, "difference"))
        # People may find a relevant page where the judge found none, or the reverse. So the mean
        # above is over all cases, and is divided by the share of them that would be scored.
        share = max(_observed(cases, "is_scored").mean(), 1 / len(cases))
        delta, low, high = (
            min(max(each / share, -1.0), 1.0) for each in (found.delta, found.low, found.high)
        )
        return Estimate(delta=delta, low=low, high=high, p=found.p)

    def notices(self, *versions: str) -> Iterator[ComparisonNotice]:
        if gap := self._gap_in_words():
            yield notice("sample_gap", gap[0], *versions, advice=gap[1])
        seen = _observed(self._cases, "difference")
        if self._graded and seen.ungraded and len(seen.graded) < _SMALL_SAMPLE:
            differing = count(len(seen.graded) + len(seen.ungraded), "case")
            yield notice(
                "small_sample",
                f"People graded only {len(seen.graded)} of the {differing} in which the judge can "
                "move the difference, which says little of its mistakes in the others.",
                *versions,
                advice="To narrow the interval, add cases: `ragsnap sample` with a higher -n.",
            )

    def _gap_in_words(self) -> tuple[str, str] | None:
        """Say why the sample ends where it does, unless that is where its draw ends."""
        sample = self._sample
        rows = [row for row in sample.rows if row.check == self._check]
        if not {row.case for row in rows} & {case.old.id for case in self._cases}:
            return (
                f"{sample.path} has no `{self._check}` row for any of these cases.",
                f"Run `ragsnap sample --metric {self._metric}` on these reports with this file as "
                "-o: it adds what is lacking.",
            )
        rest = [] if self._gap is None else self._cases[self._gap :]
        if not {row.case for row in rows} & {case.old.id for case in rest}:
            return None
        case = rest[0]
        unused = sum(bool(each.rows) and self._is_graded(each) for each in rest)
        effect = f"So the sample ends after {count(self.graded_cases, 'case')}"
        if unused:
            effect += f"; with a gap it is not random, which leaves out {unused:,} more"
        lacking = case.rows.keys() - self._grades.keys()
        if there := [row for row in rows if row.id in lacking]:
            if twice := [row.place for row in there if row.grade is not None]:
                fact = f"{twice[0]}: this row is there again with another grade."
                return f"{fact} {effect}.", "Keep one of the two."
            return f"{there[0].place}: no grade. {effect}.", "Grade the rows from the top."
        what = "pages" if self._check == RELEVANCE else "answers"
        return (
            f"{sample.path} lacks a row of the case '{printable(case.old.id)}': it was drawn for "
            f"other reports or {what}, or the row was edited or removed. {effect}.",
            _DRAW_AGAIN,
        )


def _figures(old: float | None, new: float | None) -> _Figures:
    return _Figures(0.0, 0.0) if old is None or new is None else _Figures(round(new - old, 12), 1.0)


def _observed(cases: Sequence[_Case], figure: str) -> Observed:
    settled, graded, ungraded = [], [], []
    for case in cases:
        by_judge = getattr(case.by_judge, figure)
        if case.is_settled if figure == "difference" else not case.rows:
            settled.append(by_judge)
        elif case.by_people:
            graded.append((by_judge, getattr(case.by_people, figure)))
        else:
            ungraded.append(by_judge)
    return Observed(settled, graded, ungraded)


def _regraded(
    result: Result, by_people: Mapping[str, int], metric: str, settings: Configuration
) -> float | None:
    """Score a case with people's grades in the place of the model's."""
    stated = dict.fromkeys(result.expected_documents, 1) | result.grades
    grades = {name: by_people.get(document_of(name), grade) for name, grade in stated.items()}
    expected = [name for name, grade in grades.items() if grade]
    rankings = (judge(expected, each, settings.match, grades) for each in result.rankings)
    return (
        fmean(ranking_scores(each, settings.k)[metric] for each in rankings) if expected else None
    )
