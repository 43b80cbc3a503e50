"""Checks for CI: floors, and drops against a baseline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Self

from ...traffic.errors import InputError
from ...traffic.text import count, first_few
from ..metrics.table import JUDGE_METRICS, METRICS, ROUNDING, metric_named
from ..reports.gate import Check, GateResults
from ..reports.load import load_report
from ..reports.model import JudgeUsed, Report, model_labelled
from ..reports.pooled import pool_note
from .confounders import Labelled, live_sources, shared_despite_differences
from .indexes import ANOTHER_INDEX, on_other_indexes
from .losses import deltas, lost_cases, same_in_both, scored_in_both
from .pairs import (
    judge_difference,
    more_text,
    paired,
    score_of,
    scoring_difference,
    scoring_notes,
    text_sizes,
)
from .rescoring import scored_alike


@dataclass(frozen=True, slots=True)
class Limit:
    """A floor or an allowed drop. With no metric, it holds for each of the main ones."""

    metric: str | None
    value: float


@dataclass(frozen=True, slots=True)
class Gates:
    floors: Sequence[Limit] = ()
    baseline: Report | None = None
    drops: dict[str, float] = field(default_factory=dict)
    named: Sequence[str] = ()  # the metrics that a flag asks for by name
    baseline_path: Path | None = None

    @classmethod
    def from_flags(
        cls,
        fail_under: Sequence[Limit],
        baseline: Path | None,
        max_drop: Sequence[Limit],
        scorers: Collection[str] = (),
    ) -> Self:
        """Load and check the gates before the evaluation, so that a mistake costs no quota."""
        fail_under, max_drop = (
            [_resolved(limit, scorers) for limit in limits] for limits in (fail_under, max_drop)
        )
        named = [limit.metric for limit in (*fail_under, *max_drop) if limit.metric]
        if baseline is None:
            if max_drop:
                raise InputError("--max-drop needs --baseline REPORT.json.")
            return cls(fail_under, named=named)
        report = load_report(baseline)
        if report.partial:
            raise InputError(
                f"{baseline} is partial: it has {report.partial}, and would leave the others "
                "unguarded. Make the baseline without --case and --tag."
            )
        drops = _by_metric(max_drop or [Limit(None, 0.0)], report)
        for metric in drops:
            if metric not in METRICS and metric not in scorers:
                raise InputError(
                    f"{baseline} has scores of the scorer {metric}, which a report cannot run. "
                    f"Give it with --scorer MODULE:{metric}, or name the metrics to check with "
                    "--max-drop METRIC=X."
                )
            if all(result.of(metric) is None for result in report.results):
                raise InputError(
                    f"{baseline} has no {metric} scores. Choose another baseline or metric."
                )
        return cls(fail_under, report, drops, named, baseline)

    def check_judge(self, judge: JudgeUsed | None) -> None:
        """Refuse a baseline whose grades this evaluation cannot be held against."""
        theirs = self.baseline.configuration.judge if self.baseline else None
        for metric in self.drops:
            if METRICS[metric].by_judge and judge is None:
                raise InputError(
                    f"The baseline has {metric} scores, which need --judge. Add it, or name the "
                    "metrics to check with --max-drop METRIC=X."
                )
            if unlike := judge_difference(theirs, judge, metric):
                raise InputError(f"The baseline was graded otherwise. {unlike}")

    def check(self, report: Report) -> GateResults:
        floors = _by_metric(self.floors, report)
        checks = [_floor(report, metric, floor) for metric, floor in floors.items()]
        against, warnings = self._against(self.baseline, report) if self.baseline else ([], [])
        checks += against
        if checks and report.partial:
            message = f"A partial report passes no gate, and this has {report.partial}."
            checks.insert(0, Check("every case was run", False, message))
        if checks and (untested := self._untested(report)):
            checks.append(untested)
        if report.approximate or (self.baseline and self.baseline.approximate):
            checks = [
                replace(check, message=f"{check.message} This rests on approximate answers.")
                for check in checks
            ]
        return GateResults(
            passed=all(check.passed for check in checks) and not report.errored,
            baseline=str(self.baseline_path) if self.baseline_path else None,
            checks=checks,
            warnings=warnings,
            deltas=list(deltas(self.baseline, report)) if self.baseline else [],
            lost_cases=lost_cases(self.baseline, report, self.drops) if self.baseline else [],
        )

    def state_in(self, report: Report) -> GateResults:
        """Check the report, and keep the outcome in it if any gate was set."""
        found = self.check(report)
        report.gate = found if found.checks else None
        return found

    def _untested(self, report: Report) -> Check | None:
        """Fail where `record` served every gated case from the snapshot, and asked nothing."""
        replayed = report.sources.replayed_target if report.sources else None
        if replayed is None or replayed.mode == "replay":
            return None
        gated = {result.id for result in report.results if result.error is None}
        if self.baseline:
            # A new case is asked, but it has no part in the comparison.
            gated &= self.baseline.by_id().keys()
        if not gated or not gated.issubset(replayed.cases):
            return None
        message = (
            "The target was not tested: the snapshot answered every case that the gate looks at. "
            "Record into a new snapshot, or ask the target directly."
        )
        if replayed.mode is None:
            message += " If the proxy is meant to replay, set RAGSNAP_TOKEN so that it can say so."
        return Check("the target was tested", False, message)

    def _against(self, baseline: Report, report: Report) -> tuple[list[Check], list[str]]:
        pairs = scored_in_both(baseline, report)
        if not pairs:
            failure = Check("baseline", False, _why_no_pairs(baseline, report))
            return [failure], []

        checks = []
        # Dropping the hard cases must not be a way to pass.
        compared = {old.id for old, _ in pairs}
        gone = [old.id for old in baseline.results if old.error is None and old.id not in compared]
        if gone and not report.partial:  # That fails anyway, and must not become the baseline.
            which = f"{count(len(gone), 'case')} of the baseline ({first_few(gone)})"
            message = f"Gone, changed or errored: {which}. If meant, renew the baseline."
            checks.append(Check("baseline", False, message))
        sides = Labelled("the baseline", baseline), Labelled("this evaluation", report)
        confounders = [str(each) for side in sides for each in live_sources(side)]
        confounders += map(str, shared_despite_differences(*sides))
        if on_other_indexes(baseline, report):
            confounders.append(f"{ANOTHER_INDEX} Renew the baseline on the present index.")
        of_scores = []
        for metric, allowed in self.drops.items():
            (then, now), rescored = scored_alike([baseline, report], metric, like=report)
            checks.append(_drop(then, now, metric, allowed, in_doubt=bool(confounders)))
            of_scores += rescored + scoring_notes(then, now, metric)

        notes = [f"In doubt: {words}" for words in confounders]
        notes += dict.fromkeys(of_scores)
        unguarded = [each for each in report.summary.custom if each not in baseline.known_metrics]
        unguarded += [m for m in JUDGE_METRICS if m in report.metrics and m not in baseline.metrics]
        if unguarded:
            notes.append(f"Not in the baseline, so not compared: {first_few(unguarded)}.")
        if added := report.by_id().keys() - baseline.by_id().keys():
            notes.append(f"Not in the baseline, so not compared: {count(len(added), 'case')}.")
        return checks, notes


def _resolved(limit: Limit, scorers: Collection[str]) -> Limit:
    return replace(limit, metric=metric_named(limit.metric, scorers)) if limit.metric else limit


def _drop(
    baseline: Report, report: Report, metric: str, allowed: float, *, in_doubt: bool
) -> Check:
    name = f"{metric} against the baseline"
    if unlike := scoring_difference(baseline, report, metric):
        return Check(name, False, unlike)
    pairs = paired(baseline, report, metric)
    if not pairs:
        return Check(name, False, f"No case has {metric} both here and in the baseline.")
    then = fmean(score_of(old, metric) for old, _ in pairs)
    now = fmean(score_of(new, metric) for _, new in pairs)
    over = ""
    if len(pairs) < len(report.results) - len(report.errored):
        over = f" over {count(len(pairs), 'case')}"
    message = f"{metric} went from {then:.4f} to {now:.4f}{over}; it may drop by {allowed:g}."
    if labelled := model_labelled([*baseline.labelled_by(metric), *report.labelled_by(metric)]):
        message += f" It is {labelled}."
    sizes = text_sizes(pairs) if METRICS[metric].grows_with_text else None
    if sizes and (more := more_text(sizes[1], sizes[0])):
        message += f" It took {more}."
    if in_doubt:
        message += " The sources put this in doubt."
    if withheld := [
        old.id
        for old, new in scored_in_both(baseline, report)
        if old.of(metric) is not None and new.of(metric) is None
    ]:
        # Leaving the hard cases unscored must not be a way to pass.
        return Check(name, False, f"{message} It is now None for {first_few(withheld)}.")
    return Check(name, then - now <= allowed + ROUNDING, message)


def _floor(report: Report, metric: str, floor: float) -> Check:
    mean = report.summary.of(metric)
    passed = mean is not None and mean >= floor - ROUNDING
    shown = (
        "unknown"
        if mean is None
        else f"{mean:.4f}"
        if round(mean, 4) or not mean
        else f"{mean:.4g}"
    )
    message = f"{metric} is {shown}; the floor is {floor:g}."
    if labelled := report.label_of(metric):
        message += f" It is {labelled}."
    cases, scored = report.summary.cases_with(metric), len(report.results) - len(report.errored)
    if 0 < cases < scored:
        message += f" It is over {count(cases, 'case')}."
    if cause := _nothing_scored(report):
        message = f"{cause}, so {message}"
    if pooled := pool_note(report, metric):
        message += f" {pooled}"
    return Check(f"{metric} >= {floor:g}", passed, message)


def _nothing_scored(report: Report) -> str | None:
    if any(result.error is None for result in report.results):
        return None
    return f"No case was scored ({len(report.results):,} errored)"


def _why_no_pairs(baseline: Report, report: Report) -> str:
    if cause := _nothing_scored(report):
        return f"{cause}, so nothing can be compared with the baseline."
    if same := [new.id for _, new in same_in_both(baseline, report)]:
        which = first_few(same)
        return f"Every case that is the same in the baseline errored, here or there ({which})."
    return "No case is the same in the baseline. If meant, renew the baseline."


def _by_metric(limits: Sequence[Limit], report: Report) -> dict[str, float]:
    """Where two limits name one metric, the later one holds."""
    scored = [
        metric
        for metric in report.known_metrics
        if METRICS[metric].guarded
        and any(result.of(metric) is not None for result in report.results)
    ]
    values: dict[str, float] = {}
    for limit in limits:
        # With no score at all, a limit holds for recall, so that it cannot pass on nothing.
        metrics = [limit.metric] if limit.metric else scored or ["recall"]
        values |= dict.fromkeys(metrics, limit.value)
    return values
