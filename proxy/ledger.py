"""The running count from which a run's receipt is made."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from ..store.rows import Stored
from ..traffic.messages import iso_time
from .receipt import (
    MAX_HOSTS,
    OUTCOMES,
    Bypasses,
    FailedResponse,
    Outcome,
    Problem,
    Receipt,
    Rule,
    Step,
    UsedResponse,
    evidence,
    misses_among,
)

_MAX_PROBLEMS = 1000
_MARK_BYTES = 15  # An answer's mark is the start of its digest.


class _Marks:
    """A set of marks, packed into one string of bytes for each pair of first bytes.

    A million marks take 26 MB, against 78 MB in a plain set. Adding one takes 2.5 µs longer.
    """

    def __init__(self) -> None:
        self._packed: dict[bytes, bytes] = {}
        self.size = 0
        self.sum = 0

    def __contains__(self, mark: bytes) -> bool:
        return mark[2:] in self._packed.get(mark[:2], b"")

    def add(self, mark: bytes) -> bool:
        """Add a mark, and return whether it is new."""
        start, rest = mark[:2], mark[2:]
        packed = self._packed.get(start, b"")
        if rest in packed:
            return False
        self._packed[start] = packed + rest
        self.size += 1
        self.sum += int.from_bytes(mark)
        return True


class Ledger:
    """A run's running count of requests, answers and problems."""

    def __init__(self, *, itemised: bool = False) -> None:
        self._counts: Counter[tuple[str, Outcome]] = Counter()
        self._marks = _Marks()
        self._oldest = self._newest = 0
        self._provisional = 0
        self._problems: dict[bytes, Problem] = {}  # by key, with the latest last
        self._items: dict[Hashable, UsedResponse] | None = {} if itemised else None
        self._hosts: dict[str, str] = {}
        self._batches: dict[str, Counter[str]] = {}
        self.failures: list[FailedResponse] = []
        self.steps: list[tuple[float, Step]] = []  # each with the time at which it was asked
        self.bypasses = Bypasses()  # those that a start-up hook has told of
        self.redirects = 0
        self.matched: Counter[Rule] = Counter()
        self.warnings: list[str] = []
        self.also_sources: set[str] = set()  # models that served a source too, such as a search

    def count(self, upstream: str, outcome: Outcome) -> None:
        self._counts[upstream, outcome] += 1

    def count_items(self, upstream: str, *, sent: int = 0, reused: int = 0) -> None:
        """Count the items of one call to the upstream, or those that a batch took from the file."""
        counts = self._batches.setdefault(upstream, Counter())
        counts.update({"calls": 1 if sent else 0, "sent": sent, "reused": reused})

    def used(
        self, upstream: str, key: bytes, stored: Stored, ignored: Mapping[str, str] | None = None
    ) -> None:
        """Note that a stored answer was served.

        Each one counts once, but is listed again for a request that differs in what is ignored.
        """
        mark = stored.digest[:_MARK_BYTES]
        if self._items is not None:
            request = f"{key.hex()[:16]}.{stored.position}"
            ignored, index = ignored or {}, (stored.context and stored.context.index) or None
            self._items[mark, frozenset(ignored.items())] = UsedResponse(
                upstream,
                request,
                mark.hex(),
                stored.recorded_at,
                stored.provisional,
                ignored,
                index,
            )
        if not self._marks.add(mark):
            return
        self._oldest = min(self._oldest or stored.recorded_at, stored.recorded_at)
        self._newest = max(self._newest, stored.recorded_at)
        if stored.provisional:
            self._provisional += 1

    def has_used(self, stored: Stored) -> bool:
        return stored.digest[:_MARK_BYTES] in self._marks

    def met(self, host: str, verdict: str) -> None:
        """Note a host that is no upstream's as `refused`, `blocked`, `allowed` or `passed`."""
        if len(self._hosts) < MAX_HOSTS:
            self._hosts[host] = verdict

    def failed(self, key: bytes, problem: Problem) -> None:
        """Note a request that got no proper answer. Only the latest thousand are kept."""
        if earlier := self._problems.pop(key, None):
            problem = replace(problem, count=earlier.count + 1)
        self._problems[key] = problem
        if len(self._problems) > _MAX_PROBLEMS:
            del self._problems[next(iter(self._problems))]

    def answered(self, key: bytes) -> None:
        """Forget a request's problem, since a retry that succeeds mends the failure before it."""
        self._problems.pop(key, None)

    def problem(self, key: bytes) -> Problem | None:
        return self._problems.get(key)

    def receipt(self, further: Sequence[Problem] = ()) -> Receipt:
        """Return the counts so far. `Run.receipt` adds the run's plan and snapshot."""
        total: dict[str, int] = dict.fromkeys(OUTCOMES, 0)
        by_upstream: dict[str, dict[str, int]] = {}
        for (upstream, outcome), number in sorted(self._counts.items()):
            total[outcome] += number
            by_upstream.setdefault(upstream, dict.fromkeys(OUTCOMES, 0))[outcome] = number
        problems = (*self._problems.values(), *further)
        return Receipt(
            snapshot=None,
            snapshot_id=None,
            counts=total,
            upstreams=by_upstream,
            hosts=dict(sorted((self.bypasses.hosts | self._hosts).items())),
            strays=self.bypasses.strays,
            oldest=iso_time(self._oldest) if self._marks.size else None,
            newest=iso_time(self._newest) if self._marks.size else None,
            provisional=self._provisional,
            evidence=evidence(self._marks.sum),
            misses=misses_among(problems),
            matched=dict(sorted(self.matched.items())),
            batches={name: dict(counts) for name, counts in sorted(self._batches.items())},
            answers=self._marks.size,
            items=None if self._items is None else tuple(self._items.values()),
            failures=tuple(self.failures),
            steps=tuple(step for _, step in sorted(self.steps, key=lambda pair: pair[0])),
            redirects=self.redirects,
            problems=problems,
            warnings=tuple(self.warnings),
        )
