"""Printing: results to stdout, everything else to stderr."""

import json
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import click

from ..traffic.text import count, period, printable

if TYPE_CHECKING:
    from ..evaluator.present.blocks import Blocks
    from ..evaluator.reports.base import Saveable
    from ..proxy.receipt import Problem, Receipt

# Where stderr is no terminal, progress is a plain line after each of these waits.
_FIRST_WAIT_SECONDS = 10.0
_LATER_WAIT_SECONDS = 20.0

_HOW_MATCHED = {
    "clock": "matched by the clock",
    "lines": "matched with lines in another order",
    "items": "answered item by item",
}


class _Stderr(logging.Handler):
    as_json = False
    shown: ClassVar[deque[str]] = deque(maxlen=100)

    def emit(self, record: logging.LogRecord) -> None:
        message = self.format(record)
        self.shown.append(message)
        if self.as_json:
            note(_json_line(record.levelname.lower(), message))
        else:
            note(f"{record.levelname.title()}: {message}")


def _json_line(level: str, message: str) -> str:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return json.dumps({"time": now, "level": level, "message": message})


_HANDLER = _Stderr(logging.WARNING)


def log_to_stderr(*, as_json: bool = False) -> None:
    _HANDLER.as_json = as_json
    _HANDLER.shown.clear()
    logging.getLogger("ragsnap").addHandler(_HANDLER)


def note(text: str) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=True)


def warn(text: str) -> None:
    """Show a warning, unless the log has shown it already."""
    if text not in _HANDLER.shown:
        note(printable(f"Warning: {text}"))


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
    """Print plain columns that survive a pipe. A heading that starts with `>` aligns right."""
    titles = [heading.lstrip(">") for heading in headings]
    body = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(titles, *body, strict=True)]

    def aligned(cells: list[str]) -> str:
        padded = [
            cell.rjust(width) if heading.startswith(">") else cell.ljust(width)
            for cell, width, heading in zip(cells, widths, headings, strict=True)
        ]
        return "  ".join(padded).rstrip()

    click.secho(aligned(titles), bold=True)
    for cells in body:
        click.echo(aligned(cells))


def show(blocks: "Blocks", *, err: bool = False) -> None:
    from ..evaluator.present.blocks import Warnings
    from ..evaluator.present.console import parts

    for part in parts(blocks):
        if isinstance(part.block, Warnings):
            for line in part.block.lines:
                warn(line)
        else:
            click.echo("\n".join(part.lines), err=err or part.is_aside)


def size(number: int) -> str:
    from rich.filesize import decimal

    return decimal(number)


def counts_text(counts: Mapping[str, int]) -> str:
    parts = [f"{number:,} {outcome}" for outcome, number in counts.items() if number]
    return ", ".join(parts) or "no requests"


def _matched_text(matched: Mapping[str, int]) -> str:
    return ", ".join(
        f"{count(number, 'request')} {_HOW_MATCHED.get(rule, rule)}"
        for rule, number in matched.items()
    )


def modes_text(receipt: "Receipt") -> str:
    others = [f"{name}: {mode}" for name, mode in receipt.modes.items() if mode != receipt.mode]
    return f"{receipt.mode} ({', '.join(others)})" if others else receipt.mode


def snapshot_text(receipt: "Receipt") -> str:
    if receipt.snapshot_id is None:
        return receipt.snapshot or "none"
    return f"{receipt.snapshot} (id {receipt.snapshot_id[:12]})"


def print_receipt(receipt: "Receipt", *, err: bool = False) -> None:
    facts = [
        ("mode", modes_text(receipt)),
        ("snapshot", snapshot_text(receipt)),
        ("requests", counts_text(receipt.counts)),
    ]
    for name, counts in receipt.upstreams.items():
        facts.append((f"  {name}", counts_text(counts)))
        if items := receipt.batches.get(name):
            facts.append(("    items", f"{items['sent']:,} sent, {items['reused']:,} reused"))
    if receipt.matched:
        facts.append(("not exact", _matched_text(receipt.matched)))
    for host, verdict in receipt.hosts.items():
        facts.append(("other host", f"{host} ({verdict})"))
    for stray in receipt.strays:
        facts.append(("around proxy", f"{stray}, live"))
    if receipt.idle_models:
        from ..proxy.receipt import idle_models_note

        facts.append(("idle", idle_models_note(receipt.idle_models)))
    if receipt.answers:
        used = f"{receipt.answers:,} from the snapshot"
        if receipt.provisional:
            used += f", {receipt.provisional:,} provisional"
        facts.append(("answers", f"{used}; recorded {period(receipt.oldest, receipt.newest)}"))
        facts.append(("evidence", receipt.evidence[:12]))
    print_facts(facts, err=err)
    for warning in receipt.warnings:
        warn(warning)


def print_problems(problems: Iterable["Problem"], *, err: bool = False) -> None:
    for problem in problems:
        times = f" ({problem.count} times)" if problem.count > 1 else ""
        lines = [f"{problem.code}{times}: {problem.request}"]
        if nearest := problem.nearest:
            if problem.item:
                lines.append(f"  {problem.item}")
            lines.append(f"  nearest: {nearest.key[:12]} {nearest.request}")
            lines += [f"  {difference}" for difference in nearest.differences]
            if problem.advice:
                lines.append(f"  {problem.advice}")
        else:
            lines.append(f"  {problem.message}")
        click.echo("\n".join(map(printable, lines)), err=err)


@contextmanager
def progress(*, in_bytes: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Yield a function that takes a stage, how much of it is done, and its total.

    A terminal shows bars. A file or a pipe gets a plain line now and then.
    """
    if not sys.stderr.isatty():
        with _progress_lines(in_bytes=in_bytes) as remember:
            yield remember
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


@contextmanager
def _progress_lines(*, in_bytes: bool) -> Iterator[Callable[[str, int, int], None]]:
    """Print from a thread, so that a step which takes minutes is not silent either."""
    began, ended = time.monotonic(), threading.Event()
    amount = size if in_bytes else "{:,}".format
    state = "Working"

    def remember(stage: str, done: int, total: int) -> None:
        nonlocal state
        state = f"{stage}: {amount(done)}"
        if total:
            state += f" of {amount(total)}"

    def keep_printing() -> None:
        wait = _FIRST_WAIT_SECONDS
        while not ended.wait(wait):
            wait = _LATER_WAIT_SECONDS
            minutes, seconds = divmod(round(time.monotonic() - began), 60)
            line = f"{state} ({minutes}:{seconds:02} elapsed)"
            with suppress(OSError):  # A closed pipe must not disturb the work.
                note(_json_line("info", line) if _HANDLER.as_json else line)

    printer = threading.Thread(target=keep_printing, name="progress", daemon=True)
    printer.start()
    try:
        yield remember
    finally:
        ended.set()
        printer.join()


def save_pages(record: "Saveable", folder: Path | None) -> None:
    """Save the record and say where, if --output named a folder."""
    if folder is not None:
        from ..evaluator.present.save import save

        note(f"Report: {save(record, folder).with_suffix('.html')} (and .json, .md)")


@contextmanager
def resumable(how: Callable[[], str] = lambda: "the same command") -> Iterator[None]:
    from ..proxy.process import Stopped

    try:
        yield
    except (KeyboardInterrupt, Stopped) as stop:
        with suppress(OSError):  # After a hangup there is no terminal.
            note(
                "\nInterrupted. What was recorded is kept: "
                f"resume with {how()}, and pay only for the rest."
            )
        raise SystemExit(stop.code if isinstance(stop, Stopped) else 130) from None
