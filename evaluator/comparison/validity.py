"""Whether two reports allow a verdict, and what a reader must know beside it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...traffic.text import count, first_few
from ..metrics.table import METRICS
from ..reports.model import Report
from .confounders import (
    RECORD_TOGETHER,
    Labelled,
    confounders,
    on_different_snapshots,
    shared_despite_differences,
    unfrozen,
)
from .notices import ComparisonNotice, notice
from .pairs import can_have, judgements_difference, same_question, scoring_difference

# The value of --accept that makes a mere warning of each of these reasons.
_WAIVERS = {
    "unobserved": "live",
    "live_source": "live",
    "live_hosts": "live",
    "approximate": "approximate",
}


@dataclass(frozen=True, slots=True)
class Validity:
    invalid: list[ComparisonNotice]
    confounded: list[ComparisonNotice]
    warnings: list[ComparisonNotice]

    @property
    def reasons(self) -> list[ComparisonNotice]:
        return self.invalid or self.confounded

    @property
    def approximate(self) -> bool:
        return any(each.code == "approximate" for each in self.confounded + self.warnings)


def validity(
    first: Labelled,
    second: Labelled,
    metric: str,
    max_skew: float,
    accept: Collection[str],
    mend: str = RECORD_TOGETHER,
) -> Validity:
    a, b, both = first.report, second.report, (first.label, second.label)
    faulty = _faulty(a, b)
    bearing = _bearing_on(metric, faulty, a, b)
    notices = [
        *(_unless_waived(each, accept) for side in (first, second) for each in unfrozen(side)),
        *_both_partial(first, second),
        *_beside_the_metric(first, second, metric, faulty - bearing),
        *_scored_once(first, second, metric),
        *_of_the_answers(first, second, metric),
        *shared_despite_differences(first, second),
        *confounders(first, second, max_skew, mend),
    ]
    found = Validity(
        invalid=[each.as_reason() for each in _invalid(first, second, metric, bearing)],
        confounded=[each for each in notices if each.level == "caution"],
        warnings=[each for each in notices if each.level != "caution"],
    )
    if on_different_snapshots(a, b) and not found.confounded:
        text = "The versions were scored on different snapshots."
        advice = (
            "Where their requests differ, a change in the sources between the two recordings "
            "cannot be seen; `experiment --record` rules it out."
        )
        found.warnings.append(notice("different_snapshots", text, *both, advice=advice))
    both_lightrag = a.tests_lightrag and b.tests_lightrag
    if both_lightrag and _retrieved(a) == _retrieved(b) and not found.invalid:
        text = "The versions got the very same answers from LightRAG."
        advice = (
            "Either what differs between them has no effect, or one was replayed from the other's "
            "recording: each state needs a snapshot of its own."
        )
        found.warnings.append(notice("same_answers", text, *both, advice=advice))
    return found


def _unless_waived(found: ComparisonNotice, accept: Collection[str]) -> ComparisonNotice:
    waiver = _WAIVERS.get(found.code)
    if waiver is None or waiver in accept:
        return found
    return found.as_reason(f"(--accept {waiver} compares them anyway.)")


def _invalid(
    first: Labelled, second: Labelled, metric: str, ids: set[str]
) -> Iterator[ComparisonNotice]:
    if unlike_parts := list(_unlike_parts(first, second)):
        yield from unlike_parts
        ids = ids & first.report.by_id().keys() & second.report.by_id().keys()
    yield from _faults(first, second, ids)
    if unlike := scoring_difference(first.report, second.report, metric):
        yield notice("scoring_differs", unlike, first.label, second.label)


def _same_part(first: Labelled, second: Labelled) -> bool:
    a, b = first.report, second.report
    return bool(a.partial and b.partial) and a.by_id().keys() == b.by_id().keys()


def _unlike_parts(first: Labelled, second: Labelled) -> Iterator[ComparisonNotice]:
    """A partial report is compared only with one of the same part, whatever the metric."""
    for side in () if _same_part(first, second) else (first, second):
        if side.report.partial:
            text = f"{side.label} is partial: it has {side.report.partial}."
            advice = "Run all the cases, or give both versions the same --case and --tag."
            yield notice("partial", text, advice=advice, version=side.label)


def _both_partial(first: Labelled, second: Labelled) -> Iterator[ComparisonNotice]:
    if _same_part(first, second):
        text = f"The reports are partial: they have {first.report.partial}."
        yield notice("partial", text, advice="Run all the cases before you decide.")


def comparable(one: Labelled, other: Labelled, metric: str) -> bool:
    """Tell whether the mean of `one` is whole, and over the cases of `other`, scored alike."""
    ours, theirs = (
        {each.id: each for each in side.report.results if can_have(each, metric)}
        for side in (one, other)
    )
    if ours.keys() != theirs.keys() or scoring_difference(one.report, other.report, metric):
        return False
    return all(
        result.of(metric) is not None and same_question(result, theirs[name])
        for name, result in ours.items()
    )


def _beside_the_metric(
    first: Labelled, second: Labelled, metric: str, ids: set[str]
) -> Iterator[ComparisonNotice]:
    """Name the faults of cases that cannot have the metric, which leave the verdict standing."""
    if any(_unlike_parts(first, second)):
        return
    among = f"Among the cases that cannot have {metric}, and so are not compared:"
    for fault in _faults(first, second, ids):
        yield fault.model_copy(
            update={"text": f"{among} {fault.text}", "sentence": f"{among} {fault}"}
        )


def _scored_once(first: Labelled, second: Labelled, metric: str) -> Iterator[ComparisonNotice]:
    """Name the cases that a user's scorer, or the judge, scored in only one of the reports."""
    if METRICS[metric].score:
        return
    theirs = second.report.by_id()
    pairs = [(each, theirs[each.id]) for each in first.report.results if each.id in theirs]
    if ids := [
        old.id
        for old, new in pairs
        if old.error is new.error is None and (old.of(metric) is None) != (new.of(metric) is None)
    ]:
        text = f"Left out, since only one version has {metric} for them: {first_few(ids)}."
        yield notice("scored_once", text, first.label, second.label, cases=len(ids))


def _of_the_answers(first: Labelled, second: Labelled, metric: str) -> Iterator[ComparisonNotice]:
    """Repeat what each report says of the grades that the verdict rests on."""
    code = {"answer_correct": "answer_wording", "grounded": "judged_on_parts"}.get(metric)
    for side in (first, second):
        for each in side.report.notices:
            if each.code == code:
                yield notice(each.code, each.text, side.label, advice=each.advice)


def _faulty(one: Report, other: Report) -> set[str]:
    """Find the cases for `_faults` first: a sweep checks many pairs, and most have none."""
    a, b = one.by_id(), other.by_id()
    edited = {name for name in a if name in b and not same_question(a[name], b[name])}
    return edited | (a.keys() ^ b.keys()) | {each.id for each in one.errored + other.errored}


def _bearing_on(metric: str, ids: set[str], *reports: Report) -> set[str]:
    results = (each for report in reports for each in report.results if each.id in ids)
    return {each.id for each in results if can_have(each, metric)} if ids else set()


def _faults(first: Labelled, second: Labelled, ids: set[str]) -> Iterator[ComparisonNotice]:
    """Say which of these cases errored, or are not the same in both reports."""
    if not ids:
        return
    for side in (first, second):
        if errored := [result for result in side.report.errored if result.id in ids]:
            cases = count(len(errored), "errored case")
            # Its text keeps the label, since errors are seldom alike.
            text = f"{side.label} has {cases}, such as {errored[0].id}: {errored[0].error}"
            yield notice("errored", text, version=side.label, cases=len(errored))
    a, b, both = first.report.by_id(), second.report.by_id(), (first.label, second.label)
    if unpaired := sorted((a.keys() ^ b.keys()) & ids):
        text = f"The cases differ: only one report has {first_few(unpaired)}."
        yield notice("unpaired_cases", text, *both, cases=len(unpaired))
    shared = [name for name in a if name in b and name in ids]
    if changed := [name for name in shared if not same_question(a[name], b[name])]:
        text = f"The cases differ: {first_few(changed)} asked or expected something else."
        cause = judgements_difference(first.report, second.report)
        advice = f"{cause} Score both with the same --judgements." if cause else ""
        yield notice("edited_cases", text, *both, advice=advice, cases=len(changed))


def _retrieved(report: Report) -> object:
    return {
        r.id: (
            r.retrieved_documents,
            r.entity_count,
            r.relationship_count,
            r.chunk_count,
            r.retrieved_characters,
            r.answer,
        )
        for r in report.results
    }
