"""Prints what `ragsnap eval` found."""

from textwrap import wrap
from typing import TYPE_CHECKING

import click

from ..traffic.text import count, printable
from . import output

if TYPE_CHECKING:
    from ..evaluator.reports.model import Means, Report, Scores
    from ..evaluator.run.evaluate import Outcome

_WIDTH = 88  # of a remark beside its name


def _print_errored(report: "Report") -> None:
    errored = report.errored
    if not errored:
        return
    whose = f"{report.label}: " if report.label else ""
    cases = count(len(report.results), "case")
    output.note(printable(f"{whose}{len(errored)} of {cases} errored, with no score:"))
    by_cause: dict[str | None, list[str]] = {}
    for result in errored:
        by_cause.setdefault(result.error, []).append(result.id)
    for cause, (first, *rest) in list(by_cause.items())[:5]:
        which = f"{first} and {len(rest)} more" if rest else first
        output.note(printable(f"  {which}: {cause}"))


def _means_text(summary: "Means", spread: "Scores | None" = None) -> str:
    from ..evaluator.metrics import METRICS, TITLES
    from ..evaluator.reports.render import score

    means = []
    for metric in METRICS:
        if summary.of(metric) is None:
            continue
        text = f"{TITLES[metric]} {score(summary.of(metric))}"
        if spread:
            text += f" ± {score(spread.of(metric))}"
        means.append(text)
    return "  ".join(means)


def print_outcome(outcome: "Outcome", *, to_stderr: bool) -> None:
    from ..evaluator.reports.reading import WHY_CHUNKS_DIFFER, ceiling_in_words
    from ..evaluator.reports.render import latency

    report, gates, summary = outcome.report, outcome.gates, outcome.report.summary
    for caution in report.cautions:
        click.secho(printable(f"Caution: {caution}"), bold=True, err=to_stderr)
    _print_errored(report)
    for warning in report.warnings:
        output.warn(warning)
    total = len(report.results)
    facts = [
        ("version", report.label),
        ("cases", f"{total - len(report.errored):,} of {total:,} scored"),
        ("scores", _means_text(summary, summary.spread)),
    ]
    if summary.over_chunks:
        facts.append(("chunks", _means_text(summary.over_chunks)))
        facts += [("", line) for line in wrap(WHY_CHUNKS_DIFFER, _WIDTH)]
    for number, line in enumerate(wrap(ceiling_in_words(report) or "", _WIDTH)):
        facts.append(("ceiling" if number == 0 else "", line))
    if median := latency(summary):
        facts.append(("latency", f"median {median}"))
    if report.sources:
        for number, line in enumerate(report.sources.summary):
            facts.append(("sources" if number == 0 else "", line))
    facts += [("passed" if check.passed else "FAILED", check.message) for check in gates.checks]
    facts += [("baseline", note) for note in gates.notes]
    facts.append(("reports", f"{outcome.path.with_suffix('.html')} (and .json, .md)"))
    output.print_facts(facts, err=to_stderr)
