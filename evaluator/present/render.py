"""Renders Markdown and HTML, and saves a report's three files."""

import html
import re
import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.filters import do_mark_safe

from ...store.files import cannot_write, write_text
from ...traffic.errors import InputError
from ...traffic.text import count, printable
from ..metrics.ranking import TITLES
from ..reports import caveats
from ..reports.base import Saveable
from ..reports.model import FAIR, GOOD, Git, Report, Summary, grade
from ..run.scoring import AROUND_A_MATCH
from ..targets.spec import TargetSpec
from ..targets.template import as_text
from . import measures
from .layout import Layout, legible, shortfalls, whole
from .layout import score as score

_MARKUP = re.compile(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|^[-+=](?![\d.])|(?<=^\d)[.)](?=\s)")


def markdown_text(value: object) -> str:
    """Return the value as one line that no Markdown renderer takes for markup."""
    text = printable(" ".join(str(value).split()))
    return (
        _MARKUP.sub(r"\\\g<0>", text)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
    )


def with_code(message: str) -> str:
    """Escape a message for HTML, and set what it has between backticks as code."""
    return do_mark_safe(re.sub("`([^`\n]+)`", r"<code>\1</code>", html.escape(message)))


def latency(summary: Summary) -> str | None:
    """Show the median latency, which means nothing without what it is of."""
    if summary.median_latency_ms is None or summary.latency_of is None:
        return None
    return f"{summary.median_latency_ms:,.0f} ms {caveats.TIMING_WORDS[summary.latency_of]}"


def in_points(value: float) -> float:
    """Convert a difference of scores to hundredths, rounded as they are shown."""
    return round(100 * value, 1)


def points(value: float) -> str:
    """Show a difference of scores in hundredths, with its sign unless it rounds to zero."""
    rounded = in_points(value)
    return f"{rounded:+.1f}" if rounded else "0.0"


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
        "title_of": TITLES.get,
        "count": count,
        "pairs": pairs,
        "legible": legible,
        "with_code": with_code,
        "quoted": lambda value: shlex.quote(str(value)),
    }
    environment.globals |= {
        "TITLES": TITLES,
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


def writable(folder: Path) -> Path:
    """Check the folder before the work is done, and its quota spent."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {folder}: {error.strerror}. Choose another with --output."
        ) from None
    return folder


def _claim(folder: Path, prefix: str) -> tuple[Path, datetime]:
    """Create `<prefix>_YYYYMMDD_HHMMSS.json`. If this second is taken, the next one is used."""
    moment = datetime.now().astimezone()
    while True:
        path = writable(folder) / f"{prefix}_{moment:%Y%m%d_%H%M%S}.json"
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            moment += timedelta(seconds=1)
        except OSError as error:
            raise cannot_write(path, error) from None
        else:
            return path, moment


def save(record: Saveable, folder: Path) -> Path:
    """Write the record as JSON, Markdown and HTML, and return the path of the JSON."""
    path, moment = _claim(folder, record.prefix)
    if isinstance(record, Report):
        record.timestamp = moment.isoformat(timespec="seconds")
    try:
        write_text(path, record.as_json())
    except BaseException:
        path.unlink(missing_ok=True)  # It is still empty, and would pass for the newest report.
        raise
    for kind in ("md", "html"):
        write_text(path.with_suffix(f".{kind}"), render(record.template, kind, record=record))
    return path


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
