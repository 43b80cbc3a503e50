"""A trajectory as one row of a data set, which needs neither the report nor the snapshot."""

from base64 import b64encode
from dataclasses import asdict
from typing import Any

from ...traffic.content.exchange import Conversation, Plain
from ...traffic.messages import Exchange, iso_time
from ..reports.model import Report
from ..reports.scores import Scores
from .outcomes import DocumentOutcome
from .steps import TraceStep
from .traced import Trajectory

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


def row_of(trajectory: Trajectory, report: Report) -> dict[str, Any]:
    result, usage = trajectory.result, trajectory.usage
    snapshot = report.sources and report.sources.snapshot
    # A repeated case has mean scores, but the steps of its first repeat.
    scored: Scores = result.repeats[0] if result.repeats else result
    return result.model_dump(include=_ASKED) | {
        "version": report.label,
        "snapshot": snapshot.model_dump() if snapshot else None,
        "error": result.error,
        "retrievedDocuments": result.retrieved_documents,
        "answer": result.answer,
        "scores": scored.model_dump(include={"built_in", "custom"}),
        "usage": usage.model_dump() if usage else None,
        "fates": [_fate(fate) for fate in trajectory.fates],
        "steps": None if result.steps is None else [_step(each) for each in trajectory.scenes],
    }


def _fate(fate: DocumentOutcome) -> dict[str, Any]:
    fields = asdict(fate)
    del fields["brief"]
    fields["lostAt"] = fields.pop("lost_at")
    return fields


def _step(scene: TraceStep) -> dict[str, Any]:
    return {
        "number": scene.number,
        **scene.step.model_dump(),
        "content": _content(scene),
        "lack": scene.lack or None,
        "exchanges": [_exchange(each) for each in scene.exchanges],
    }


def _content(scene: TraceStep) -> dict[str, Any] | None:
    match scene.content:
        case None:
            return None
        case Plain():
            return {"kind": Plain.kind}  # The bodies say it all.
        case Conversation(model=model, reply=reply):
            return {
                "kind": Conversation.kind,
                "model": model,
                "newTurns": [asdict(turn) for turn in scene.new_turns],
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
