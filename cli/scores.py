"""Prints what `ragsnap eval` found."""

from typing import TYPE_CHECKING

import click

from ..traffic.text import printable
from . import output

if TYPE_CHECKING:
    from ..evaluator.judge.client import Spent
    from ..evaluator.workflows.evaluate import Evaluated


def print_outcome(outcome: "Evaluated", *, to_stderr: bool) -> None:
    from ..evaluator.present.report import page

    gates = outcome.gates
    facts = [("passed" if check.passed else "FAILED", check.message) for check in gates.checks]
    facts += [("baseline", note) for note in gates.notes]
    facts.append(("reports", f"{outcome.path.with_suffix('.html')} (and .json, .md)"))
    output.show(page(outcome.report, facts).blocks, err=to_stderr)


def print_spent(spent: "Spent") -> None:
    again = " Run the same command again to ask only those." if spent.needed else ""
    output.note(printable(f"{spent}{again}"))


def print_dry_run(spent: "Spent", *, as_json: bool) -> None:
    from ..evaluator.judge.answers import AtMost

    if as_json:
        counts = {"needed": spent.needed, "recorded": spent.replayed}
        output.print_json({"model": spent.model, **counts, "exact": not isinstance(spent, AtMost)})
    else:
        click.echo(printable(str(spent)))
