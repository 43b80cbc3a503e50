"""The gate at the top of a report's pages: its verdict, the deltas and the lost cases."""

from ...traffic.text import count
from ..comparison.scale import Scale
from ..metrics.table import METRICS
from ..reports.gate import Delta, GateResults
from ..reports.model import Report, model_labelled
from ..reports.numbers import score
from . import blocks as b
from .layout import legible

_MOST_OPEN = 10


def headline(gate: GateResults) -> str:
    if gate.passed:
        return "Gate passed"
    if all(check.passed for check in gate.checks):
        return "Gate failed, since not every case was scored"
    return "Gate failed"


def findings(gate: GateResults) -> list[b.Text]:
    """Word each check, the failed ones first, and then what puts them in doubt."""
    checks = sorted(gate.checks, key=lambda check: check.passed)
    lines = [f"{'Passed' if each.passed else 'FAILED'}: {each.message}" for each in checks]
    return [*map(b.message, [*lines, *gate.warnings])]


def verdict(report: Report) -> b.Banner | None:
    if (gate := report.gate) is None:
        return None
    against = f"The baseline is {gate.baseline}." if gate.baseline else ""
    tone = "poor" if not gate.passed else "fair" if gate.warnings or report.cautions else "good"
    return b.Banner(f"{headline(gate)}.", against, findings(gate), f"verdict {tone}", on=b.PAGES)


def change(delta: Delta) -> str:
    return Scale(delta.score_range).amount(delta.delta)


def changes(report: Report) -> list[b.Block]:
    if (gate := report.gate) is None:
        return []
    columns = [
        b.Column("Metric", _title, kind="name"),
        b.Column("Baseline", "before", score),
        b.Column("Now", "after", score),
        b.Column("Change", "delta", cell=change),
        b.Column("Cases in both", "cases", "{:,}".format),
    ]
    table = b.Section("Against the baseline", [b.Table(gate.deltas, columns)], on=b.PAGES)
    return [table, *_lost(report, gate)]


def _title(delta: Delta) -> str:
    return ", ".join(filter(None, [METRICS[delta.metric].title, model_labelled(delta.labelled_by)]))


def _lost(report: Report, gate: GateResults) -> list[b.Block]:
    prompts = {result.id: result.prompt for result in report.results}
    columns = [
        b.Column("Case", "id", lambda name: b.Span(name, link=b.Link("case", name)), kind="name"),
        b.Column("Prompt", lambda case: prompts.get(case.id), kind="wide"),
        b.Column("Lost", lambda case: ", ".join(case.lost), legible, kind="wide"),
    ]
    first, rest = gate.lost_cases[:_MOST_OPEN], gate.lost_cases[_MOST_OPEN:]
    more = b.Details(count(len(rest), "more case"), [b.Table(rest, columns)]) if rest else None
    title = f"{count(len(gate.lost_cases), 'case')} lost something"
    return [b.Section(title, [b.Table(first, columns), more], on=b.PAGES)] if first else []
