"""The tables of a report. A column that is added here stands in every medium."""

from collections.abc import Sequence
from functools import partial

from ...traffic.text import count
from ..metrics.table import METRICS
from ..reports import caveats
from ..reports.model import FAIR, GOOD, Report, Result, grade
from ..reports.numbers import score, whole
from ..reports.summary import Slice
from ..run.scoring import AROUND_A_MATCH
from . import blocks as b
from .layout import Layout, shortfalls
from .reasons import reasons_in_words, reasons_of

Tagged = tuple[str, Slice]

_SIGNS = {"good": "✅", "fair": "⚠️", "poor": "❌", "errored": "errored", "ungraded": ""}
_LONGEST_PROMPT = 200


def spread(report: Report, metric: str) -> str:
    return f" ± {score(report.summary.spread.of(metric))}" if report.summary.spread else ""


def means(layout: Layout) -> b.Table:
    """Return what Markdown has in place of cards."""
    report, summary = layout.report, layout.report.summary

    def title(metric: str) -> str:
        remarks = layout.text_size(metric), report.label_of(metric)
        return ", ".join(filter(None, [METRICS[metric].title, *remarks]))

    def mean(metric: str) -> str:
        return score(summary.of(metric)) + spread(report, metric)

    columns = [
        b.Column("Metric", title, kind="name"),
        b.Column("Mean over all files" if summary.over_chunks else "Mean", mean),
        b.Column("Cases", summary.cases_with),
    ]
    if chunks := summary.over_chunks:
        columns.insert(2, b.Column("Over the chunks alone", lambda name: score(chunks.of(name))))
    if files := summary.over_all_files:
        columns.insert(2, b.Column("Over all files", lambda name: score(files.of(name))))
    return b.Table(report.metrics or layout.main, columns, on=b.MARKDOWN)


def by_tag(layout: Layout, most: int | None = None) -> list[b.Block]:
    tags, metrics = list(layout.report.summary.by_tag.items()), layout.tag_columns
    columns = [
        b.Column("Tag", lambda row: row[0], tag_link, kind="name"),
        b.Column("Cases", lambda row: row[1].total_test_cases, cell=_size),
        *(_mean_column(layout, metric) for metric in metrics),
    ]
    if any(METRICS[metric].grows_with_text for metric in metrics):
        columns.append(
            b.Column(
                "Retrieved characters",
                lambda row: row[1].avg_retrieved_characters,
                cell=lambda row: whole(row[1].avg_retrieved_characters),
            )
        )
    blocks: list[b.Block] = [b.Table(tags[:most], columns)]
    if any(layout.over(metric, figures) for _, figures in tags for metric in metrics):
        blocks.append(b.Paragraph("In brackets: how many cases the mean is over.", on=b.PLAIN))
    if tags:
        blocks += labels(layout, metrics)
    if most and tags[most:]:
        more = f"{count(len(tags) - most, 'more tag')} can be found by searching the cases."
        blocks.append(b.Paragraph(more, "quiet aside"))
    return blocks


def labels(layout: Layout, metrics: Sequence[str]) -> list[b.Block]:
    """Say beside a table which of its columns are model-labelled."""
    words = layout.report.labels_in_words(metrics)
    return [b.Paragraph(words, "quiet aside")] if words else []


def tag_link(tag: str) -> b.Span:
    return b.Span(tag, link=b.Link("tag", tag))


def _size(row: Tagged) -> str:
    total, errored = row[1].total_test_cases, row[1].errored_test_cases
    return f"{total:,}, {errored:,} errored" if errored else f"{total:,}"


def _mean_column(layout: Layout, metric: str) -> b.Column:
    def cell(row: Tagged) -> b.Text:
        figures = row[1]
        over = layout.over(metric, figures)
        brackets = b.Span(over and f" ({figures.cases_with(metric):,})", on=b.PLAIN)
        return [score(figures.of(metric)), brackets, b.Span(over, "small", on=b.HTML)]

    return b.Column(METRICS[metric].title, lambda row: row[1].of(metric), cell=cell)


def chart(layout: Layout) -> b.Embed | None:
    if set(layout.tones) <= {"ungraded"}:
        return None
    best = caveats.ceiling_in_words(layout.report)
    return b.Embed("scores_by_case", {"layout": layout, "best": best, "grades": grades(layout)})


def grades(layout: Layout) -> str:
    title = METRICS[layout.graded].title
    if not layout.is_graded:
        return f"Cases are not graded, since {title} does not lie between 0 and 1."
    return f"Good is {title} ≥ {GOOD}, and fair ≥ {FAIR}."


def case_columns(layout: Layout, prompt: b.Column, metrics: Sequence[str]) -> list[b.Column]:
    """Return the columns of a table of results, saved or in the viewer."""

    def name(case_id: str) -> b.Span:
        return b.Span(case_id, link=b.Link("case", case_id))

    return [
        b.Column("Case", "id", name, kind="name"),
        prompt,
        *(_score_column(layout, metric) for metric in metrics),
    ]


def _score_column(layout: Layout, metric: str) -> b.Column:
    def cell(result: Result) -> b.Text:
        tone = layout.tone(result) if metric == layout.graded else "ungraded"
        figure = score(result.of(metric))
        return figure if tone == "ungraded" else b.Span(figure, "pill", tone)

    title = METRICS[metric].title
    return b.Column(title, lambda result: result.of(metric), cell=cell, sort=metric)


def by_case(layout: Layout) -> list[b.Block | None]:
    prompt = b.Column("Prompt", "prompt", kind="wide", cell=partial(_details, layout))
    # Markdown has neither colours nor details to open, so it has these columns instead.
    extra = partial(b.Column, kind="text", on=b.MARKDOWN)
    is_judged = layout.report.configuration.judge is not None
    reasons = [extra("The judge's reasons", reasons_in_words, " ".join)] if is_judged else []
    seeking = [
        extra("", layout.tone, _SIGNS.__getitem__),
        *case_columns(layout, prompt, layout.wide_columns),
        extra("Missing", shortfalls, ", ".join),
        *reasons,
    ]
    abstaining = [
        extra("", lambda result: _SIGNS[grade(result.of(layout.of_nothing[0]))]),
        *case_columns(layout, prompt, layout.of_nothing),
        extra("Retrieved", "retrieved_documents", ", ".join),
        *reasons,
    ]
    legend = f"{grades(layout)} {caveats.ceiling_in_words(layout.report) or ''}"
    cases = [
        b.Paragraph(legend, on=b.MARKDOWN),
        b.Table(layout.seeking, seeking, "Filter by id, prompt, tag or document", "by-case"),
        *labels(layout, layout.wide_columns),
    ]
    nothing = [
        b.Table(layout.expecting_nothing, abstaining, look="by-case"),
        *labels(layout, layout.of_nothing),
    ]
    return [
        b.Section("Cases", cases, on=b.PAGES) if layout.seeking else None,
        b.Section("Cases that expect nothing", nothing, on=b.PAGES),
    ]


def short_prompt(result: Result) -> b.Text:
    """Cut a long prompt in HTML, where the whole is a click away."""
    start, rest = result.prompt[:_LONGEST_PROMPT], result.prompt[_LONGEST_PROMPT:]
    return [start, b.Span(rest, on=b.PLAIN), b.Span(rest and "…", on=b.HTML)]


def _details(layout: Layout, result: Result) -> b.Details:
    line = [short_prompt(result)]
    if result.error is not None:
        line += [" ", b.Span("errored", "pill", "poor", on=b.HTML)]
    elif not result.is_labelled:
        line += [" ", b.Span("no label", "pill", "ungraded", on=b.HTML)]
    timing = layout.report.summary.latency_of
    values = {
        "result": result,
        "layout": layout,
        "is_cut": len(result.prompt) > _LONGEST_PROMPT,
        "reasons": reasons_of(result),
        "timing": caveats.TIMING_WORDS[timing] if timing else "",
        "around_a_match": AROUND_A_MATCH,
    }
    return b.Details(line, [b.Embed("case", values)])
