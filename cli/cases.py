"""`ragsnap cases`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import InputError
from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.judge.generate.writer import Generated


_FOR_LIGHTRAG = (
    "For LightRAG, load the folder with `ingest --sync`. Then `eval --endpoint query` scores its "
    "answers too, and `eval --columns expected_answer=` its retrieval alone."
)


@click.group()
def cases() -> None:
    """Make test cases."""


@cases.command()
@click.argument("folder", type=options.PATH, required=False)
@click.option("--snapshot", metavar="S", help="Take this snapshot's pages instead of a folder.")
@click.option(
    "-n", "--number", "wanted", type=click.IntRange(1), default=50, show_default=True,
    metavar="N", help="How many cases to write.",
)  # fmt: skip
@click.option(
    "-o", "--output", "file", type=options.PATH, default="cases.yaml", show_default=True,
    metavar="FILE.yaml", help="Where to write them.",
)  # fmt: skip
@click.option("--force", is_flag=True, help="Replace the file, whatever it holds.")
@options.max_calls
@options.dry_run
@options.config
@options.as_json
def generate(
    *,
    folder: Path | None,
    snapshot: str | None,
    wanted: int,
    file: Path,
    force: bool,
    max_calls: int | None,
    dry_run: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Have the config's judge write cases from the documents in FOLDER.

    It reads what `ingest --sync` loads. The model's answers are recorded, so a second run or a
    larger N pays only for what is new. The exit status is 1 if a call got no answer, or if no case
    could be kept.
    """
    from ..evaluator.judge.client import Budget, Judge
    from ..evaluator.judge.generate import casefile, corpus, writer
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    if (folder is None) == (snapshot is None):
        raise InputError("Name either a folder of documents or --snapshot S.")
    config = load_config(config_path)
    judge = Judge(config, Budget(max_calls, dry_run))
    casefile.check_place(file, force=force or dry_run)
    with output.resumable(), output.progress() as progress:
        if folder is None:
            found = corpus.read_snapshot(str(snapshot), config, progress)
        else:
            found = corpus.read_folder(folder, [file, config_path or file], progress)
        for each in found.left_out:
            output.note(printable(f"Left out {each.path}: {each.reason}."))
        if not found.documents:
            raise InputError(f"{folder or snapshot} holds no document with text to ask about.")
        done = run_async(writer.generate(found, wanted, judge, progress))
    is_written = bool(done.cases) and not dry_run
    if is_written:
        casefile.save(file, done.cases, force=force)
    ok = dry_run or (is_written and not done.unanswered)
    if as_json:
        output.print_json(
            {
                "ok": ok,
                "path": str(file) if is_written else None,
                "model": judge.model,
                "wanted": wanted,
                "cases": len(done.cases),
                "documents": len(found.documents),
                "documents_used": done.documents_used,
                "dropped": done.dropped,
                "unanswered": done.unanswered,
                "left_out": found.left_out,
                "calls": judge.spent,
            }
        )
    else:
        documents = count(len(found.documents), "document")
        if dry_run:
            click.echo(f"Read {documents}. Recorded answers give {count(len(done.cases), 'case')}.")
        elif is_written:
            what = f"{count(len(done.cases), 'case')} from {done.documents_used:,} of {documents}"
            click.echo(printable(f"Wrote {file}: {what}, model-labelled ({judge.model})."))
        else:
            click.echo(f"Wrote nothing: no case came of {documents}.")
        _print_shortfall(done, wanted, dry_run=dry_run)
        click.echo(str(judge.spent))
        if is_written and folder:
            output.note(_FOR_LIGHTRAG)
    raise SystemExit(0 if ok else 1)


def _print_shortfall(done: "Generated", wanted: int, *, dry_run: bool) -> None:
    if done.dropped:
        click.echo(f"Dropped {len(done.dropped):,}:")
        _print_counts(done.drops)
    if done.unanswered and dry_run:
        click.echo("Each case takes one call, and each that is dropped takes one more.")
    elif done.unanswered:
        click.echo(f"No answer for {len(done.unanswered):,}; run it again to ask for the rest:")
        _print_counts(Counter(each.reason for each in done.unanswered))
    elif done.gave_up:
        click.echo("It stopped early, since most cases were dropped. Try a stronger model.")
    elif len(done.cases) < wanted:
        click.echo(f"The documents gave no more than {len(done.cases):,} of the {wanted:,}.")


def _print_counts(reasons: Counter[str]) -> None:
    for reason, number in reasons.most_common():
        click.echo(f"{number:>5,}  {printable(reason)}")
