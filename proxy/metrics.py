"""What Prometheus reads from a proxy."""

from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from .receipt import Outcome

_LABELS = ("upstream", "outcome")
_BOUNDS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0)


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
