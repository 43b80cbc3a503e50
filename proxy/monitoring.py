"""Observers of finished requests: the log, for people or for programs."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..traffic.messages import Request, describe, iso_time
from ..traffic.text import printable
from .receipt import Outcome, Problem
from .runs import DEFAULT


@dataclass(frozen=True, slots=True)
class LogEvent:
    """One finished request, free of credentials."""

    run: str
    upstream: str
    outcome: Outcome
    status: int | None  # None if the connection was cut
    seconds: float
    request: Request | None  # None if it could not be read
    key: bytes | None
    problem: Problem | None


Observer = Callable[[LogEvent], None]


def text_line(event: LogEvent) -> None:
    run = "" if event.run == DEFAULT else f"@{event.run} "
    request = describe(event.request) if event.request else event.upstream
    line = (
        f"{time.strftime('%H:%M:%S')} {event.outcome:<8} {event.status or 'cut'} "
        f"{event.seconds * 1000:5.0f} ms  {run}{request}"
    )
    if problem := event.problem:
        near = problem.nearest
        cause = "; ".join(map(str, near.differences[:2])) if near else problem.message
        if near and near.differences[2:]:
            cause += "; and more"
        if near and problem.item:
            cause = f"{problem.item}; {cause}"
        line += f"  -> {printable(cause)}"
    print(line, file=sys.stderr)


def json_line(event: LogEvent) -> None:
    request = event.request
    fields = {
        "time": iso_time(time.time()),
        "run": event.run,
        "upstream": event.upstream,
        "method": request and request.method,
        "target": request and request.target,
        "key": event.key and event.key.hex(),
        "outcome": event.outcome,
        "status": event.status,
        "ms": round(event.seconds * 1000, 2),
        "message": event.problem and event.problem.message,
    }
    print(json.dumps(fields), file=sys.stderr)


def json_warning(message: str) -> str:
    return json.dumps({"time": iso_time(time.time()), "level": "warning", "message": message})
