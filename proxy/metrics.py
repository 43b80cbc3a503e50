"""Counts and latencies of all runs, in Prometheus's text format."""

from bisect import bisect_left
from itertools import accumulate

from .receipt import Outcome

_BOUNDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0)


class _Histogram:
    __slots__ = ("buckets", "seconds")

    def __init__(self) -> None:
        self.buckets = [0] * (len(_BOUNDS) + 1)
        self.seconds = 0.0


class Metrics:
    def __init__(self) -> None:
        self._series: dict[tuple[str, Outcome], _Histogram] = {}

    def observe(self, upstream: str, outcome: Outcome, seconds: float) -> None:
        series = self._series.get((upstream, outcome)) or self._series.setdefault((upstream, outcome), _Histogram())
        series.buckets[bisect_left(_BOUNDS, seconds)] += 1
        series.seconds += seconds

    def text(self) -> str:
        # The names of upstreams hold nothing that a label would need escaped.
        series = {f'upstream="{u}",outcome="{o}"': each for (u, o), each in sorted(self._series.items())}
        requests, duration = "ragsnap_requests_total", "ragsnap_request_duration_seconds"
        lines = [f"# HELP {requests} Requests by upstream and outcome.", f"# TYPE {requests} counter"]
        lines += [f"{requests}{{{labels}}} {sum(each.buckets)}" for labels, each in series.items()]
        lines += [f"# HELP {duration} From a request's head to its answer.", f"# TYPE {duration} histogram"]
        for labels, each in series.items():
            below = zip((*_BOUNDS, "+Inf"), accumulate(each.buckets), strict=True)
            lines += [f'{duration}_bucket{{{labels},le="{bound}"}} {number}' for bound, number in below]
            lines += [f"{duration}_sum{{{labels}}} {each.seconds}", f"{duration}_count{{{labels}}} {sum(each.buckets)}"]
        return "\n".join([*lines, ""])
