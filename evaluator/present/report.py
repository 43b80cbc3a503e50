"""The page of an evaluation's report. The viewer takes its parts, and lists the cases itself."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap

from ...traffic.text import count, first_few
from ..metrics.table import METRICS, RANKING_METRICS
from ..reports import caveats, measures
from ..reports.model import Report, Result
from ..reports.notices import merged
from ..reports.numbers import score, whole
from ..reports.scores import Means
from ..reports.usage import Usage
from ..targets.spec import TargetSpec
from . import blocks as b
from . import gate
from . import report_tables as tables
from .layout import Layout
from .render import pairs

_WIDTH = 88  # of a remark beside its name on the console
_MOST_CAUSES = 5


def page(report: Report, more_facts: Sequence[tuple[str, str]] = ()) -> b.Page:
    """`more_facts` end the console's text: what a command knows beside the report."""
    layout = Layout(report)
    when = f"{count(len(report.results), 'case')} · {report.timestamp.replace('T', ' ')}"
    every_error = [f"{result.id}: {result.error}" for result in report.errored]
    blocks = [
        *cautions(report),
        b.Paragraph(when, "quiet", on=b.PAGES),
        gate.verdict(report),
        errors(report),
        *gate.changes(report),
        *overview(layout),
        b.Facts([*_console_facts(layout), *more_facts], on=b.CONSOLE),
        b.Section("Scores by tag", tables.by_tag(layout), on=b.PAGES),
        b.Section("Scores by case", [tables.chart(layout)], on=b.HTML),
        *tables.by_case(layout),
        b.Section("Errors", [b.Bullets(every_error)], on=b.MARKDOWN),
        configuration(report),
    ]
    return b.Page(
        f"Retrieval report: {report.label}" if report.label else "Retrieval report", blocks
    )


def cautions(report: Report) -> list[b.Block]:
    """Return what to know before reading any score."""
    return [b.Banner("Caution:", b.message(each), tone="caution fair") for each in report.cautions]


def errors(report: Report) -> b.Banner | None:
    if not (errored := report.errored):
        return None
    whose = b.Span(f"{report.label}: " if report.label else "", on=b.CONSOLE)
    share = f"{len(errored):,} of {count(len(report.results), 'case')} errored."
    text = "They have no score, and the means leave them out. "
    show = b.Span("Show them", link=b.Link("show", "errored"), needs_link=True)
    return b.Banner([whose, share], [text, show], _causes(errored), "poor", aside=True)


def _causes(errored: Iterable[Result]) -> list[str]:
    by_cause: dict[str | None, list[str]] = {}
    for result in errored:
        by_cause.setdefault(result.error, []).append(result.id)
    lines = [f"{first_few(ids, 1)}: {cause}" for cause, ids in by_cause.items()]
    if len(lines) > _MOST_CAUSES:
        lines[_MOST_CAUSES:] = [f"and {count(len(lines) - _MOST_CAUSES, 'more cause')}"]
    return lines


def overview(layout: Layout, about_sources: b.Block | None = None) -> list[b.Block | None]:
    """Return the means, what they cost, and where the answers behind them came from."""
    report, summary = layout.report, layout.report.summary
    sources = (
        report.sources.summary if report.sources else ["Unknown: the report has no Sources block."]
    )
    lines = [b.Paragraph(b.message(line)) for line in sources]
    chunks = b.message(caveats.WHY_CHUNKS_DIFFER) if summary.over_chunks else ""
    if summary.over_all_files:
        chunks = b.message(caveats.WHAT_ALL_FILES_ADD)
    latency = _latency(report)
    scores = [
        b.Cards([_card(layout, metric) for metric in layout.main], on=b.HTML),
        b.Cards([*(_card(layout, metric) for metric in layout.minor), *latency], on=b.HTML),
        tables.means(layout),
        b.Paragraph(chunks, "quiet aside"),
        b.Cards(latency, on=b.MARKDOWN),
    ]
    return [
        b.Section("Summary", scores, title_on=b.MARKDOWN, on=b.PAGES),
        b.Section("Usage", _usage(summary.usage), on=b.PAGES) if summary.usage else None,
        b.Section("Sources", [*lines, about_sources], "panel", on=b.PAGES),
        b.Warnings(merged(caveats.warnings_of(report))),
    ]


def _card(layout: Layout, metric: str) -> b.Card:
    summary, facts = layout.report.summary, METRICS[metric]
    remarks = [layout.report.label_of(metric), layout.over(metric), layout.text_size(metric)]
    if summary.ceiling and metric == layout.graded:
        remarks.append(f"best possible {score(summary.ceiling.mean)}")
    if summary.spread:
        remarks.append(f"± {score(summary.spread.of(metric))} over repeats")
    if summary.over_chunks and (mean := summary.over_chunks.of(metric)) is not None:
        remarks.append(f"{score(mean)} over the chunks alone")
    if summary.over_all_files and (mean := summary.over_all_files.of(metric)) is not None:
        remarks.append(f"{score(mean)} over all files")
    cut = f"@{layout.report.configuration.k}" if "k" in facts.depends_on else ""
    return b.Card(facts.title + cut, score(summary.of(metric)), remarks, layout.mean_tone(metric))


def _latency(report: Report) -> list[b.Card]:
    """Show the median latency, which means nothing without what it is of."""
    median, timing = report.summary.median_latency_ms, report.summary.latency_of
    if median is None or timing is None:
        return []
    return [b.Card("Median latency", f"{whole(median)} ms", [caveats.TIMING_WORDS[timing]])]


def _usage(usage: Usage) -> list[b.Block]:
    per_case, in_all = measures.measures(usage), measures.measures(usage, per_case=False)
    names, cards = measures.worth_showing(usage), []
    for name in names:
        measure = per_case[name]
        total = f"{'' if measure.is_whole else 'or more; '}{in_all[name]} in all"
        title = f"{name.capitalize()} per case"
        cards.append(b.Card(title, measure.figure, [total] if measure.amounts else []))
    columns = [
        b.Column("", str, kind="name"),
        b.Column("Per case", per_case.get),
        b.Column("In all", in_all.get),
    ]
    return [
        b.Cards(cards, on=b.HTML),
        b.Table(names, columns, on=b.MARKDOWN),
        b.Paragraph(b.message(" ".join(measures.remarks(usage))), "quiet aside"),
    ]


def configuration(report: Report) -> b.Section:
    settings, git = report.configuration, report.git
    facts = {
        "Target": _target(report),
        "Endpoint": settings.endpoint and f"/{settings.endpoint}",
        "Query mode": settings.query_mode,
        "top_k": settings.top_k,
        "chunk_top_k": settings.chunk_top_k,
        "Documents": settings.documents,
        "Match": settings.match,
        "k of nDCG": settings.k,
        "Repeats": settings.repeats if settings.repeats > 1 else None,
        "Scorers": ", ".join(scorer.function for scorer in settings.scorers.values()),
        "Judge": settings.judge and settings.judge.model,
        "Hashes of its prompts": settings.judge and pairs(settings.judge.prompts),
        "Cases": f"{settings.test_cases_path} (hash {(report.cases_hash or '')[:12]})",
        "Parameters": pairs(report.parameters),
        "Git commit": git and git.commit[:12] + (" with changes" if git.dirty else ""),
    }
    shown = [(name, str(value)) for name, value in facts.items() if value]
    return b.Section("Configuration", [b.Facts(shown)], on=b.PAGES)


def _target(report: Report) -> str:
    """A later release, or another hand, may have written a target that cannot be described."""
    target = report.configuration.target
    try:
        return str(TargetSpec.model_validate(target)) if target else ""
    except ValueError:
        return (
            "This release of ragsnap does not know the report's target. "
            "It is in the file, under configuration."
        )


def _console_facts(layout: Layout) -> Iterator[tuple[str, b.Text | b.Block | None]]:
    report, summary = layout.report, layout.report.summary
    labelled = report.label_of(RANKING_METRICS[0])
    yield "version", report.label
    yield "cases", _cases_text(report)
    yield "scores", b.Lines(list(_score_lines(layout)))
    if summary.over_chunks and (means := _means_text(summary.over_chunks, RANKING_METRICS)):
        yield "chunks", _wrapped(f"{means}  {labelled}".strip(), remark=caveats.WHY_CHUNKS_DIFFER)
    if summary.over_all_files and (means := _means_text(summary.over_all_files, RANKING_METRICS)):
        yield (
            "all files",
            _wrapped(f"{means}  {labelled}".strip(), remark=caveats.WHAT_ALL_FILES_ADD),
        )
    yield "by tag", b.Section("", tables.by_tag(layout))
    yield "best possible", _wrapped(remark=caveats.ceiling_in_words(report) or "")
    for card in _latency(report):
        yield "latency", " ".join(["median", card.figure, *card.remarks])
    if usage := summary.usage:
        remark = " ".join(measures.remarks(usage))
        yield "usage per case", _wrapped(measures.in_words(usage), remark=remark)
    yield "sources", b.Lines(report.sources.summary if report.sources else [])


def _wrapped(*lines: str, remark: str) -> b.Lines:
    return b.Lines([*lines, *wrap(remark, _WIDTH)])


def _cases_text(report: Report) -> str:
    answered = [result for result in report.results if result.error is None]
    unlabelled = [result for result in answered if not result.is_labelled]
    # A scorer needs no label, nor does the judge.
    unscored = sum(all(METRICS[name].needs for name in result.scores) for result in unlabelled)
    text = f"{len(answered) - unscored:,} of {len(report.results):,} scored"
    return f"{text}, {len(unlabelled):,} without a label" if unlabelled else text


def _score_lines(layout: Layout) -> Iterator[str]:
    """Yield a line for the metrics of the ranking, and one for each other metric."""
    report, summary = layout.report, layout.report.summary
    if ranking := _means_text(summary, RANKING_METRICS, report):
        first = RANKING_METRICS[0]
        yield "  ".join(filter(None, [ranking, layout.over(first), report.label_of(first)]))
    for metric in report.metrics:
        if metric not in RANKING_METRICS:
            top = f"of the top {report.configuration.k}" * ("k" in METRICS[metric].depends_on)
            remarks = [layout.text_size(metric), top, layout.over(metric), report.label_of(metric)]
            yield " ".join(filter(None, [_means_text(summary, [metric], report), *remarks]))


def _means_text(means: Means, metrics: Iterable[str], spread_in: Report | None = None) -> str:
    return "  ".join(
        f"{METRICS[metric].title} {score(means.of(metric))}"
        + (tables.spread(spread_in, metric) if spread_in else "")
        for metric in metrics
        if means.of(metric) is not None
    )
