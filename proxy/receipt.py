"""What a run saw: the statement of sources behind every score."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from hashlib import sha256
from typing import Any, Literal, get_args

from ..store.snapshot import Stored
from ..traffic.difference import Difference
from ..traffic.messages import iso_time

Outcome = Literal["hit", "recorded", "live", "miss", "approximate", "error"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

_MAX_PROBLEMS = 1000


@dataclass(frozen=True, slots=True)
class Nearest:
    key: str
    request: str
    differences: list[Difference]


@dataclass(frozen=True, slots=True)
class Problem:
    """A request that got no proper answer."""

    code: str  # miss, refused, outage, unreachable, timeout, ...
    key: str
    upstream: str
    request: str
    message: str
    nearest: Nearest | None = None


class Ledger:
    def __init__(self, *, itemised: bool = False) -> None:
        self._counts: Counter[tuple[str, Outcome]] = Counter()
        # A set of digests, packed by their first bytes: a million take 20 MB in place of 100.
        self._seen: dict[bytes, bytes] = {}
        self._answers = 0
        self._sum = 0
        self._oldest = self._newest = 0
        self._provisional = 0
        self._problems: dict[bytes, tuple[Problem, int]] = {}
        self._items: list[dict[str, Any]] | None = [] if itemised else None
        self._hosts: dict[str, str] = {}
        self.warnings: list[str] = []

    def count(self, upstream: str, outcome: Outcome) -> None:
        self._counts[upstream, outcome] += 1

    def used(self, upstream: str, key: bytes, stored: Stored) -> None:
        start, rest = stored.digest[:2], stored.digest[2:15]
        packed = self._seen.get(start, b"")
        if rest in packed:
            return
        self._seen[start] = packed + rest
        self._answers += 1
        self._sum += int.from_bytes(start + rest)
        self._oldest = min(self._oldest or stored.recorded_at, stored.recorded_at)
        self._newest = max(self._newest, stored.recorded_at)
        self._provisional += stored.provisional
        if self._items is not None:
            self._items.append({
                "upstream": upstream,
                "request": f"{key.hex()[:16]}.{stored.position}",
                "answer": stored.digest[:15].hex(),
                "recorded_at": stored.recorded_at,
                "provisional": stored.provisional,
            })  # fmt: skip

    def met(self, host: str, verdict: str) -> None:
        """A host that is no upstream's: it was `refused`, `allowed` by the config, or `passed` through."""
        if len(self._hosts) < _MAX_PROBLEMS:
            self._hosts[host] = verdict

    def failed(self, key: bytes, problem: Problem) -> None:
        _, times = self._problems.pop(key, (None, 0))
        self._problems[key] = problem, times + 1
        if len(self._problems) > _MAX_PROBLEMS:
            del self._problems[next(iter(self._problems))]

    def answered(self, key: bytes) -> None:
        """A retry that succeeds mends the failure before it."""
        if self._problems:
            self._problems.pop(key, None)

    def problem(self, key: bytes) -> Problem | None:
        return self._problems[key][0] if key in self._problems else None

    def problems(self) -> list[dict[str, Any]]:
        return [asdict(problem) | {"count": times} for problem, times in self._problems.values()]

    def as_json(self) -> dict[str, Any]:
        total = dict.fromkeys(OUTCOMES, 0)
        by_upstream: dict[str, dict[Outcome, int]] = defaultdict(lambda: dict.fromkeys(OUTCOMES, 0))
        for (upstream, outcome), number in self._counts.items():
            total[outcome] += number
            by_upstream[upstream][outcome] += number
        return {
            "counts": total,
            "upstreams": dict(sorted(by_upstream.items())),
            "answers": self._answers,
            "provisional": self._provisional,
            "oldest": iso_time(self._oldest) if self._seen else None,
            "newest": iso_time(self._newest) if self._seen else None,
            "evidence": evidence(self._sum),
            "hosts": dict(sorted(self._hosts.items())),
            "warnings": list(self.warnings),
            **({} if self._items is None else {"items": list(self._items)}),
        }


def evidence(sum_of_marks: int) -> str:
    """A hash of a set. Summing makes it independent of order, and free to keep up to date."""
    return sha256(str(sum_of_marks).encode()).hexdigest()
