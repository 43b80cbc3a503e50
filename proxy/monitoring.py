"""One line for each request, for people or for programs."""

import json
import sys
import time

from ..traffic.messages import describe, iso_time
from ..traffic.text import printable
from .request.handler import Event
from .runs import DEFAULT


def text_line(event: Event) -> None:
    run = "" if event.run == DEFAULT else f"@{event.run} "
    request = describe(event.request) if event.request else event.upstream
    line = (
        f"{time.strftime('%H:%M:%S')} {event.outcome:<8} {event.status or 'cut'} "
        f"{event.seconds * 1000:5.0f} ms  {run}{request}"
    )
    if problem := event.problem:
        near = problem.nearest
        line += f"  -> {printable('; '.join(map(str, near.differences[:2])) if near else problem.message)}"
    print(line, file=sys.stderr)


def json_line(event: Event) -> None:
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
