"""`ragsnap reproduce`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import InputError
from ..traffic.text import count, printable
from . import options, output

if TYPE_CHECKING:
    from ..evaluator.reports.model import Report
    from ..evaluator.workflows.deviations import Deviation


@click.command()
@click.argument("report_path", metavar="REPORT.json", type=options.PATH)
@click.option(
    "--snapshot", metavar="S", help="[default: one with the report's id, or with all its answers]"
)
@click.option(
    "--experiment",
    type=options.PATH,
    help="Take the target from this file's version of the report's label.",
)
@options.local_target
@options.scorers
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
    scorers: tuple[str, ...],
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Run a report's cases again in replay. Exit status 1 unless they are identical.

    An experiment's report stands for those of all its versions. A command, function or scorer
    that a report names is never run: name your own copy of it.
    """
    from ..evaluator.reports.load import load_report
    from ..evaluator.run.scorers import load_scorers
    from ..evaluator.targets.factory import TargetFlags
    from ..evaluator.workflows import reproduce
    from ..evaluator.workflows.experiment_file import load_spec
    from ..evaluator.workflows.held import snapshot_to_replay
    from ..proxy.config import load_config
    from ..proxy.process import run_async

    versions = reproduce.versions_in(report_path)
    reports = versions or {report_path: load_report(report_path)}
    spec = load_spec(experiment, config_path) if experiment else None
    config = spec.config if spec else load_config(config_path)
    own = load_scorers(scorers, beside=spec.scorers if spec else ())
    local = None
    if target or command or function:
        if versions:
            raise InputError(
                f"{report_path} is an experiment's report, and each version has its own target. "
                "Name the experiment's file with --experiment FILE."
            )
        (local,) = TargetFlags(target, command, function).versions(reports[report_path].label, {})
    near = [spec.folder] if spec else []
    held = {
        path: snapshot_to_replay(each, path, config, snapshot, *near)
        for path, each in reports.items()
    }
    for file in {each.path: None for each in held.values() if each.is_whole and not each.is_same}:
        output.note(f"Replaying {file}, which has another id and holds all the answers.")
    chosen = {path: reproduce.version_of(each, path, spec, local) for path, each in reports.items()}
    found: dict[Path, list[Deviation]] = {}
    with output.progress() as progress:
        for path, report in reports.items():
            found[path] = run_async(
                reproduce.reproduce(report, chosen[path], held[path], config, progress, own)
            )

    skipped = {
        path: reproduce.not_recomputed(each, own) + reproduce.not_judged_again(each, config)
        for path, each in reports.items()
    }
    identical = not any(found.values())
    if as_json and versions:
        each = [
            {"label": report.label, **_as_json(report, found[path], skipped[path])}
            for path, report in reports.items()
        ]
        output.print_json({"identical": identical, "versions": each})
    elif as_json:
        output.print_json(_as_json(reports[report_path], found[report_path], skipped[report_path]))
    else:
        for path, report in reports.items():
            _print_deviations(
                f"{report.label}: " if versions else "", report, found[path], skipped[path]
            )
    raise SystemExit(0 if identical else 1)


def _as_json(
    report: "Report", deviations: list["Deviation"], skipped: list[str]
) -> dict[str, object]:
    found = {"identical": not deviations, "cases": len(report.results), "differing": deviations}
    return found | {"notRecomputed": skipped} if skipped else found


def _print_deviations(
    prefix: str, report: "Report", deviations: list["Deviation"], skipped: list[str]
) -> None:
    lines = [f"{prefix}identical"]
    if deviations:
        differences = count(len(deviations), "difference")
        lines = [f"{prefix}Not identical: {differences} in {count(len(report.results), 'case')}."]
        lines += [f"  {each.id}: {each.what}" for each in deviations]
    judge = report.configuration.judge
    if of_judge := [name for name in skipped if judge and name in judge.prompts]:
        lines.append(
            f"  Not recomputed: {', '.join(of_judge)}. That takes a config with the report's "
            "`judge` and rubrics, and the judge's snapshot. It takes no key and no model."
        )
    if skipped := [name for name in skipped if name not in of_judge]:
        flags = " ".join(f"--scorer MODULE:{name}" for name in skipped)
        lines.append(
            f"  Not recomputed: {', '.join(skipped)}. A report cannot run a scorer, so name your "
            f"own copy with {flags}, or with --experiment FILE."
        )
    click.echo("\n".join(map(printable, lines)))
