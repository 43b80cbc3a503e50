"""`ragsnap judge`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.text import count, first_few, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.judge.pages import JudgedPages, LeftBlank

_MOST_REASONS = 5


@click.command()
@click.argument("file", type=options.PATH, metavar="FILE.csv")
@options.max_calls
@options.dry_run
@options.config
@options.as_json
def judge(
    *, file: Path, max_calls: int | None, dry_run: bool, config_path: Path | None, as_json: bool
) -> None:
    """Let the config's judge fill in the blank grades of a pool.

    FILE.csv is what `ragsnap pool` wrote. The most decisive pages are at its top, and come first.
    No grade that is there changes. Run it again to resume.
    """
    from ..evaluator.judge.client import Budget
    from ..evaluator.judge.pages import judge_pages
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    config = load_config(config_path)
    with output.resumable(), output.progress() as progress:
        found = run_async(judge_pages(file, config, Budget(max_calls, dry_run), progress))
    if as_json:
        output.print_json(found.model_dump())
    else:
        _print(found)
    _name_rows(found.for_people, "left for a person")
    if dry_run:
        return
    _name_rows(found.unanswered, "still blank")
    if found.unanswered:
        output.note("Run the same command to ask for the blank rows, and pay only for those.")
        raise SystemExit(1)
    if found.filled:
        output.note(f"Score again with --judgements {found.path}.")


def _print(found: "JudgedPages") -> None:
    if found.dry_run:
        done = f"{count(found.filled + len(found.unanswered), 'page')} to grade"
    elif found.filled:
        done = (
            f"graded {count(found.filled, 'page')}, {found.relevant:,} of them relevant; "
            f"model-labelled ({found.model})"
        )
    else:
        done = "no page was graded"
    click.echo(printable(f"{found.path}: {done}."))
    click.echo(printable(found.spending))


def _name_rows(rows: Sequence["LeftBlank"], state: str) -> None:
    lines = defaultdict(list)
    for row in rows:
        lines[row.reason].append(f"{row.place.rpartition(', ')[2]} ({row.document})")
    for reason, places in list(lines.items())[:_MOST_REASONS]:
        some = first_few(places, 3)
        output.warn(f"{count(len(places), 'row')} {state}: {reason.rstrip('.')}. See {some}.")
    if more := sum(map(len, list(lines.values())[_MOST_REASONS:])):
        output.warn(f"{count(more, 'more row')} {state}. --json lists them all.")
