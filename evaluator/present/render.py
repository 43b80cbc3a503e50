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
from ..reports.numbers import score, whole
from ..targets.template import as_text
from .layout import legible


def with_code(message: str) -> str:
    """Escape a message for HTML, and set what it has between backticks as code."""
    return do_mark_safe(re.sub("`([^`\n]+)`", r"<code>\1</code>", html.escape(message)))


def pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={as_text(value)}" for name, value in values.items())


@cache
def templates() -> Environment:
    """Everything that a template prints is escaped."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "score": score,
        "whole": whole,
        "grade": grade,
        "title_of": lambda metric: METRICS[metric].title,
        "count": count,
        "legible": legible,
        "with_code": with_code,
        "quoted": lambda value: shlex.quote(str(value)),
    }
    environment.globals |= {"METRICS": METRICS, "title_of": lambda metric: METRICS[metric].title}
    return environment


def render(name: str, /, **values: Any) -> str:
    return templates().get_template(f"{name}.html.j2").render(values)
