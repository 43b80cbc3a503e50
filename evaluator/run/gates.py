"""Checks for CI: floors, and drops against a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Self

from ...traffic.errors import InputError
from ...traffic.text import count
from ..compare.pairs import moved_documents, same_question, scoring_difference
from ..metrics import ROUNDING, Metric, metric_named
from ..reports.model import Report, load_report


def fraction(text: str, flag: str) -> float:
    try:
        value = float(text.replace(",", ".").removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        value = -1
    if not 0 <= value <= 1:
        raise InputError(f"{flag}: '{text}' is not a share between 0 and 1, such as 0.8 or 80%.")
    return value


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    passed: bool
    message: str


@dataclass(frozen=True, slots=True)
class GateResults:
    checks: list[Check]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


@dataclass(frozen=True, slots=True)
class Gates:
    floors: dict[Metric, float] = field(default_factory=dict)
    baseline: Report | None = None
    drops: dict[Metric, float] = field(default_factory=dict)

    @classmethod
    def from_flags(
        cls, fail_under: Sequence[str], baseline: Path | None, max_drop: Sequence[str]
    ) -> Self:
        """Before the evaluation, so that a mistake here costs no quota."""
        if max_drop and baseline is None:
            raise InputError("--max-drop needs --baseline REPORT.json.")
        if any("=" not in floor for floor in fail_under):
            raise InputError("--fail-under takes METRIC=VALUE, as in recall=0.8.")
        gates = cls(
            _limits(fail_under, "--fail-under"),
            load_report(baseline) if baseline else None,
            _limits(max_drop or ["0"], "--max-drop") if baseline else {},
        )
        for metric in gates.drops:
            if gates.baseline and all(
                result.of(metric) is None for result in gates.baseline.results
            ):
                raise InputError(
                    f"{baseline} has no {metric} scores. Choose another baseline or metric."
                )
        return gates

    def check(self, report: Report) -> GateResults:
        checks = []
        for metric, floor in self.floors.items():
            mean = report.summary.of(metric)
            passed = mean is not None and mean >= floor - ROUNDING
            shown = "unknown" if mean is None else f"{mean:.4f}"
            checks.append(
                Check(
                    f"{metric} >= {floor:g}",
                    passed,
                    f"{metric} is {shown}; the floor is {floor:g}.",
                )
            )
        against = self._against(self.baseline, report) if self.baseline else GateResults([], [])
        checks += against.checks
        if report.approximate or (self.baseline and self.baseline.approximate):
            checks = [
                replace(check, message=f"{check.message} This rests on approximate answers.")
                for check in checks
            ]
        return GateResults(checks, against.notes)

    def _against(self, baseline: Report, report: Report) -> GateResults:
        before = baseline.by_id()
        pairs = [
            (old, new)
            for new in report.results
            if (old := before.get(new.id))
            and same_question(old, new)
            and old.error is None
            and new.error is None
        ]
        if not pairs:
            return GateResults(
                [Check("baseline", False, "No scored case is the same in the baseline.")], []
            )
        checks, notes = [], []
        compared = {old.id for old, _ in pairs}
        # Dropping the hard cases must not be a way to pass.
        if gone := [
            old.id for old in baseline.results if old.error is None and old.id not in compared
        ]:
            which = f"{count(len(gone), 'case')} of the baseline ({', '.join(gone[:5])}{', …' * (len(gone) > 5)})"
            checks.append(
                Check(
                    "baseline",
                    False,
                    f"Gone, changed or errored: {which}. If meant, renew the baseline.",
                )
            )
        if added := len(report.by_id().keys() - before.keys()):
            notes.append(f"Not in the baseline, so not compared: {count(added, 'case')}.")
        for metric, allowed in self.drops.items():
            if unlike := scoring_difference(baseline, report, metric):
                checks.append(Check(f"{metric} against the baseline", False, unlike))
                continue
            then, now = (fmean(pair[side].of(metric) or 0 for pair in pairs) for side in (0, 1))
            message = f"{metric} went from {then:.4f} to {now:.4f}; it may drop by {allowed:g}."
            checks.append(
                Check(f"{metric} against the baseline", then - now <= allowed + ROUNDING, message)
            )
        for old, new in pairs:
            if lost := moved_documents(old, new, report.configuration.match).lost:
                notes.append(f"{new.id} lost {', '.join(lost)}")
        return GateResults(checks, notes)


def _limits(given: Sequence[str], flag: str) -> dict[Metric, float]:
    """A bare number holds for recall, precision and F1."""
    limits = {}
    for text in given:
        name, _, value = text.rpartition("=")
        for metric in [name] if name else ["recall", "precision", "f1"]:
            limits[metric_named(metric)] = fraction(value, flag)
    return limits
