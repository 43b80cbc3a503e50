"""Prints what `ragsnap eval` found."""

from collections.abc import Iterable, Iterator
from textwrap import wrap
from typing import TYPE_CHECKING

import click

from ..traffic.text import count, printable
from . import output

if TYPE_CHECKING:
    from ..evaluator.present.layout import Layout
    from ..evaluator.reports.model import Report
    from ..evaluator.reports.scores import Means, Scores
    from ..evaluator.workflows.evaluate import Evaluated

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


def _means_text(means: "Means", metrics: Iterable[str], spread: "Scores | None" = None) -> str:
    from ..evaluator.metrics.table import METRICS
    from ..evaluator.reports.numbers import score

    texts = []
    for metric in metrics:
        if means.of(metric) is None:
            continue
        text = f"{METRICS[metric].title} {score(means.of(metric))}"
        if spread:
            text += f" ± {score(spread.of(metric))}"
        texts.append(text)
    return "  ".join(texts)


def _score_lines(layout: "Layout") -> Iterator[str]:
    """Yield a line for the metrics of the ranking, and one for each other metric."""
    from ..evaluator.metrics.table import RANKING_METRICS

    report, summary = layout.report, layout.report.summary
    if ranking := _means_text(summary, RANKING_METRICS, summary.spread):
        yield f"{ranking}  {layout.over('recall')}".strip()
    remarks = {"text_recall": layout.text_size, "judged": f"of the top {report.configuration.k}"}
    for metric in report.metrics:
        if metric not in RANKING_METRICS:
            mean = _means_text(summary, [metric], summary.spread)
            yield " ".join(filter(None, [mean, remarks.get(metric), layout.over(metric)]))


def _tag_lines(layout: "Layout") -> Iterator[str]:
    from ..evaluator.metrics.table import METRICS
    from ..evaluator.reports.numbers import whole

    by_tag, columns = layout.report.summary.by_tag, layout.tag_columns
    if not by_tag:
        return
    rows = [["tag", "cases", *(METRICS[metric].title for metric in columns), "characters"]]
    for tag, figures in by_tag.items():
        means = [layout.mean_of(figures, metric) for metric in columns]
        rows.append([tag, layout.size_of(figures), *means, whole(figures.avg_retrieved_characters)])
    if "text_recall" not in columns:
        rows = [row[:-1] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
    if layout.brackets:
        yield layout.brackets


def _under(name: str, lines: Iterable[str]) -> list[tuple[str, str]]:
    return [(name if number == 0 else "", line) for number, line in enumerate(lines)]


def _cases_text(report: "Report") -> str:
    total = len(report.results)
    unlabelled = sum(each.error is None and not each.is_labelled for each in report.results)
    text = f"{total - len(report.errored) - unlabelled:,} of {total:,} scored"
    return f"{text}, {unlabelled:,} without a label" if unlabelled else text


def print_outcome(outcome: "Evaluated", *, to_stderr: bool) -> None:
    from ..evaluator.metrics.table import RANKING_METRICS
    from ..evaluator.present.layout import Layout
    from ..evaluator.present.render import latency
    from ..evaluator.reports.caveats import WHY_CHUNKS_DIFFER, ceiling_in_words
    from ..evaluator.reports.measures import in_words, remarks

    report, gates, summary = outcome.report, outcome.gates, outcome.report.summary
    for caution in report.cautions:
        click.secho(printable(f"Caution: {caution}"), bold=True, err=to_stderr)
    _print_errored(report)
    for warning in report.warnings:
        output.warn(warning)
    layout = Layout(report)
    facts = [("version", report.label), ("cases", _cases_text(report))]
    facts += _under("scores", _score_lines(layout))
    if summary.over_chunks:
        over_chunks = _means_text(summary.over_chunks, RANKING_METRICS)
        facts += _under("chunks", [over_chunks, *wrap(WHY_CHUNKS_DIFFER, _WIDTH)])
    facts += _under("by tag", _tag_lines(layout))
    facts += _under("ceiling", wrap(ceiling_in_words(report) or "", _WIDTH))
    if median := latency(summary):
        facts.append(("latency", f"median {median}"))
    if usage := summary.usage:
        facts += _under("a case", [in_words(usage), *wrap(" ".join(remarks(usage)), _WIDTH)])
    if report.sources:
        facts += _under("sources", report.sources.summary)
    facts += [("passed" if check.passed else "FAILED", check.message) for check in gates.checks]
    facts += [("baseline", note) for note in gates.notes]
    facts.append(("reports", f"{outcome.path.with_suffix('.html')} (and .json, .md)"))
    output.print_facts(facts, err=to_stderr)
