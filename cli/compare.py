"""Commands that compare versions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import InputError
from ..traffic.text import printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.compare.attribution import Attribution
    from ..evaluator.compare.verdict import Comparison, Standings

_accept = click.option(
    "--accept", multiple=True, type=click.Choice(["live", "approximate"]),
    help="Give a verdict although the sources were of this kind.",
)  # fmt: skip
_junit = click.option(
    "--junit", type=options.FILE, help="Also write the verdicts to this file, as JUnit XML."
)


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--metric",
    default="recall",
    show_default=True,
    help="recall, precision, f1, mrr, ndcg, ap or hit.",
)
@click.option("--max-skew", type=options.DURATION_OR_ZERO, default="1d", show_default=True,
              help="How far apart the versions' sources may have been recorded.")  # fmt: skip
@_accept
@_junit
@options.pages
@options.as_json
def compare(
    *,
    reports: tuple[Path, ...],
    metric: str,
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
    from ..evaluator.compare.junit import noting_errors, write_verdicts
    from ..evaluator.metrics import metric_named

    with noting_errors(junit):
        standings = verdict.compare(
            verdict.load_reports(reports), metric_named(metric), max_skew=max_skew, accept=accept
        )
    if as_json:
        output.print_json(standings.flattened())
    else:
        _print_standings(standings)
    output.save_pages(standings, output_path)
    if junit:
        write_verdicts(junit, standings)
    raise SystemExit(1 if standings.failed else 0)


@click.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--snapshot", metavar="S", help="A name, an id prefix, a path or a URL.  [default: the file's]"
)
@click.option("--record", is_flag=True, help="Record what the snapshot lacks, then seal it.")
@click.option(
    "--live", is_flag=True, help="Also record into a fresh snapshot, and tell pipeline from drift."
)
@click.option("--into", metavar="S", help="The fresh snapshot of --live; name it again to resume.")
@options.approximate
@options.max_calls
@_accept
@_junit
@options.upstreams
@options.sites
@options.output
@options.config
@options.as_json
def experiment(
    *,
    file: Path,
    snapshot: str | None,
    record: bool,
    live: bool,
    into: str | None,
    approximate: bool,
    max_calls: int | None,
    accept: tuple[str, ...],
    junit: Path | None,
    upstreams: tuple[str, ...],
    sites: tuple[str, ...],
    output_path: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Score the versions that a YAML file names, all on one snapshot.

    With no flag it only replays. Exit status 1 if a verdict is worse, confounded or invalid.
    """
    from ..evaluator.compare.experiment import Experiment, Steps
    from ..evaluator.compare.experiment_file import load_design
    from ..evaluator.compare.junit import noting_errors, write_verdicts
    from ..evaluator.reports.render import writable
    from ..evaluator.run import evaluate as asked
    from ..proxy.process import run_async

    if into and not live:
        raise InputError("--into names the fresh snapshot of --live. Add --live, or leave it out.")
    if approximate and (record or live):
        raise InputError(
            "--approximate only replays: --record and --live get a real answer to every request."
        )
    steps = Steps(record, live, into, max_calls, accept, approximate, snapshot)
    with noting_errors(junit), output.progress() as progress:
        design = load_design(file, config_path, upstreams, sites)
        planned = Experiment(design, steps, asked.secrets(), progress)
        with output.resumable(lambda: planned.resume_with):
            findings, page = run_async(planned.run(writable(asked.output_path(output_path))))
    if as_json:
        output.print_json(findings.flattened())
    else:
        _print_standings(findings)
        for found in findings.attributions:
            click.echo()
            print_attribution(found)
    for problem in findings.problems:
        output.note(printable(problem))
    used = f"{findings.snapshot} (id {findings.snapshot_id[:12]})"
    output.note(f"\nSnapshot {used}; {findings.spending.in_words()}.")
    output.note(f"Report: {page} (and .json, .md)")
    if junit:
        write_verdicts(junit, findings, findings.problems)
    raise SystemExit(1 if findings.failed else 0)


def _print_standings(standings: "Standings") -> None:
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


def print_attribution(found: "Attribution") -> None:
    from ..evaluator.reports.render import points, score

    scores = [
        (found.first, found.first_then, found.first_now),
        (found.second, found.second_then, found.second_now),
    ]
    output.print_table(
        ("", ">then", ">now"), [(name, score(then), score(now)) for name, then, now in scores]
    )
    click.echo()
    output.print_table(
        ("", ">points", ">95% interval", ""),
        [
            (name, points(effect.delta), f"{points(effect.low)} to {points(effect.high)}", what)
            for name, what, effect in found.effects()
        ],
    )
    click.echo(f"\n{printable(found.claim)}")
