"""Renders the templates: the frame of a page, and what blocks embed."""

import html
import re
import shlex
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.filters import do_mark_safe

from ...traffic.text import count
from ..metrics.table import METRICS
from ..reports import caveats, measures
from ..reports.model import FAIR, GOOD, Git, Report, Summary, grade
from ..reports.numbers import points, score, whole
from ..run.scoring import AROUND_A_MATCH
from ..targets.spec import TargetSpec
from ..targets.template import as_text
from .layout import Layout, legible, shortfalls
from .markdown import markdown_text


def with_code(message: str) -> str:
    """Escape a message for HTML, and set what it has between backticks as code."""
    return do_mark_safe(re.sub("`([^`\n]+)`", r"<code>\1</code>", html.escape(message)))


def latency(summary: Summary) -> str | None:
    """Show the median latency, which means nothing without what it is of."""
    if summary.median_latency_ms is None or summary.latency_of is None:
        return None
    return f"{summary.median_latency_ms:,.0f} ms {caveats.TIMING_WORDS[summary.latency_of]}"


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={as_text(value)}" for name, value in values.items())


@cache
def templates(kind: str) -> Environment:
    """Everything that a template prints is escaped, in either language."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=kind == "html",
        finalize=markdown_text if kind == "md" else None,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "score": score,
        "whole": whole,
        "shortfalls": shortfalls,
        "points": points,
        "grade": grade,
        "latency": latency,
        "title_of": lambda metric: METRICS[metric].title,
        "count": count,
        "pairs": pairs,
        "legible": legible,
        "with_code": with_code,
        "quoted": lambda value: shlex.quote(str(value)),
    }
    environment.globals |= {
        "METRICS": METRICS,
        "title_of": lambda metric: METRICS[metric].title,
        "AROUND_A_MATCH": AROUND_A_MATCH,
        "GOOD": GOOD,
        "FAIR": FAIR,
        "TIMING_WORDS": caveats.TIMING_WORDS,
        "WHY_CHUNKS_DIFFER": caveats.WHY_CHUNKS_DIFFER,
        "ceiling_of": caveats.ceiling_in_words,
        "layout_of": Layout,
        "facts_of": _facts,
        "measures": measures.measures,
        "worth_showing": measures.worth_showing,
        "usage_remarks": measures.remarks,
    }
    return environment


def render(name: str, kind: str, **values: Any) -> str:
    return templates(kind).get_template(f"{name}.{kind}.j2").render(values)


def _commit(git: Git) -> str:
    return f"{git.commit[:12]} with changes" if git.dirty else git.commit[:12]


def _facts(report: Report) -> Iterator[tuple[str, str]]:
    settings = report.configuration
    facts = {
        "Target": TargetSpec.model_validate(settings.target) if settings.target else None,
        "Endpoint": settings.endpoint and f"/{settings.endpoint}",
        "Query mode": settings.query_mode,
        "top_k": settings.top_k,
        "chunk_top_k": settings.chunk_top_k,
        "Documents": settings.documents,
        "Match": settings.match,
        "k of nDCG": settings.k,
        "Repeats": settings.repeats if settings.repeats > 1 else None,
        "Cases": f"{settings.test_cases_path} (hash {(report.cases_hash or '')[:12]})",
        "Parameters": pairs(report.parameters),
        "Git commit": _commit(report.git) if report.git else None,
    }
    return ((name, str(value)) for name, value in facts.items() if value)
