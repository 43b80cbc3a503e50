"""Words what became of the things that a case expected, and what went wrong in it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...traffic.text import count
from ..reports.model import Report, Result
from ..trace.outcomes import DocumentOutcome, Occurrence, Where
from ..trace.trajectory import Trajectory
from .layout import legible

_PLACES: dict[Where, str] = {
    "result": "at rank {rank} of the search at step {step}",
    "page": "read at step {step}",
    "dead": "dead when it was read at step {step}",
    "prompt": "in the model's prompt at step {step}",
    "reply": "in the model's reply at step {step}",
    "tool": "in a tool's result at step {step}",
    "answer": "in the answer at step {step}",
}


@dataclass(frozen=True, slots=True)
class ShownExpectation:
    name: str
    sentence: str
    is_met: bool


def expectations_of(trajectory: Trajectory) -> list[ShownExpectation]:
    """List the expected documents, passages and answer, each with what became of it."""
    result = trajectory.result
    shown = [
        ShownExpectation(name_of(outcome), sentence_of(outcome), outcome.rank is not None)
        for outcome in trajectory.outcomes
    ]
    if result.expected_answer and result.error is None:
        wordings = " or ".join(f"“{each}”" for each in result.expected_answer)
        has = "has" if result.answer_match else "lacks"
        sentence, is_met = f"The answer {has} it.", not result.lacks_answer
        if is_met != bool(result.answer_match):
            agrees = "agrees" if is_met else "does not agree"
            sentence = f"The answer {has} these words, but the judge finds that it {agrees}."
        shown.append(ShownExpectation(wordings, sentence, is_met))
    return shown


def name_of(outcome: DocumentOutcome) -> str:
    return f"“{outcome.expected}”" if outcome.kind == "passage" else legible(outcome.expected)


def brief_of(outcome: DocumentOutcome) -> str:
    """Return the sentence in a few words."""
    if outcome.status in ("passed over", "dropped"):
        return f"lost after step {outcome.lost_at}"
    if outcome.status in ("errored", "unknown", "no steps"):
        return "not returned"
    return outcome.status


def sentence_of(outcome: DocumentOutcome) -> str:
    way = _way(outcome.occurrences)
    match outcome.status:
        case "returned":
            return f"Returned at rank {outcome.rank}" + (f"; it was {way}." if way else ".")
        case "errored":
            return f"It was {way}, but the case errored." if way else "The case errored."
        case "unknown":
            start = f"Not returned, though it was {way}." if way else "Not returned."
            steps = count(outcome.unread, "step")
            return f"{start} Where it was lost is not known: {steps} cannot be read."
        case "dead page":
            return f"Dead page: it was {way}."
        case "passed over":
            return f"Lost after step {outcome.lost_at}: it was {way}, but never read."
        case "dropped":
            return f"Lost after step {outcome.lost_at}: it was {way}, but not returned."
        case "not in what was read":
            pages = count(outcome.unread, "page was", "pages were")
            return (
                f"Not in what was read: no step has it, but {pages} dead, or offered and not read."
            )
        case "never found":
            return "Never found: no step has it."
        case "no steps":
            return "Not returned, and the case has no steps that could say why."


def _way(occurrences: Sequence[Occurrence]) -> str:
    """Tell the first occurrence of each kind, and the last step that had it."""
    firsts: dict[Where, Occurrence] = {}
    for each in occurrences:
        firsts.setdefault(each.where, each)
    told = list(firsts.values())
    if told and occurrences[-1].step > told[-1].step:
        told.append(next(each for each in occurrences if each.step == occurrences[-1].step))
    places = (_PLACES[each.where].format(rank=each.rank, step=each.step) for each in told)
    return ", then ".join(places)


def why_no_steps(report: Report, results: Sequence[Result]) -> str:
    """End a sentence which says that the report has no steps for these cases."""
    if any(result.steps is not None for result in results):
        return "no case sent a request of its own through the proxy."
    if report.without_text:
        return "it is a baseline, which leaves them out. Use the report of the same evaluation."
    if report.sources is None or not report.sources.observed:
        return "it was made without a proxy. Run `ragsnap eval` with --snapshot S --mode record."
    if any("steps" in result.model_fields_set for result in results):
        return "the proxy could not tell one case's requests from another's."
    return "it is from an earlier ragsnap. Run `ragsnap eval` again; a replay is enough."
