"""What a run saw: the statement of sources behind every score.

A run keeps a `Ledger` while it serves, and a `Receipt` is a frozen copy of it. This module imports
little, so that `ragsnap status` feels instant.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from hashlib import sha256
from typing import Any, Literal, Self, get_args

from ..traffic.bill import Bill
from ..traffic.difference import Difference
from ..traffic.text import first_few

Outcome = Literal["hit", "recorded", "live", "miss", "approximate", "error"]
# By these rules, a request that is not the recorded one may hit.
Rule = Literal["clock", "lines", "items", "order", "placeholder"]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

MAX_HOSTS = 1000
_NAMED_BYPASSES = 10


@dataclass(frozen=True, slots=True)
class Nearest:
    """The recorded request that is most like one that missed."""

    key: str
    request: str
    differences: list[Difference]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        differences = [
            Difference(each["field"], each["recorded"], each["asked"])
            for each in data["differences"]
        ]
        return cls(data["key"], data["request"], differences)


@dataclass(frozen=True, slots=True)
class Problem:
    """A request that got no proper answer."""

    code: str  # miss, refused, outage, unreachable, timeout, ...
    key: str
    upstream: str
    request: str
    message: str
    nearest: Nearest | None = None
    count: int = 1  # how often the request failed
    # The message holds these too. They are for lists, which show `nearest` in its place.
    item: str | None = None  # which item of a batch missed
    advice: str | None = None  # what would mend this miss in particular

    @property
    def is_miss(self) -> bool:
        return self.code == "miss"

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            code=data["code"],
            key=data["key"],
            upstream=data["upstream"],
            request=data["request"],
            message=data["message"],
            nearest=Nearest.from_json(data["nearest"]) if data["nearest"] else None,
            count=data["count"],
            item=data.get("item"),
            advice=data.get("advice"),
        )


@dataclass(frozen=True, slots=True)
class UsedResponse:
    """A stored answer that a run was given."""

    upstream: str
    request: str  # the start of the key, a dot, and the position in the key's sequence
    answer: str  # the answer's mark, in hex
    recorded_at: int
    provisional: bool
    # This maps each field of the request that does not count for the key to a hash of its value.
    ignored: Mapping[str, str] = field(default_factory=dict)
    index: str | None = None  # the fingerprint that its recording stated of what the service held

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            upstream=data["upstream"],
            request=data["request"],
            answer=data["answer"],
            recorded_at=data["recorded_at"],
            provisional=data["provisional"],
            ignored=data.get("ignored", {}),
            index=data.get("index"),
        )


@dataclass(frozen=True, slots=True)
class FailedResponse:
    """An answer, stored or live, that reports a failure."""

    upstream: str
    key: str
    message: str
    may_be_dead_page: bool  # if so, the service itself may be in order

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["upstream"], data["key"], data["message"], data["may_be_dead_page"])


@dataclass(frozen=True, slots=True, kw_only=True)
class Step:
    """One request of a run, and what it took."""

    upstream: str
    key: str  # under which its answer is stored, or else the request's own
    outcome: Outcome
    ms: int | None  # what the upstream took, even in replay. Format 1 does not have it.
    request: str
    status: int | None
    position: int  # of the answer in a sequence
    items: tuple[str, ...]  # the keys of a batch's items, which are stored in its place
    match: Rule | None
    model: bool
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None  # the upstream's `price`, whether it was paid now or saved
    currency: str | None
    tokenless: bool = False  # it went to a model and took no tokens, as when it only counts them
    bill: Bill | None = None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        known: dict[str, Any] = {f.name: data[f.name] for f in fields(cls) if f.name in data}
        known["bill"] = Bill.from_json(data["bill"]) if data.get("bill") else None
        known["items"] = tuple(known["items"])
        return cls(**known)


@dataclass(frozen=True, slots=True, order=True)
class Bypass:
    """A place that a pipeline connected to without going through the proxy."""

    address: str
    port: int
    program: str

    @property
    def place(self) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"{host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.place} ({self.program})"


class Bypasses:
    """What the watch over one pipeline's processes has found."""

    def __init__(self) -> None:
        self._allowed: dict[Bypass, bool] = {}  # for each, whether `allow_hosts` names it
        self.denied = False  # the system did not show the connections of some process

    def lacks(self, bypass: Bypass) -> bool:
        return bypass not in self._allowed and len(self._allowed) < MAX_HOSTS

    def add(self, bypass: Bypass, *, allowed: bool) -> None:
        self._allowed[bypass] = allowed or self._allowed.get(bypass, False)

    def include(self, receipt: "Receipt") -> None:
        """Add what a hook has told. It knows hosts' names, so its `allowed` beats the watch's."""
        self._allowed |= dict.fromkeys(receipt.strays, False)
        for bypass in self._allowed:
            self._allowed[bypass] |= receipt.hosts.get(bypass.place) == "allowed"

    @property
    def strays(self) -> tuple[Bypass, ...]:
        return tuple(sorted(bypass for bypass, allowed in self._allowed.items() if not allowed))

    @property
    def hosts(self) -> dict[str, str]:
        """Those in `allow_hosts`, as a receipt lists them."""
        return {bypass.place: "allowed" for bypass, allowed in self._allowed.items() if allowed}

    @property
    def warnings(self) -> list[str]:
        warnings = []
        if strays := self.strays:
            warnings.append(
                f"The pipeline went around the proxy to {first_few(strays, _NAMED_BYPASSES)}. "
                "That traffic is live: it is neither recorded nor replayed. "
                "Have its client use HTTPS_PROXY or "
                "RAGSNAP_<UPSTREAM>_URL, and pass those on to any process that it starts."
            )
        if self.denied:
            warnings.append(
                "The system did not show the connections of all the pipeline's processes, "
                "so traffic that goes around the proxy may have gone unnoticed."
            )
        return warnings


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """What one run asked for, and where the answers came from."""

    snapshot: str | None
    snapshot_id: str | None
    counts: Mapping[str, int]  # requests by outcome
    upstreams: Mapping[str, Mapping[str, int]]  # the same, for each upstream that was asked
    hosts: Mapping[str, str]  # those that are no upstream's: refused, allowed or passed
    oldest: str | None  # when the oldest answer was recorded
    newest: str | None
    provisional: int  # how many of the answers record a failure, such as a dead page
    evidence: str  # a hash of the answers, whatever their order
    misses: tuple[str, ...]  # the message of each problem that is a miss
    run: str = "default"
    mode: str = "replay"
    modes: Mapping[str, str] = field(default_factory=dict)  # by upstream
    approximate: bool = False
    models: tuple[str, ...] = ()  # the upstreams that are models, and so not sources
    matched: Mapping[str, int] = field(default_factory=dict)  # hits that were not exact, by rule
    # By upstream, the items of batches that were `sent`, in how many `calls`, and those `reused`.
    batches: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    strays: tuple[Bypass, ...] = ()  # known only where ragsnap started the pipeline
    unrecorded: tuple[str, ...] = ()  # the strays of the snapshot's recordings
    answers: int = 0  # how many different stored answers were used
    items: tuple[UsedResponse, ...] | None = None  # those answers, if the run is itemised
    failures: tuple[FailedResponse, ...] = ()  # one for each time, if the run is itemised
    steps: tuple[Step, ...] = ()  # in the order in which they were asked, if it is itemised
    redirects: int = 0  # how often a site sent the client on to another URL
    problems: tuple[Problem, ...] = ()
    unfinished: int = 0  # requests still in flight
    warnings: tuple[str, ...] = ()

    @property
    def idle_models(self) -> list[str]:
        """The models that got no call, though something else did."""
        return sorted(set(self.models) - self.upstreams.keys()) if self.upstreams else []

    def to_json(self) -> dict[str, Any]:
        """Return the receipt as the control API and `--json` give it."""
        snapshot = {"name": self.snapshot, "id": self.snapshot_id}
        data = {
            "run": self.run,
            "mode": self.mode,
            "modes": dict(self.modes),
            "approximate": self.approximate,
            "models": list(self.models),
            "snapshot": None if self.snapshot is None else snapshot,
            "counts": dict(self.counts),
            "upstreams": {name: dict(counts) for name, counts in self.upstreams.items()},
            "matched": dict(self.matched),
            "batches": {name: dict(counts) for name, counts in self.batches.items()},
            "answers": self.answers,
            "provisional": self.provisional,
            "redirects": self.redirects,
            "oldest": self.oldest,
            "newest": self.newest,
            "evidence": self.evidence,
            "hosts": dict(self.hosts),
            "strays": [asdict(bypass) for bypass in self.strays],
            "unrecorded": list(self.unrecorded),
            "warnings": list(self.warnings),
            "problems": [asdict(problem) for problem in self.problems],
            "unfinished": self.unfinished,
        }
        if self.items is not None:
            data["items"] = [asdict(item) for item in self.items]
            data["failures"] = [asdict(failure) for failure in self.failures]
            data["steps"] = [asdict(step) for step in self.steps]
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read what `to_json` gives. Keys that it does not know are ignored."""
        snapshot = data["snapshot"] or {}
        # An older proxy gives `problems` and `unfinished` on some routes only.
        problems = tuple(map(Problem.from_json, data.get("problems", ())))
        return cls(
            snapshot=snapshot.get("name"),
            snapshot_id=snapshot.get("id"),
            counts=data["counts"],
            upstreams=data["upstreams"],
            hosts=data["hosts"],
            oldest=data["oldest"],
            newest=data["newest"],
            provisional=data["provisional"],
            evidence=data["evidence"],
            misses=misses_among(problems),
            run=data["run"],
            mode=data["mode"],
            modes=data["modes"],
            approximate=data["approximate"],
            models=tuple(data["models"]),
            matched=data.get("matched", {}),
            batches=data.get("batches", {}),
            strays=tuple(
                Bypass(each["address"], each["port"], each["program"])
                for each in data.get("strays", ())
            ),
            unrecorded=tuple(data.get("unrecorded", ())),
            answers=data["answers"],
            items=tuple(map(UsedResponse.from_json, data["items"])) if "items" in data else None,
            failures=tuple(map(FailedResponse.from_json, data.get("failures", ()))),
            steps=tuple(map(Step.from_json, data.get("steps", ()))),
            redirects=data.get("redirects", 0),
            problems=problems,
            unfinished=data.get("unfinished", 0),
            warnings=tuple(data["warnings"]),
        )


def unrecorded_warning(snapshot: str | None, places: Sequence[str]) -> str:
    return (
        f"Snapshot {snapshot} is incomplete: its recording went around the proxy to "
        f"{first_few(places, _NAMED_BYPASSES)}. What came from there is live or missing now. "
        "Send that client through the proxy, and record into a new snapshot."
    )


def idle_models_note(models: Sequence[str]) -> str:
    names = ", ".join(f"'{name}'" for name in models)
    return (
        f"No call reached the model at {names}. If the pipeline uses it, a cache answered, "
        "such as DSPy's on disk, or its client went around the proxy."
    )


def misses_among(problems: tuple[Problem, ...]) -> tuple[str, ...]:
    return tuple(problem.message for problem in problems if problem.is_miss)


def evidence(sum_of_marks: int) -> str:
    """Hash a set of answers. A sum is independent of order, and free to keep up to date."""
    return sha256(str(sum_of_marks).encode()).hexdigest()
