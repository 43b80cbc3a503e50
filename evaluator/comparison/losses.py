"""What changed against a baseline: each metric's mean, and the cases that lost something."""

from collections.abc import Collection, Iterator
from statistics import fmean

from ...traffic.text import shorten
from ..matching.documents import Match
from ..metrics.table import JUDGE_METRICS, METRICS, ROUNDING
from ..reports.gate import Delta, LostCase
from ..reports.model import Report, Result
from ..reports.numbers import score
from .moves import answer_shift, moved_documents, passage_shifts
from .pairs import difference, paired, same_question, score_of, scoring_difference
from .rescoring import scored_alike
from .scale import Scale


def deltas(baseline: Report, report: Report) -> Iterator[Delta]:
    """Yield each metric that means the same in both, gated or not."""
    for metric in report.metrics:
        then, now = scored_alike([baseline, report], metric, like=report).reports
        if not scoring_difference(then, now, metric) and (pairs := paired(then, now, metric)):
            yield Delta(
                metric=metric,
                before=fmean(score_of(old, metric) for old, _ in pairs),
                after=fmean(score_of(new, metric) for _, new in pairs),
                cases=len(pairs),
                score_range=Scale.of([then, now], metric).width,
                labelled_by=sorted({*then.labelled_by(metric), *now.labelled_by(metric)}),
            )


def lost_cases(baseline: Report, report: Report, gated: Collection[str]) -> list[LostCase]:
    """List the cases that lost something, by how far their gated scores fell."""
    falls = _falls(baseline, report, gated)
    alike = scored_alike([baseline, report], "recall", like=report).reports
    same_rules = baseline.configuration.text_rules == report.configuration.text_rules
    cases = []
    for old, new in scored_in_both(*alike):
        lost = list(_lost(old, new, report.configuration.match, of_text=same_rules))
        if baseline.configuration.judge == report.configuration.judge:
            lost += _lost_grades(old, new)
        # A rank or a scorer's figure can fall with nothing to name.
        lost = lost or [
            f"{score(by)} in {METRICS[m].in_sentence}" for m, by in falls[new.id].items()
        ]
        if lost:
            cases.append(LostCase(id=new.id, lost=lost))
    return sorted(cases, key=lambda case: -sum(falls[case.id].values()))


def _falls(baseline: Report, report: Report, gated: Collection[str]) -> dict[str, dict[str, float]]:
    falls: dict[str, dict[str, float]] = {result.id: {} for result in report.results}
    for metric in gated:
        then, now = scored_alike([baseline, report], metric, like=report).reports
        if not scoring_difference(then, now, metric):
            for old, new in paired(then, now, metric):
                if (fall := -difference(old, new, metric)) > ROUNDING:
                    falls[new.id][metric] = fall
    return falls


def _lost(old: Result, new: Result, match: Match, *, of_text: bool) -> Iterator[str]:
    """Name what a case had in the baseline, and has no more."""
    yield from moved_documents(old, new, match).lost
    for passage in passage_shifts(old, new):
        if of_text and passage.gain < 0:
            yield f"the passage '{shorten(passage.name, 60)}'{passage.how_often}"
    if of_text and (answer := answer_shift(old, new)).gain < 0:
        yield f"its answer{answer.how_often}"
    if (new.of("abstained") or 0) < (old.of("abstained") or 0):
        yield "its empty result"


def _lost_grades(old: Result, new: Result) -> Iterator[str]:
    for metric in JUDGE_METRICS:
        then, now = old.of(metric), new.of(metric)
        if then is not None and now is not None and now < then:
            yield f"its grade in {metric}"


def scored_in_both(baseline: Report, report: Report) -> list[tuple[Result, Result]]:
    pairs = same_in_both(baseline, report)
    return [(old, new) for old, new in pairs if old.error is None and new.error is None]


def same_in_both(baseline: Report, report: Report) -> list[tuple[Result, Result]]:
    before = baseline.by_id()
    pairs = []
    for new in report.results:
        old = before.get(new.id)
        if old and same_question(old, new):
            pairs.append((old, new))
    return pairs
