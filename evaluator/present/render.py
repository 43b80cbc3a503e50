"""Renders the templates: the frame of a page, and what blocks embed."""

import html
import re
import shlex
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.filters import do_mark_safe

from ...traffic.text import count
from ..metrics.table import METRICS
from ..reports.model import grade
from ..reports.numbers import points, score, whole
from ..targets.template import as_text
from .layout import legible
from .markdown import markdown_text


def with_code(message: str) -> str:
    """Escape a message for HTML, and set what it has between backticks as code."""
    return do_mark_safe(re.sub("`([^`\n]+)`", r"<code>\1</code>", html.escape(message)))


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
        "points": points,
        "grade": grade,
        "title_of": lambda metric: METRICS[metric].title,
        "count": count,
        "pairs": pairs,
        "legible": legible,
        "with_code": with_code,
        "quoted": lambda value: shlex.quote(str(value)),
    }
    environment.globals |= {"METRICS": METRICS, "title_of": lambda metric: METRICS[metric].title}
    return environment


def render(name: str, kind: str, **values: Any) -> str:
    return templates(kind).get_template(f"{name}.{kind}.j2").render(values)
