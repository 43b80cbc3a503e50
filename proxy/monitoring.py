"""Observers of finished requests: the log, for people or for programs, and Prometheus's metrics."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from ..traffic.messages import Request, describe, iso_time
from ..traffic.text import printable
from .receipt import Outcome, Problem
from .runs import DEFAULT

_LABELS = ("upstream", "outcome")
_BOUNDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0)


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


class Metrics(Collector):
    """Counts and latencies of all runs."""

    def __init__(self) -> None:
        self._durations = Histogram(
            "ragsnap_request_duration_seconds",
            "From a request's head to its answer.",
            _LABELS,
            registry=None,
            buckets=_BOUNDS,
        )
        # Looking a series up by its labels takes longer than counting in it.
        self._series = cache(self._durations.labels)

    def observe(self, upstream: str, outcome: Outcome, seconds: float) -> None:
        self._series(upstream, outcome).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        """The histogram has counted the requests already."""
        requests = CounterMetricFamily(
            "ragsnap_requests", "Requests by upstream and outcome.", labels=_LABELS
        )
        (durations,) = self._durations.collect()
        durations.samples = [s for s in durations.samples if not s.name.endswith("_created")]
        for sample in durations.samples:
            if sample.name.endswith("_count"):
                requests.add_metric([sample.labels[label] for label in _LABELS], sample.value)
        yield from (requests, durations)

    def text(self) -> str:
        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry).decode()
