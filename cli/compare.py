"""`ragsnap compare`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.text import printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.compare.verdict import Comparison, Standings

accept_option = click.option(
    "--accept", multiple=True, type=click.Choice(["live", "approximate"]),
    help="Give a verdict although the sources were of this kind.",
)  # fmt: skip
junit_option = click.option(
    "--junit", type=options.FILE, help="Also write the verdicts to this file, as JUnit XML."
)


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--metric",
    help="recall, precision, f1, mrr, ndcg, ap, hit, text_recall, answer_correct, abstained or "
    "judged.  [default: recall, or else the first that a case has]",
)
@click.option("--max-skew", type=options.DURATION_OR_ZERO, default="1d", show_default=True,
              help="How far apart the versions' sources may have been recorded.")  # fmt: skip
@accept_option
@junit_option
@options.pages
@options.as_json
def compare(
    *,
    reports: tuple[Path, ...],
    metric: str | None,
    max_skew: float,
    accept: tuple[str, ...],
    junit: Path | None,
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Compare JSON reports, or a folder of them, with the first.

    Exit status 1 if a verdict is worse, confounded or invalid.
    """
    from ..evaluator.compare import verdict
    from ..evaluator.compare.files import load_reports
    from ..evaluator.compare.junit import noting_errors, write_verdicts
    from ..evaluator.metrics import metric_named

    with noting_errors(junit):
        wanted = None if metric is None else metric_named(metric)
        standings = verdict.compare(load_reports(reports), wanted, max_skew=max_skew, accept=accept)
    if as_json:
        output.print_json(standings.flattened())
    else:
        print_standings(standings)
    output.save_pages(standings, output_path)
    if junit:
        write_verdicts(junit, standings)
    raise SystemExit(1 if standings.failed else 0)


def print_standings(standings: "Standings") -> None:
    from ..evaluator.reports.render import score

    _print_leaderboard(standings)
    for comparison in standings.comparisons:
        click.echo(f"\n{printable(comparison.claim)}")
        details = comparison.reasons
        if not details and len(standings.comparisons) == 1:
            details = [
                f"{mover.id}  {score(mover.before)} → {score(mover.after)}  {mover.documents}"
                for mover in comparison.movers[:5]
            ]
            if comparison.moved > len(details):
                details.append(f"and {comparison.moved - len(details):,} more")
        for line in details:
            click.echo(f"  {printable(line)}")
    warnings = [warning for each in standings.comparisons for warning in each.warnings]
    for warning in dict.fromkeys(warnings):
        output.warn(warning)


def _print_leaderboard(standings: "Standings") -> None:
    from ..evaluator.reports.render import pairs, score

    headings = [
        "version",
        f">{standings.metric}",
        ">points",
        ">95% interval",
        ">p (Holm)" if len(standings.comparisons) > 1 else ">p",
        ">won/tied/lost",
        "verdict",
        "parameters" if any(version.parameters for version in standings.versions) else "",
    ]
    rows = [
        [
            version.label,
            score(version.means[standings.metric]),
            *_figures(comparison),
            comparison.verdict if comparison else "baseline",
            pairs(version.parameters),
        ]
        for version, comparison in standings.leaderboard()
    ]
    output.print_table(headings, rows)


def _figures(comparison: "Comparison | None") -> list[str]:
    from ..evaluator.reports.render import points

    if comparison is None or comparison.delta is None:
        return ["", "", "", ""]
    tally = f"{comparison.wins}/{comparison.ties}/{comparison.losses}"
    return [points(comparison.delta), comparison.interval, f"{comparison.p:.4f}", tally]
