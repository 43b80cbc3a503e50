"""`ragsnap compare`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..traffic.errors import InputError
from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.comparison.sweep import Sweep
    from ..evaluator.comparison.trend import Trend
    from ..evaluator.comparison.verdict import Comparison, ComparisonReport
    from ..evaluator.present.measures import UsageTable

_MOST_MOVERS = 5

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
@click.option(
    "--trend", is_flag=True, help="Follow the metric over time: each report against the one before."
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
    trend: bool,
    max_skew: float,
    accept: tuple[str, ...],
    junit: Path | None,
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Compare JSON reports, or a folder of them, with the first.

    Exit status 1 if a verdict is worse, confounded or invalid. --trend only reports.
    """
    from ..evaluator.comparison import verdict
    from ..evaluator.comparison.files import load_history, load_reports
    from ..evaluator.comparison.trend import trend as over_time
    from ..evaluator.present.junit import noting_errors, write_verdicts

    if trend and junit:
        raise InputError("--trend passes and fails nothing, so it has no --junit. Leave one out.")
    with noting_errors(junit):
        settings: dict[str, Any] = {"max_skew": max_skew, "accept": accept, "pages": output_path}
        if trend:
            _show_trend(over_time(load_history(reports), metric, **settings), output_path, as_json)
            return
        standings = verdict.compare(load_reports(reports), metric, **settings)
    if as_json:
        output.print_json(standings.flattened())
    else:
        print_standings(standings)
    output.save_pages(standings, output_path)
    if junit:
        write_verdicts(junit, standings)
    raise SystemExit(1 if standings.failed else 0)


def _show_trend(trend: "Trend", output_path: Path | None, as_json: bool) -> None:
    if as_json:
        output.print_json(trend.model_dump())
    else:
        _print_trend(trend)
    output.save_pages(trend, output_path)


def _print_trend(trend: "Trend") -> None:
    from ..evaluator.reports.numbers import points, score

    rows = []
    for number, point in enumerate(trend.points, 1):
        step = point.step
        change = [points(step.delta), step.interval, step.verdict] if step else ["", "", ""]
        marks = ", ".join(dict.fromkeys(mark.kind for mark in point.marks))
        rows.append(
            [number, point.when, point.label, score(point.mean), point.share, *change, marks]
        )
    figures = [f">{trend.metric}", ">cases", ">points", ">95% interval"]
    output.print_table([">#", "time (UTC)", "report", *figures, "verdict", ""], rows)
    click.echo(f"\n{trend.summary}")
    for number, point in enumerate(trend.points, 1):
        for mark in point.marks:
            click.echo(f"  #{number}  {printable(mark.words)}")
    for warning in trend.warnings:
        output.warn(warning)


def print_standings(standings: "ComparisonReport") -> None:
    _print_leaderboard(standings)
    _print_usage(standings.usage_table)
    if standings.summary:
        click.echo(f"\n{printable(standings.summary)}")
        _print_lines(dict.fromkeys(line for each in standings.comparisons for line in each.reasons))
    else:
        for comparison in standings.comparisons:
            click.echo(f"\n{printable(comparison.claim)}")
            if comparison.trade_off:
                click.echo(printable(comparison.trade_off))
            _print_lines(comparison.reasons)
            if not comparison.reasons and len(standings.comparisons) == 1:
                _print_movers(comparison)
    if standings.sweep:
        _print_sweep(standings.sweep, standings.metric)
    _print_tags(standings)
    warnings = [warning for each in standings.comparisons for warning in each.warnings]
    for warning in dict.fromkeys(warnings):
        output.warn(warning)


def _print_usage(table: "UsageTable") -> None:
    if not table.columns:
        return
    click.echo()
    headings = ["a case takes", *(f">{name}" for name in table.columns)]
    output.print_table(headings, [[label, *cells] for label, cells in table.rows])
    for remark in table.remarks:
        click.echo(printable(remark))


def _print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"  {printable(line)}")


def _print_movers(comparison: "Comparison") -> None:
    from ..evaluator.reports.numbers import score

    lines = [
        f"{mover.id}  {score(mover.before)} → {score(mover.after)}  {mover.documents}"
        for mover in comparison.movers[:_MOST_MOVERS]
    ]
    if comparison.moved > len(lines):
        lines.append(f"and {comparison.moved - len(lines):,} more")
    _print_lines(lines)


def _print_tags(standings: "ComparisonReport") -> None:
    from ..evaluator.reports.numbers import points

    for comparison in standings.featured:
        rows = [
            [name, tag.cases, points(tag.delta), tag.interval, tag.shown_p, tag.in_words]
            for name, tag in comparison.by_tag.items()
        ]
        if rows:
            click.echo(f"\n{printable(comparison.second)}, by tag:")
            headings = ["tag", ">cases", ">points", ">95% interval", ">p (Holm)", "verdict"]
            output.print_table(headings, rows)
    if standings.worse_in_a_tag:
        click.echo()
    for line in standings.worse_in_a_tag:
        click.echo(printable(line))


def _print_sweep(sweep: "Sweep", metric: str) -> None:
    from ..evaluator.reports.numbers import points, score

    rows = [
        [
            effect.parameter,
            points(effect.delta),
            effect.interval,
            f"{effect.p:.4f}",
            effect.verdict,
            ", ".join(f"{level.value}: {score(level.mean)}" for level in effect.levels),
        ]
        for effect in sweep.effects
    ]
    if rows:
        click.echo(
            f"\nEach parameter's best value against its worst, on {count(sweep.cases, 'case')}:"
        )
        headings = [
            "parameter",
            ">points",
            ">95% interval",
            ">p",
            "verdict",
            f"{metric} at each value",
        ]
        output.print_table(headings, rows)
    if sweep.remarks:
        click.echo()
    for remark in sweep.remarks:
        click.echo(printable(remark))


def _print_leaderboard(standings: "ComparisonReport") -> None:
    from ..evaluator.present.render import pairs
    from ..evaluator.reports.numbers import score

    several = len(standings.comparisons) > 1
    beside = standings.beside if several else []
    sized = standings.has_text and (several or standings.metric == "text_recall")
    headings = [
        "version",
        f">{standings.metric}",
        ">points",
        ">95% interval",
        ">p (Holm)" if several else ">p",
        ">won/tied/lost",
        "verdict",
        *(f">{metric}" for metric in beside),
    ]
    if sized:
        headings.append(">characters")
    with_parameters = any(version.unnamed_parameters for version in standings.versions)
    headings.append("parameters" if with_parameters else "")
    rows = []
    for version, comparison in standings.leaderboard():
        row = [
            version.label,
            score(version.means[standings.metric]),
            *_figures(comparison),
            comparison.verdict if comparison else "baseline",
            *(score(version.beside(metric)) for metric in beside),
        ]
        if sized:
            row.append(version.characters)
        rows.append([*row, pairs(version.unnamed_parameters)])
    output.print_table(headings, rows)
    if beside:
        click.echo(standings.bases)


def _figures(comparison: "Comparison | None") -> list[str]:
    from ..evaluator.reports.numbers import points

    if comparison is None or comparison.delta is None:
        return ["", "", "", ""]
    provenance = f"{comparison.wins}/{comparison.ties}/{comparison.losses}"
    return [points(comparison.delta), comparison.interval, f"{comparison.p:.4f}", provenance]
