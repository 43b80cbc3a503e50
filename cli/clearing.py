"""`ragsnap snapshot prune` and `remove`, which list what would go and ask first."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..traffic.errors import CheckFailed
from ..traffic.text import count, first_few, printable
from . import options, output
from .snapshot import print_listing

if TYPE_CHECKING:
    from ..evaluator.clearing.needs import AtStake
    from ..evaluator.clearing.prune import Pruning
    from ..evaluator.clearing.remove import Dependant

yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
dry_run = click.option("--dry-run", is_flag=True, help="Only show what would go.")
_reports = click.option(
    "--reports",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Look for reports here too, and not only in the project.",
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


def _at_stake(folder: Path | None, snapshots: Iterable[Path]) -> "AtStake":
    from ..evaluator.clearing.needs import reports_at_stake
    from ..evaluator.clearing.project import search
    from ..evaluator.workflows.evaluate import output_path

    folders = [output_path(None), *filter(None, [folder])]
    found = reports_at_stake(search(folders, (path.parent for path in snapshots)))
    for reason in found.unreadable:
        output.warn(f"What this file needs is unknown: {reason}")
    if not found.reports:
        output.warn(
            f"No report was found in {found.where}, so what needs this is unknown. "
            "If reports are elsewhere, add --reports DIR."
        )
    return found


def _seen(found: "AtStake") -> str:
    return f"{count(len(found.reports) + len(found.experiments), 'report')} found in {found.where}"


def _named(each: "Dependant") -> str:
    remarks = ", ".join(filter(None, [each.label, "BASELINE" * each.is_baseline]))
    return f"{each.report} ({remarks})" if remarks else str(each.report)


def _print_unharmed(reports: Sequence["Dependant"], *, err: bool) -> None:
    """Give one line to all that share a fate, so that those which are lost stand out."""
    by_fate: dict[Path | None, list[str]] = {}
    for each in sorted(reports, key=lambda each: not each.is_baseline):
        if not each.is_lost:
            by_fate.setdefault(each.also_in, []).append(_named(each))
    for also_in, names in by_fate.items():
        fate = f"still reproduce{'' if names[1:] else 's'} on {also_in}"
        fate = fate if also_in else "may need it to reproduce the judge's grades"
        _say(f"  {first_few(names, 2)} {fate}", err=err)


def _print_lost(reports: Iterable["Dependant"], *, err: bool) -> str:
    """List each report that loses its last copy, and return what the question says of them."""
    lost = sorted({each: None for each in reports if each.is_lost}, key=lambda it: it.is_baseline)
    if not lost:
        return ""
    _say(f"No other snapshot here has the answers of {count(len(lost), 'report')}:", err=err)
    for each in lost:
        _say(f"  {_named(each)} WILL NOT REPRODUCE", err=err)
    baselines = first_few(each.report for each in lost if each.is_baseline)
    gates = f", and a gate on {baselines} may fail" if baselines else ""
    return f"{count(len(lost), 'report')} will not reproduce{gates}. "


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
    """Remove the exchanges that no kept report and no baseline needs.

    It lists them, names the other reports that need them, and asks first.
    """
    from ..evaluator.clearing.needs import kept_reports
    from ..evaluator.clearing.prune import for_reports
    from ..proxy.config import load_config

    config = load_config(config_path)
    path = config.folder.find(name, to_change=True)
    kept = kept_reports([*keep, *more])
    found = _at_stake(folder, [path])
    plan = for_reports(path, config, kept, found)
    if not as_json or not (yes or dry_run):
        print_pruning(plan, err=as_json)
        if plan.needed_by:
            needing = count(len(plan.needed_by), "report that is", "reports that are")
            _say(f"Some of that is needed by {needing} not kept.", err=as_json)
            _print_unharmed(plan.needed_by, err=as_json)
        elif plan.going and found.reports:
            _say(f"That is needed by none of the {_seen(found)}.", err=as_json)
    losses = _print_lost(plan.needed_by, err=as_json)
    question = f"{losses}Remove {count(len(plan.going), 'exchange')} for good?"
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
    found = _at_stake(folder, listed)
    needed_by = dependants(found, listed, config)
    for path, snapshot_id in listed.items() if not as_json or not (yes or dry_run) else ():
        state = f"id {snapshot_id[:12]}" if snapshot_id else "cannot be read"
        size = output.size(path.stat().st_size)
        verb = "needed" if snapshot_id else "named"  # Whose answers it holds is unknown.
        users = f"is {verb} by {len(needed_by[path]) or 'none'} of the {_seen(found)}"
        _say(f"{path} ({state}, {size}) {users if found.reports else 'would go'}.", err=as_json)
        _print_unharmed(needed_by[path], err=as_json)
    losses = _print_lost((each for path in listed for each in needed_by[path]), err=as_json)
    losses = losses if found.reports else "No report was seen. "
    what = count(len(listed), "snapshot")
    if is_removed := agreed(f"{losses}Remove {what} for good?", yes=yes, dry_run=dry_run):
        forget.remove(listed)
        output.note(f"Removed {what}. {losses}".strip())
    if as_json:
        files = [
            {"path": path, "id": listed[path], "needed_by": needed_by[path]} for path in listed
        ]
        output.print_json(
            {"removed": is_removed, "reports_seen": len(found.reports), "snapshots": files}
        )
