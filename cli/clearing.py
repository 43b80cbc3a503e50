"""`ragsnap snapshot prune` and `remove`, which list what would go and ask first."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import CheckFailed
from ..traffic.text import count, printable
from . import options, output
from .snapshot import print_listing

if TYPE_CHECKING:
    from ..evaluator.clearing.needs import Needs
    from ..evaluator.clearing.prune import Pruning
    from ..evaluator.clearing.remove import Dependant

yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
dry_run = click.option("--dry-run", is_flag=True, help="Only show what would go.")
_reports = click.option(
    "--reports",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where to look for reports that need what would go.  [default: reports]",
)


def agreed(question: str, *, yes: bool, dry_run: bool = False, flag: str = "--yes") -> bool:
    """Ask before something is deleted. Only a yes counts."""
    try:
        if not dry_run and (yes or click.confirm(f"{question} ({flag} skips this)", err=True)):
            return True
    except click.Abort:
        click.echo(err=True)
        raise CheckFailed(
            f"No answer came, so nothing was removed. With no terminal to ask on, add {flag}."
        ) from None
    output.note("Nothing was removed.")
    return False


def _say(line: str, *, err: bool) -> None:
    click.echo(printable(line), err=err)


def _at_stake(folder: Path | None, but: Sequence["Needs"] = ()) -> tuple[Path, list["Needs"]]:
    from ..evaluator.clearing.needs import reports_at_stake
    from ..evaluator.workflows.evaluate import output_path

    folder = output_path(folder)
    reports, unreadable = reports_at_stake(folder, but)
    for reason in unreadable:
        output.warn(f"What this file needs is unknown: {reason}")
    return folder, reports


def _print_dependants(reports: Sequence["Dependant"], *, err: bool) -> None:
    for each in reports:
        if each.for_grades:
            fate = "may need it to reproduce the judge's grades"
        elif each.also_in:
            fate = f"still reproduces on {each.also_in}"
        else:
            fate = "WILL NOT REPRODUCE: no other snapshot here has its answers"
        label = f" ({each.label})" if each.label else ""
        _say(f"  {each.report}{label} {fate}", err=err)


def print_pruning(plan: "Pruning", *, err: bool = False) -> None:
    total = count(len(plan.going) + plan.staying, "exchange")
    if plan.going:
        print_listing(plan.going, err=err)
        size = output.size(sum(row.bytes for row in plan.going))
        _say(f"{plan.path}: {len(plan.going):,} of {total} would go ({size} of answers).", err=err)
    else:
        _say(f"{plan.path}: nothing to prune among its {total}.", err=err)
    for note in plan.notes:
        _say(note, err=err)


def carry_out(plan: "Pruning") -> str:
    """Prune, say so, and return the new id."""
    before = plan.path.stat().st_size
    snapshot_id = plan.carry_out()
    output.note(
        f"Pruned {count(len(plan.going), 'exchange')} from {plan.path}: {output.size(before)} "
        f"became {output.size(plan.path.stat().st_size)}, and the id is now {snapshot_id[:12]}."
    )
    return snapshot_id


@click.command()
@click.argument("name", metavar="S")
@click.argument("more", metavar="--keep REPORT.json...", nargs=-1, type=options.PATH)
@click.option(
    "--keep",
    multiple=True,
    required=True,
    type=options.PATH,
    metavar="REPORT.json...",
    help="Reports of evaluations, experiments or comparisons, or folders of them.",
)
@_reports
@yes
@dry_run
@options.config
@options.as_json
def prune(
    *,
    name: str,
    more: tuple[Path, ...],
    keep: tuple[Path, ...],
    folder: Path | None,
    yes: bool,
    dry_run: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Remove the exchanges that no kept report needs.

    It lists them, names the other reports that need them, and asks first.
    """
    from ..evaluator.clearing.needs import kept_reports
    from ..evaluator.clearing.prune import for_reports
    from ..proxy.config import load_config

    config = load_config(config_path)
    path = config.folder.find(name, to_change=True)
    kept = kept_reports([*keep, *more])
    folder, others = _at_stake(folder, but=kept)
    plan = for_reports(path, config, kept, others)
    if not as_json or not (yes or dry_run):
        print_pruning(plan, err=as_json)
        if plan.needed_by:
            _say("These reports are not kept, and need some of that:", err=as_json)
            _print_dependants(plan.needed_by, err=as_json)
        elif plan.going:
            _say(f"No report in {folder} needs any of that.", err=as_json)
    question = f"Remove {count(len(plan.going), 'exchange')} for good?"
    is_pruned = bool(plan.going) and agreed(question, yes=yes, dry_run=dry_run)
    snapshot_id = carry_out(plan) if is_pruned else plan.id
    if as_json:
        facts = {"path": plan.path, "id": snapshot_id, "pruned": is_pruned, "notes": plan.notes}
        lists = {"going": plan.going, "staying": plan.staying, "needed_by": plan.needed_by}
        output.print_json(facts | lists)


@click.command()
@click.argument("names", metavar="S...", nargs=-1, required=True)
@_reports
@yes
@dry_run
@options.config
@options.as_json
def remove(
    *,
    names: tuple[str, ...],
    folder: Path | None,
    yes: bool,
    dry_run: bool,
    config_path: Path | None,
    as_json: bool,
) -> None:
    """Delete snapshots, sealed or not.

    It lists them with the reports that need them, and asks first.
    """
    from ..evaluator.clearing.remove import dependants, to_remove
    from ..proxy.config import load_config
    from ..store import forget

    config = load_config(config_path)
    listed = to_remove(names, config)
    folder, reports = _at_stake(folder)
    needed_by = dependants(reports, listed, config)
    for path, snapshot_id in listed.items() if not as_json or not (yes or dry_run) else ():
        state = f"id {snapshot_id[:12]}" if snapshot_id else "cannot be read"
        users = count(len(needed_by[path]), "report") if needed_by[path] else "no report"
        size = output.size(path.stat().st_size)
        _say(f"{path} ({state}, {size}) is needed by {users} in {folder}.", err=as_json)
        _print_dependants(needed_by[path], err=as_json)
    what = count(len(listed), "snapshot")
    if is_removed := agreed(f"Remove {what} for good?", yes=yes, dry_run=dry_run):
        forget.remove(listed)
        output.note(f"Removed {what}.")
    if as_json:
        files = [
            {"path": path, "id": listed[path], "needed_by": needed_by[path]} for path in listed
        ]
        output.print_json({"removed": is_removed, "snapshots": files})
