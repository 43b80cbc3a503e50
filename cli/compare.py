"""`ragsnap compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.errors import InputError
from . import options, output
from .sample import sample_option
from .summary import Summarised, summary_option

if TYPE_CHECKING:
    from ..evaluator.reports.base import Saveable

accept_option = click.option(
    "--accept", multiple=True, type=click.Choice(["live", "approximate"]),
    help="Give a verdict although the sources were of this kind.",
)  # fmt: skip
junit_option = click.option(
    "--junit", type=options.FILE, help="Also write the verdicts to this file, as JUnit XML."
)


@click.command(cls=Summarised)
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--metric",
    help="What to compare by, such as recall, ndcg, text_recall or a scorer's name.  "
    "[default: recall, or else the first that a case has]",
)
@click.option(
    "--trend", is_flag=True, help="Follow the metric over time: each report against the one before."
)
@click.option("--max-skew", type=options.DURATION_OR_ZERO, default="1d", show_default=True,
              help="How far apart the versions' sources may have been recorded.")  # fmt: skip
@sample_option
@accept_option
@junit_option
@summary_option
@options.pages
@options.as_json
def compare(
    *,
    reports: tuple[Path, ...],
    metric: str | None,
    trend: bool,
    max_skew: float,
    sample: Path | None,
    accept: tuple[str, ...],
    junit: Path | None,
    summary: Path | None,
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Compare JSON reports, or a folder of them, with the first.

    Exit status 1 if a verdict is worse, confounded or invalid. --trend only reports.
    """
    from ..evaluator.comparison import verdict
    from ..evaluator.comparison.files import load_history, load_reports
    from ..evaluator.comparison.trend import trend as over_time
    from ..evaluator.judgements.sample import Sample
    from ..evaluator.present.junit import write_verdicts
    from ..evaluator.present.summary import write_summary

    if trend and (junit or summary):
        flag = "--junit" if junit else "--summary"
        raise InputError(f"--trend passes and fails nothing, so it has no {flag}. Leave one out.")
    if trend and sample:
        raise InputError("--sample corrects a comparison, and no trend. Leave one out.")
    settings: dict[str, Any] = {"max_skew": max_skew, "accept": accept, "pages": output_path}
    if trend:
        history = over_time(load_history(reports), metric, **settings)
        show(history, as_json=as_json)
        output.save_pages(history, output_path)
        return
    graded = Sample.read(sample) if sample else None
    found = verdict.compare(load_reports(reports), metric, sample=graded, **settings)
    show(found, as_json=as_json)
    output.save_pages(found, output_path)
    if junit:
        write_verdicts(junit, found)
    if summary:
        write_summary(summary, found)
    raise SystemExit(1 if found.failed else 0)


def show(record: "Saveable", *, as_json: bool) -> None:
    from ..evaluator.present.save import page_of

    if as_json:
        click.echo(record.as_json(), nl=False)
    else:
        output.show(page_of(record).blocks)
