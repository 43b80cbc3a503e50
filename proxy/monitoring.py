"""Observers of finished requests: the log, for people or for programs, and Prometheus's metrics."""

import json
import sys
import time
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from ..traffic.messages import Request, describe, iso_time
from ..traffic.text import printable
from .receipt import Outcome, Problem
from .runs import DEFAULT

_BOUNDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0)


@dataclass(frozen=True, slots=True)
class Event:
    """One finished request, free of credentials."""

    run: str
    upstream: str
    outcome: Outcome
    status: int | None  # None if the connection was cut
    seconds: float
    request: Request | None  # None if it could not be read
    key: bytes | None
    problem: Problem | None


Observer = Callable[[Event], None]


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


class _Histogram:
    __slots__ = ("buckets", "seconds")

    def __init__(self) -> None:
        self.buckets = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0


class Metrics:
    def __init__(self) -> None:
        self._series: dict[tuple[str, Outcome], _Histogram] = {}

    def observe(self, upstream: str, outcome: Outcome, seconds: float) -> None:
        series = self._series.get((upstream, outcome)) or self._series.setdefault(
            (upstream, outcome), _Histogram()
        )
        series.buckets[bisect_left(_BOUNDS, seconds)] += 1
        series.seconds += seconds

    def text(self) -> str:
        # The names of upstreams hold nothing that a label would need escaped.
        series = {
            f'upstream="{u}",outcome="{o}"': each for (u, o), each in sorted(self._series.items())
        }
        requests, duration = "ragsnap_requests_total", "ragsnap_request_duration_seconds"
        lines = [
            f"# HELP {requests} Requests by upstream and outcome.",
            f"# TYPE {requests} counter",
        ]
        lines += [f"{requests}{{{labels}}} {sum(each.buckets)}" for labels, each in series.items()]
        lines += [
            f"# HELP {duration} From a request's head to its answer.",
            f"# TYPE {duration} histogram",
        ]
        for labels, each in series.items():
            below = zip((*_BOUNDS, "+Inf"), accumulate(each.buckets), strict=True)
            lines += [
                f'{duration}_bucket{{{labels},le="{bound}"}} {number}' for bound, number in below
            ]
            lines += [
                f"{duration}_sum{{{labels}}} {each.seconds}",
                f"{duration}_count{{{labels}}} {sum(each.buckets)}",
            ]
        return "\n".join([*lines, ""])
