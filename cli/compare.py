"""Commands that compare versions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import InputError
from ..traffic.text import printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.compare.attribution import Attribution
    from ..evaluator.compare.verdict import Standings

_accept = click.option(
    "--accept", multiple=True, type=click.Choice(["live", "approximate"]),
    help="Give a verdict although the sources were of this kind.",
)  # fmt: skip


@click.command()
@click.argument("reports", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--metric",
    default="recall",
    show_default=True,
    help="recall, precision, f1, mrr, ndcg, ap or hit.",
)
@click.option("--max-skew", type=options.DURATION, default="1d", show_default=True,
              help="How far apart the versions' sources may have been recorded.")  # fmt: skip
@_accept
@options.pages
@options.as_json
def compare(
    reports: tuple[Path, ...],
    metric: str,
    max_skew: float,
    accept: tuple[str, ...],
    output_path: Path | None,
    as_json: bool,
) -> None:
    """Compare JSON reports, or a folder of them, with the first.

    Exit status 1 if a verdict is worse, confounded or invalid.
    """
    from ..evaluator.compare import verdict
    from ..evaluator.metrics import metric_named

    standings = verdict.compare(
        verdict.load_reports(reports), metric_named(metric), max_skew=max_skew, accept=accept
    )
    if as_json:
        output.print_json(standings.flattened())
    else:
        _print_standings(standings)
    output.write_pages(output_path, "compare", standings, "compare", standings=standings)
    raise SystemExit(1 if standings.failed else 0)


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--record", is_flag=True, help="Record what the snapshot lacks, then seal it.")
@click.option(
    "--live", is_flag=True, help="Also record into a fresh snapshot, and tell pipeline from drift."
)
@click.option("--into", metavar="S", help="The fresh snapshot of --live; name it again to resume.")
@options.approximate
@options.max_calls
@_accept
@options.upstreams
@options.output
@options.config
@options.as_json
def experiment(
    file: Path,
    record: bool,
    live: bool,
    into: str | None,
    approximate: bool,
    max_calls: int | None,
    accept: tuple[str, ...],
    upstreams: tuple[str, ...],
    output_path: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Score the versions that a YAML file names, all on one snapshot.

    With no flag it only replays. Exit status 1 if a verdict is worse, confounded or invalid.
    """
    from ..evaluator.compare.experiment import Experiment, Steps
    from ..evaluator.compare.experiment_file import load_design
    from ..evaluator.reports.render import writable
    from ..evaluator.run import evaluate as asked
    from ..proxy.process import run_async

    if into and not live:
        raise InputError("--into names the fresh snapshot of --live. Add --live, or leave it out.")
    if approximate and (record or live):
        raise InputError(
            "--approximate only replays: --record and --live get a real answer to every request."
        )
    design = load_design(file, config_path, upstreams)
    steps = Steps(record, live, into, max_calls, accept, approximate)
    with output.progress() as progress:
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
    output.note(
        f"\nSnapshot {findings.snapshot} (id {findings.snapshot_id[:12]}); {findings.spending.in_words()}."
    )
    output.note(f"Report: {page} (and .json, .md)")
    raise SystemExit(1 if findings.failed else 0)


def _print_standings(standings: "Standings") -> None:
    from ..evaluator.reports.render import pairs, points, score

    several = len(standings.comparisons) > 1
    rows = []
    for version, c in standings.leaderboard():
        figures = ["", "", "", ""]
        if c is not None and c.delta is not None:
            figures = [points(c.delta), c.interval, f"{c.p:.4f}", f"{c.wins}/{c.ties}/{c.losses}"]
        verdict = c.verdict if c else "baseline"
        rows.append(
            [
                version.label,
                score(version.means[standings.metric]),
                *figures,
                verdict,
                pairs(version.parameters),
            ]
        )
    headings = [
        "version",
        f">{standings.metric}",
        ">points",
        ">95% interval",
        ">p (Holm)" if several else ">p",
    ]
    output.print_table(
        [*headings, ">won/tied/lost", "verdict", "parameters" * any(row[-1] for row in rows)], rows
    )
    for c in standings.comparisons:
        click.echo(f"\n{printable(c.claim)}")
        moves = [
            f"{m.id}  {score(m.before)} → {score(m.after)}  {m.documents}"
            for m in c.movers[: 0 if several else 5]
        ]
        for line in c.reasons or moves:
            click.echo(f"  {printable(line)}")
    for warning in dict.fromkeys(warning for c in standings.comparisons for warning in c.warnings):
        output.note(printable(f"Warning: {warning}"))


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
            (name, points(e.delta), f"{points(e.low)} to {points(e.high)}", what)
            for name, what, e in found.effects()
        ],
    )
    click.echo(f"\n{printable(found.claim)}")
