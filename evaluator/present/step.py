"""The words that the story and the viewer share."""

from collections.abc import Sequence

from ...traffic.content.chat import Message
from ...traffic.protocols.pages import SITES
from ...traffic.text import count
from ..reports.measures import duration
from ..reports.model import Report, Result
from ..reports.steps import ReportStep
from .layout import legible


def upstream_of(step: ReportStep) -> str:
    """The pages of `sites` are stored under a name that no user has chosen."""
    return "the web" if step.upstream == SITES else step.upstream


def request_of(step: ReportStep) -> str:
    return legible(step.request.replace(f" {SITES}/", " ", 1))


def facts_of(step: ReportStep) -> list[str]:
    """Say whether a step's status is unusual, and what the step took."""
    facts = []
    if step.status and step.status >= 300:
        facts.append(f"HTTP {step.status}")
    if step.input_tokens is not None and step.output_tokens is not None:
        facts.append(f"{count(step.input_tokens, 'token')} in, {step.output_tokens:,} out")
    if step.ms is not None:
        facts.append(duration(step.ms))
    return facts


def speaker(turn: Message) -> str:
    return f"calls {turn.tool}" if turn.tool else turn.role


def snapshot_name(report: Report) -> str:
    snapshot = report.sources and report.sources.snapshot
    return f"the snapshot '{snapshot.name}' (id {snapshot.id[:12]})" if snapshot else "a snapshot"


def why_no_steps(report: Report, results: Sequence[Result]) -> str:
    """End a sentence which says that the report has no steps for these cases."""
    if any(result.steps is not None for result in results):
        return "no case sent a request of its own through the proxy."
    if report.sources is None or not report.sources.observed:
        return "it was made without a proxy. Run `ragsnap eval` with --snapshot S --mode record."
    if any("steps" in result.model_fields_set for result in results):
        return "the proxy could not tell one case's requests from another's."
    return "it is from an earlier ragsnap. Run `ragsnap eval` again; a replay is enough."
