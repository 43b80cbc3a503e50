"""Printing: results to stdout, everything else to stderr."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.text import period, printable

if TYPE_CHECKING:
    from ..evaluator.reports.model import Record


class _Stderr(logging.Handler):
    as_json = False

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        if self.as_json:
            now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
            note(json.dumps({"time": now, "level": record.levelname.lower(), "message": message}))
        else:
            note(f"{record.levelname.title()}: {message}")


_HANDLER = _Stderr(logging.WARNING)


def log_to_stderr(*, as_json: bool = False) -> None:
    _HANDLER.as_json = as_json
    logging.getLogger("ragsnap").addHandler(_HANDLER)


def note(text: str) -> None:
    click.echo(text, err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False, default=_plain))


def _plain(value: Any) -> object:
    from dataclasses import asdict, is_dataclass

    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)


def print_facts(facts: Iterable[tuple[str, object]], *, err: bool = False) -> None:
    rows = [(name, str(value)) for name, value in facts if value not in (None, "")]
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        click.echo(f"{click.style(name.ljust(width), dim=True)}  {printable(value)}", err=err)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that survive a pipe. A heading that starts with `>` aligns its column to the right."""
    lines = [
        [heading.lstrip(">") for heading in headings],
        *([printable(str(c)) for c in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        cells = (
            cell.rjust(width) if heading.startswith(">") else cell.ljust(width)
            for cell, width, heading in zip(line, widths, headings, strict=True)
        )
        click.secho("  ".join(cells).rstrip(), bold=number == 0 or None)


def size(number: int) -> str:
    return (
        f"{number / 1e6:,.1f} MB"
        if number >= 1e6
        else f"{number / 1e3:.1f} kB"
        if number >= 1e3
        else f"{number} B"
    )


def counts_text(counts: dict[str, int]) -> str:
    return (
        ", ".join(f"{number:,} {outcome}" for outcome, number in counts.items() if number)
        or "no requests"
    )


def modes_text(status: dict[str, Any]) -> str:
    exceptions = [
        f"{name}: {mode}" for name, mode in status["modes"].items() if mode != status["mode"]
    ]
    return str(status["mode"]) + (f" ({', '.join(exceptions)})" if exceptions else "")


def snapshot_text(status: dict[str, Any]) -> str:
    snapshot = status["snapshot"]
    return f"{snapshot['name']} (id {snapshot['id'][:12]})" if snapshot else "none"


def print_receipt(status: dict[str, Any], *, err: bool = False) -> None:
    provisional = f", {status['provisional']:,} provisional" if status["provisional"] else ""
    used = f"{status['answers']:,} from the snapshot{provisional}; recorded {period(status['oldest'], status['newest'])}"
    print_facts(
        [
            ("mode", modes_text(status)),
            ("snapshot", snapshot_text(status)),
            ("requests", counts_text(status["counts"])),
            *((f"  {name}", counts_text(counts)) for name, counts in status["upstreams"].items()),
            *(("other host", f"{host} ({verdict})") for host, verdict in status["hosts"].items()),
            ("answers", used if status["answers"] else None),
            ("evidence", status["evidence"][:12] if status["answers"] else None),
        ],
        err=err,
    )
    for warning in status["warnings"]:
        note(f"Warning: {warning}")


def print_problems(problems: list[dict[str, Any]], *, err: bool = False) -> None:
    for problem in problems:
        times = f" ({problem['count']} times)" if problem["count"] > 1 else ""
        lines = [f"{problem['code']}{times}: {problem['request']}"]
        if nearest := problem["nearest"]:
            lines.append(f"  nearest: {nearest['key'][:12]} {nearest['request']}")
            lines += [
                f"  {d['field']}: recorded {d['recorded']}, asked {d['asked']}"
                for d in nearest["differences"]
            ]
        else:
            lines.append(f"  {problem['message']}")
        click.echo("\n".join(map(printable, lines)), err=err)


@contextmanager
def progress(*, in_bytes: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function that takes a stage, how much of it is done, and its total. Silent unless on a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich import progress as bars
    from rich.console import Console

    amount = bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn()
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        amount,
        bars.TimeRemainingColumn(),
    )
    stages: dict[str, bars.TaskID] = {}
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as display:

        def advance(stage: str, done: int, total: int) -> None:
            if stage not in stages:
                stages[stage] = display.add_task(stage)
            display.update(stages[stage], completed=done, total=total)

        yield advance


def write_pages(
    folder: Path | None, prefix: str, record: "Record", template: str, **values: object
) -> None:
    if folder is not None:
        from ..evaluator.reports import render

        page = render.write_pages(
            render.claim(folder, prefix)[0], record.as_json(), template, **values
        )
        note(f"Report: {page} (and .json, .md)")


@contextmanager
def resumable(how: Callable[[], str] = lambda: "the same command") -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        note(
            f"\nInterrupted. What was recorded is kept: resume with {how()}, and pay only for the rest."
        )
        raise SystemExit(130) from None
