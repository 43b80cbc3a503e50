"""`ragsnap trace`."""

import json
import logging
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.errors import InputError
from ..traffic.text import printable, shorten
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.trace.traced import Traced

_log = logging.getLogger("ragsnap")
_WIDEST = 120
_STYLES: dict[str, dict[str, Any]] = {
    "heading": {"bold": True},
    "quiet": {"dim": True},
    "found": {"fg": "green"},
    "lost": {"fg": "red"},
}


@click.command()
@click.argument("report", type=options.PATH)
@click.argument("case", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "jsonl"]),
    help="jsonl is a data set: a line for each case, with its steps, bodies and scores.  "
    "[default: text]",
)
@click.option("--full", is_flag=True, help="Cut no text short, and list every result.")
@click.option(
    "--snapshot", metavar="S", help="Where the answers are.  [default: the one that holds them]"
)
@options.config
@options.as_json
def trace(
    *,
    report: Path,
    case: str | None,
    form: str | None,
    full: bool,
    snapshot: str | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Tell what a case searched, read and asked, and where what it expected was lost.

    REPORT is a JSON file of `eval`, and CASE an id in it. Without CASE, the cases are listed,
    the worst first.
    """
    from ..evaluator.present.dataset import row_of
    from ..evaluator.present.outcomes import why_no_steps
    from ..evaluator.trace.traced import traced
    from ..proxy.config import load_config

    if as_json and form:
        raise InputError("--json and --format each choose a format. Give only one of the two.")
    with traced(report, case, snapshot, load_config(config_path)) as found:
        if not any(result.steps for result in found.report.results):
            why = why_no_steps(found.report, found.report.results)
            _log.warning("%s", printable(f"{report} has no steps: {why}"))
        for caution in found.report.cautions:
            output.note(printable(f"Caution: {caution}"))
        rows = (row_of(each) for each in found.trajectories())
        if form == "jsonl":
            for row in rows:
                click.echo(_json_text(row))
        elif as_json:
            click.echo(_json_text(list(rows) if case is None else next(rows), indent=2))
        elif case is None:
            _print_cases(found, full=full)
            given = {"--snapshot": snapshot, "--config": config_path}
            needed = [f"{flag}={value}" for flag, value in given.items() if value]
            command = shlex.join(["ragsnap", "trace", str(report), "CASE", *needed])
            output.note(printable(f"For the steps of one: {command}"))
        else:
            _print_steps(found, full=full)


def _json_text(value: object, indent: int | None = None) -> str:
    """Keep letters readable, and escape what could steer a terminal or end a line."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    for character in set(text) - {"\n"}:
        if printable(character) != character:
            text = text.replace(character, f"\\u{ord(character):04x}")
    return text


def _print_steps(found: "Traced", *, full: bool) -> None:
    from ..evaluator.present.trace import TraceText

    width = min(shutil.get_terminal_size((100, 0)).columns, _WIDEST)
    for line in TraceText(next(found.trajectories()), width, full).lines():
        click.secho(line.text, **_STYLES.get(line.tone, {}))


def _print_cases(found: "Traced", *, full: bool) -> None:
    from ..evaluator.present.worst_cases import worst_first
    from ..evaluator.reports.numbers import score

    rows = [
        [
            each.id,
            score(each.score),
            each.steps,
            each.prompt if full else shorten(each.prompt, 40),
            each.reason if full else shorten(each.reason, 90),
        ]
        for each in worst_first(found)
    ]
    metric = found.report.configuration.metric
    output.print_table(["case", f">{metric}", ">steps", "prompt", "what went wrong"], rows)
    if labelled := found.report.labels_in_words(found.report.metrics):
        click.echo(printable(labelled))
