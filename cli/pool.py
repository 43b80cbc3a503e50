"""`ragsnap pool`."""

from pathlib import Path

import click

from ..traffic.text import count
from . import options, output

judgements_option = click.option(
    "--judgements",
    type=options.PATH,
    metavar="FILE",
    help="Grades for single pages: the filled-in file of `ragsnap pool`, or TREC qrels.",
)
unlabelled_option = click.option(
    "--unlabelled",
    is_flag=True,
    help="Also run cases that expect nothing yet, or a text file of queries, for `ragsnap pool`.",
)
semicolons_option = click.option(
    "--semicolons", is_flag=True, help="Part cells with ; as a German or Russian Excel expects."
)
texts_option = click.option(
    "--snapshot",
    "snapshots",
    multiple=True,
    metavar="S",
    help="Also take the pages' texts from this snapshot.",
)


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    "file",
    type=options.PATH,
    default="judgements.csv",
    show_default=True,
    metavar="FILE.csv",
    help="If it exists, its rows and grades stay, and further pages are added below.",
)
@semicolons_option
@texts_option
@options.config
@options.as_json
def pool(
    *,
    reports: tuple[Path, ...],
    file: Path,
    semicolons: bool,
    snapshots: tuple[str, ...],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Write the retrieved pages that nobody has judged into a CSV, to be graded.

    REPORTS are the JSON files of `eval` or `experiment`, or folders of them.
    """
    from ..evaluator.judgements import pool as pooling
    from ..proxy.config import load_config

    delimiter = ";" if semicolons else None
    config = load_config(config_path)
    found = pooling.pool(reports, file, config, snapshots=snapshots, delimiter=delimiter)
    if as_json:
        output.print_json(found.model_dump())
        return
    click.echo(
        f"{found.path}: added {count(found.added, 'page')} from {count(found.reports, 'report')}; "
        f"{found.ungraded:,} to grade, {found.graded:,} graded."
    )
    if found.ungraded:
        output.note(
            "Fill in the `grade` column from the top: 0 is not relevant, 1 or more is. "
            f"Or let a model do it: `ragsnap judge {found.path}`. "
            f"Then score again with --judgements {found.path}."
        )
