"""`ragsnap sample`."""

from pathlib import Path

import click

from ..traffic.text import count
from . import options, output
from .pool import semicolons_option, texts_option

sample_option = click.option(
    "--sample",
    type=options.PATH,
    metavar="FILE",
    help="The filled-in file of `ragsnap sample`: people's grades, which correct the judge's.",
)


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option("-n", "--cases", type=click.IntRange(min=1), metavar="N",
              help="How many cases to draw.  [default: the file's, or 50]")  # fmt: skip
@click.option(
    "-o",
    "--output",
    "file",
    type=options.PATH,
    default="sample.csv",
    show_default=True,
    metavar="FILE.csv",
    help="If it exists, its rows and grades stay, and what it lacks is added below.",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    help="Only the rows that this metric needs. May be repeated.  [default: the file's, or all]",
)
@click.option("--seed", type=click.IntRange(0, 999_999_999), metavar="N",
              help="Another seed draws other cases.  [default: the file's, or 0]")  # fmt: skip
@semicolons_option
@texts_option
@options.config
@options.as_json
def sample(
    *,
    reports: tuple[Path, ...],
    cases: int | None,
    file: Path,
    metrics: tuple[str, ...],
    seed: int | None,
    semicolons: bool,
    snapshots: tuple[str, ...],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Write a random sample of cases into a CSV, for people to grade and so check the judge.

    REPORTS are those that will be compared, or folders of them. The file shows no grade of the
    model's and no version. Once it is graded, this command says how often the two agree.
    """
    from ..evaluator.judgements.sample_draw import draw
    from ..evaluator.metrics.table import metric_named
    from ..proxy.config import load_config

    found = draw(
        reports,
        file,
        load_config(config_path),
        cases,
        seed=seed,
        metrics=[metric_named(name) for name in metrics],
        snapshots=snapshots,
        delimiter=";" if semicolons else None,
    )
    if as_json:
        output.print_json(found.model_dump())
        return
    click.echo(
        f"{found.path}: {found.cases:,} of {count(found.total_cases, 'case')}, added "
        f"{count(found.added, 'row')}; {found.ungraded:,} to grade, {found.graded:,} graded."
    )
    for check, agreement in found.agreement.items():
        click.echo(f"{check}: people and the judge agree on {agreement}.")
    if found.ungraded:
        output.note(
            "Fill in the `grade` column from the top, as `task` says, and skip no row. "
            f"Then compare with --sample {found.path}."
        )
