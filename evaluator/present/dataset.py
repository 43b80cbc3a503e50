"""A trajectory as one row of a data set, which needs neither the report nor the snapshot."""

from base64 import b64encode
from dataclasses import asdict
from typing import Any

from ...traffic.content.exchange import Conversation, Plain
from ...traffic.messages import Exchange, iso_time
from ..trace.outcomes import DocumentOutcome
from ..trace.steps import TraceStep
from ..trace.trajectory import Trajectory
from .outcomes import sentence_of
from .step import lack_of

_ASKED = {
    "id",
    "prompt",
    "history",
    "tags",
    "expected_documents",
    "grades",
    "expected_text",
    "expected_answer",
    "expect_nothing",
}


def row_of(trajectory: Trajectory) -> dict[str, Any]:
    report, result, usage = trajectory.report, trajectory.result, trajectory.usage
    snapshot = report.sources and report.sources.snapshot
    return result.model_dump(include=_ASKED) | {
        "version": report.label,
        "snapshot": snapshot.model_dump() if snapshot else None,
        "error": result.error,
        "retrievedDocuments": result.retrieved_documents,
        "answer": result.answer,
        "scores": trajectory.scored.model_dump(include={"built_in", "custom"}),
        "reasons": trajectory.scored.reasons or None,
        "modelLabelled": report.model_labelled or None,
        "usage": usage.model_dump() if usage else None,
        "fates": [_outcome(each) for each in trajectory.outcomes],
        "steps": None if result.steps is None else [_step(each) for each in trajectory.steps],
    }


def _outcome(outcome: DocumentOutcome) -> dict[str, Any]:
    return {
        "kind": outcome.kind,
        "expected": outcome.expected,
        "rank": outcome.rank,
        "sightings": [asdict(each) for each in outcome.occurrences],
        "sentence": sentence_of(outcome),
        "lostAt": outcome.lost_at,
    }


def _step(step: TraceStep) -> dict[str, Any]:
    return {
        "number": step.number,
        **step.listed.model_dump(),
        "content": _content(step),
        "lack": lack_of(step) or None,
        "exchanges": [_exchange(each) for each in step.exchanges],
    }


def _content(step: TraceStep) -> dict[str, Any] | None:
    match step.content:
        case None:
            return None
        case Plain():
            return {"kind": Plain.kind}  # The bodies say it all.
        case Conversation(model=model, reply=reply):
            return {
                "kind": Conversation.kind,
                "model": model,
                "newTurns": [asdict(turn) for turn in step.new_turns],
                "reply": [asdict(turn) for turn in reply],
            }
        case content:
            return {"kind": content.kind, **asdict(content)}


def _exchange(exchange: Exchange) -> dict[str, Any]:
    request, answer = exchange.request, exchange.answer
    return {
        "request": {"method": request.method, "target": request.target, **_body(request.body)},
        "answer": {"status": answer.status, **_body(answer.body)},
        "recordedAt": iso_time(exchange.recorded_at),
    }


def _body(body: bytes) -> dict[str, str | None]:
    """Give both keys, so that every row has the same columns."""
    try:
        return {"body": body.decode(), "base64": None}
    except UnicodeDecodeError:
        return {"body": None, "base64": b64encode(body).decode()}
