"""Prints what `ragsnap eval` found."""

from typing import TYPE_CHECKING

from . import output

if TYPE_CHECKING:
    from ..evaluator.workflows.evaluate import Evaluated


def print_outcome(outcome: "Evaluated", *, to_stderr: bool) -> None:
    from ..evaluator.present.report import page

    gates = outcome.gates
    facts = [("passed" if check.passed else "FAILED", check.message) for check in gates.checks]
    facts += [("baseline", note) for note in gates.notes]
    facts.append(("reports", f"{outcome.path.with_suffix('.html')} (and .json, .md)"))
    output.show(page(outcome.report, facts).blocks, err=to_stderr)
