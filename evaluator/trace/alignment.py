"""Lines up the steps of one case in two reports, and finds where they diverge.

Order does not count, since concurrent requests reach the proxy in any order. Answers are compared
by the hashes in the reports, so the two may have different snapshots, or none at hand.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import islice
from typing import Literal

from ...traffic.protocols.pages import SITES
from ..reports.model import Report, Result
from ..reports.steps import ReportStep

Kind = Literal[
    "same",
    "alike",  # the answers differ only in what says nothing, such as a request's id
    "unknown",  # the same request, with an answer that was not stored
    "asked",  # another request, or one that only one of the two made
    "answered",  # the same request got another answer
    "failed",  # the same request got an answer in only one of the two
]

_CANDIDATES = 12  # for the partner of a changed request, which keeps a long case quick


@dataclass(frozen=True, slots=True)
class AnsweredStep:
    """A step, with the hash of each stored answer to it."""

    number: int  # counted from 1
    step: ReportStep
    answer: tuple[str, ...] | None = None

    @property
    def request(self) -> Hashable:
        return self.step.upstream, *sorted(self.step.items or [self.step.key])

    @property
    def route(self) -> Hashable:
        """Return what two requests share if one may stand in the other's place."""
        if self.step.upstream == SITES:
            return self.step.upstream
        return self.step.upstream, *self.step.request.partition("?")[0].split()[:2]

    @property
    def has_failed(self) -> bool:
        return self.step.outcome in ("miss", "error")


@dataclass(frozen=True, slots=True)
class AlignedRow:
    a: AnsweredStep | None
    b: AnsweredStep | None
    kind: Kind

    @property
    def differs(self) -> bool:
        return self.kind in ("asked", "answered", "failed")


Alike = Callable[[AnsweredStep, AnsweredStep], bool]


def calls_of(report: Report, result: Result) -> list[AnsweredStep]:
    upstreams = report.sources.upstreams if report.sources else {}

    def answer(step: ReportStep) -> tuple[str, ...] | None:
        if not step.is_stored or step.upstream not in upstreams:
            return None
        known = upstreams[step.upstream].answers
        keys = sorted(step.items or [step.key])
        hashes = tuple(known.get(f"{key[:16]}.{step.position}", "") for key in keys)
        return hashes if all(hashes) else None

    return [
        AnsweredStep(number, step, answer(step))
        for number, step in enumerate(result.steps or (), 1)
    ]


def align(
    a: Sequence[AnsweredStep], b: Sequence[AnsweredStep], alike: Alike = lambda a, b: False
) -> list[AlignedRow]:
    """Return a row for each step or pair of steps, in the order of `a`.

    `alike` is asked about answers whose bytes differ.
    """
    rows = _same_requests(a, b, alike)
    # A changed request is paired first with one in its own place, and then with one nearby. It
    # never moves past a changed answer, which would turn cause and effect around.
    rows += _changed_requests(a, b, rows, fences=rows)
    fences = [row for row in rows if row.kind in ("answered", "failed")]
    rows += _changed_requests(a, b, rows, fences)
    return _in_order(a, b, rows)


def first_divergence(rows: Sequence[AlignedRow]) -> int | None:
    """Return the index of the first row in which the two differ."""
    return next((index for index, row in enumerate(rows) if row.differs), None)


def _same_requests(
    a: Sequence[AnsweredStep], b: Sequence[AnsweredStep], alike: Alike
) -> list[AlignedRow]:
    waiting: dict[Hashable, list[AnsweredStep]] = defaultdict(list)
    for call in b:
        waiting[call.request].append(call)
    rows = []
    for call in a:
        if others := waiting[call.request]:
            other = others.pop(0)
            rows.append(AlignedRow(call, other, _kind(call, other, alike)))
    return rows


def _kind(a: AnsweredStep, b: AnsweredStep, alike: Alike) -> Kind:
    if a.has_failed or b.has_failed:
        return "same" if a.has_failed and b.has_failed else "failed"
    if a.answer is None or b.answer is None:
        return "unknown" if a.step.status == b.step.status else "answered"
    if a.answer == b.answer:
        return "same"
    return "alike" if a.step.status == b.step.status and alike(a, b) else "answered"


def _changed_requests(
    a: Sequence[AnsweredStep],
    b: Sequence[AnsweredStep],
    rows: Sequence[AlignedRow],
    fences: Sequence[AlignedRow],
) -> list[AlignedRow]:
    left = _left_over(a, (row.a for row in rows), (row.a for row in fences))
    right = _left_over(b, (row.b for row in rows), (row.b for row in fences))
    paired = []
    for group, calls in left.items():
        ours, theirs = list(calls), right.get(group, [])
        # The shorter side chooses, so that an added request does not take a changed one's place.
        is_turned = len(theirs) < len(ours)
        choosing, offered = (theirs, ours) if is_turned else (ours, theirs)
        for call in choosing:
            other = _take_nearest(call, offered)
            paired.append(
                AlignedRow(other, call, "asked") if is_turned else AlignedRow(call, other, "asked")
            )
    return paired


def _left_over(
    calls: Sequence[AnsweredStep],
    taken: Iterable[AnsweredStep | None],
    fences: Iterable[AnsweredStep | None],
) -> dict[Hashable, list[AnsweredStep]]:
    """Group the calls that have no partner by their route and by the fences before them."""
    paired = {call.number for call in taken if call}
    fenced = {call.number for call in fences if call}
    groups: dict[Hashable, list[AnsweredStep]] = defaultdict(list)
    passed = 0
    for call in calls:
        if call.number in fenced:
            passed += 1
        if call.number not in paired:
            groups[passed, call.route].append(call)
    return groups


def _take_nearest(call: AnsweredStep, offered: list[AnsweredStep]) -> AnsweredStep:
    words = call.step.request.split()
    likeness = [
        SequenceMatcher(None, words, other.step.request.split()).ratio()
        for other in islice(offered, _CANDIDATES)
    ]
    return offered.pop(likeness.index(max(likeness)))


def _in_order(
    a: Sequence[AnsweredStep], b: Sequence[AnsweredStep], pairs: Sequence[AlignedRow]
) -> list[AlignedRow]:
    """Put a step that only `b` has behind every step that came before it there."""
    by_a = {row.a.number: row for row in pairs if row.a}
    partners = {row.b.number: row.a.number for row in pairs if row.a and row.b}
    behind: dict[int, list[AlignedRow]] = defaultdict(list)
    latest = 0
    for call in b:
        if call.number in partners:
            latest = max(latest, partners[call.number])
        else:
            behind[latest].append(AlignedRow(None, call, "asked"))
    rows = behind[0]
    for call in a:
        rows += [by_a.get(call.number) or AlignedRow(call, None, "asked"), *behind[call.number]]
    return rows
