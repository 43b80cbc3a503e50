"""The view of one report: the saved page's blocks, around one page of its cases."""

from collections.abc import Sequence
from typing import Any

from ...present import blocks as b
from ...present import gate
from ...present import report_tables as tables
from ...present.layout import Layout, legible, shortfalls
from ...present.reasons import objections
from ...present.report import cautions, configuration, errors, overview
from ...reports.model import Report, Result

_MOST_TAGS = 50
_MOST_TAGS_OF_A_CASE = 8
_LONGEST_REMARK = 240


def blocks_of(report: Report, results: Sequence[Result]) -> dict[str, Any]:
    layout = Layout(report)
    prompt = b.Column("Prompt, and what it missed", "prompt", kind="wide", cell=_prompt)
    columns = tables.case_columns(layout, prompt, layout.wide_columns + layout.abstaining)
    return {
        "above": [
            gate.verdict(report),
            *cautions(report),
            errors(report),
            *gate.changes(report),
            *overview(layout, b.Embed("reports/about_sources")),
            b.Section("Scores by tag", tables.by_tag(layout, _MOST_TAGS)),
        ],
        "cases": b.Table(results, columns, look="board cases"),
        "grades": f"{tables.grades(layout)} {report.labels_in_words(layout.wide_columns)}".strip(),
        "below": [configuration(report)],
    }


def _prompt(result: Result) -> b.Text:
    tags: list[b.Text] = [[" ", b.Span(tables.tag_link(tag), tone="tag")] for tag in result.tags]
    missed = ", ".join(shortfalls(result))
    faults = filter(None, [missed and f"missed {missed}", *objections(result)])
    remark = legible(result.error or " · ".join(faults))
    if remark[_LONGEST_REMARK:]:
        remark = f"{remark[:_LONGEST_REMARK]}…"
    note = b.Span(remark, "small", "fault" if result.error else "quiet")
    return [tables.short_prompt(result), tags[:_MOST_TAGS_OF_A_CASE], note]
