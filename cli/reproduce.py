"""`ragsnap reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    pass


@click.command()
@click.argument("report_path", metavar="REPORT.json", type=options.PATH)
@click.option("--snapshot", metavar="S", help="[default: the one with the report's id]")
@click.option(
    "--experiment",
    type=options.PATH,
    help="Take the target from this file's version of the report's label.",
)
@options.local_target
@options.config
@options.as_json
def reproduce(
    *,
    report_path: Path,
    snapshot: str | None,
    experiment: Path | None,
    command: str | None,
    function: str | None,
    target: Path | None,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Run a report's cases again in replay. Exit status 1 unless they are identical.

    A command or function that the report names is never run: name your own copy of it.
    """
    from ..evaluator.compare.experiment_file import load_design
    from ..evaluator.reports.load import load_report
    from ..evaluator.run import reproduce
    from ..evaluator.targets.factory import TargetFlags
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    report = load_report(report_path)
    design = load_design(experiment, config_path) if experiment else None
    config = design.config if design else load_config(config_path)
    local = None
    if target or command or function:
        (local,) = TargetFlags(target, command, function).versions(report.label, {})
    file = reproduce.snapshot_of(report, report_path, config, snapshot)
    version = reproduce.version_of(report, report_path, design, local)
    with output.progress() as progress:
        deviations = run_async(reproduce.reproduce(report, version, file, config, progress))
    if as_json:
        output.print_json(
            {"identical": not deviations, "cases": len(report.results), "differing": deviations}
        )
    elif deviations:
        differences = count(len(deviations), "difference")
        click.echo(f"Not identical: {differences} in {count(len(report.results), 'case')}.")
        click.echo("\n".join(printable(f"  {each.id}: {each.what}") for each in deviations))
    else:
        click.echo("identical")
    raise SystemExit(1 if deviations else 0)
