"""The cases of a comparison: those that are left to mend, and then the others."""

from collections.abc import Iterator

from ...traffic.text import count, first_few
from ..comparison.case_scores import CaseScore
from ..comparison.verdict import ComparisonReport
from ..metrics.table import METRICS
from ..reports.model import model_labelled
from ..reports.numbers import score
from . import blocks as b
from .layout import legible

_MOST_IN_MARKDOWN = 100
_FILTER = "Filter by id, prompt, tag or document"


def cases(found: ComparisonReport) -> b.Section | None:
    if found.case_scores is None:
        return None
    every = found.case_scores.cases
    weak = [case for case in every if _is_weak(case, found)]
    others = [case for case in every if not _is_weak(case, found)]
    columns = list(_columns(found))
    left = len(weak) - _MOST_IN_MARKDOWN
    rest = b.Table(others, columns, _FILTER, "board weak")
    heading = count(len(others), "other case" if weak else "case")
    before, after = found.versions[0].label, found.case_scores.version
    legend = f"Before is {before}, and after is {after}.{_labelled(found)}"
    blocks = [
        b.Paragraph(legend, "quiet", on=b.PAGES if weak else b.HTML),
        b.Table(weak, columns, _FILTER, "board weak", on=b.HTML),
        b.Table(weak[:_MOST_IN_MARKDOWN], columns, on=b.MARKDOWN),
        b.Paragraph(f"and {left:,} more", on=b.MARKDOWN) if left > 0 else None,
        b.Details(heading, [rest], look="version", on=b.HTML) if others else None,
    ]
    return b.Section("What is left to mend" if weak else "Every case", blocks, on=b.PAGES)


def _is_zero(case: CaseScore, found: ComparisonReport) -> bool:
    """A scorer's count or margin may be fine at 0."""
    return found.scale.in_points and case.after == 0


def _is_weak(case: CaseScore, found: ComparisonReport) -> bool:
    return case.error is not None or case.change < 0 or _is_zero(case, found)


def left_to_mend(found: ComparisonReport) -> b.Paragraph | None:
    """Count beside the verdict what a mean hides."""
    if found.case_scores is None:
        return None
    every = found.case_scores.cases
    zeros = [case for case in every if _is_zero(case, found)]
    hopeless = sum(case.best == 0 for case in zeros)
    kinds = {
        "errored": sum(case.error is not None for case in every),
        "got worse": sum(case.change < 0 for case in every),
        "scored 0" + f" ({hopeless:,} in every version)" * bool(hopeless): len(zeros),
    }
    if not (parts := [f"{number:,} {kind}" for kind, number in kinds.items() if number]):
        return None
    lead = f"With {found.case_scores.version}, of {count(len(every), 'case')}: {', '.join(parts)}."
    end = f" The end of this page lists them.{_labelled(found)}"
    return b.Paragraph([lead, end], "left", on=b.PAGES)


def _labelled(found: ComparisonReport) -> str:
    models = [name for each in found.versions for name in each.labelled_by.get(found.metric, ())]
    return f" {METRICS[found.metric].title}: {model_labelled(models)}." if models else ""


def _columns(found: ComparisonReport) -> Iterator[b.Column]:
    yield b.Column("Case", "id", kind="name", cell=_case)
    yield b.Column("Before", "before", cell=lambda case: score(case.before))
    yield b.Column("After", "after", cell=_after)
    if len(found.versions) > 2:
        yield b.Column("Best of any version", "best", score)
    yield b.Column("What it lacks, and what it got", "id", kind="wide", cell=_outcome)


def _case(case: CaseScore) -> b.Text:
    tags = b.Span(" · ".join(case.tags), "small", "quiet", on=b.HTML)
    return [case.id, b.Span(case.prompt, "small"), tags]


def _after(case: CaseScore) -> b.Text:
    if not case.change:
        return score(case.after)
    return b.Span(score(case.after), "pill", "good" if case.change > 0 else "poor")


def _outcome(case: CaseScore) -> b.Text:
    if case.error is not None:
        return f"Errored: {case.error}"
    got = [
        case.retrieved and f"Retrieved first: {legible(', '.join(case.retrieved))}",
        case.answer and f"Answer: {case.answer}",
        case.reason and f"The judge: {case.reason}",
    ]
    lines = [b.Span(line, "small", "quiet") for line in got if line]
    lacks = f"Lacks {legible(first_few(case.missing))}" if case.missing else ""
    return [lacks, b.Span(";" if lacks and lines else "", on=b.PLAIN), *lines]
