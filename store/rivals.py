"""Chooses among the recordings that come to share a key, in a merge or a rekey."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal, NamedTuple

from ..traffic.context import Context
from ..traffic.errors import CheckFailed
from ..traffic.messages import Exchange, describe, iso_time
from ..traffic.protocols.batch import have_same_results, is_part
from ..traffic.text import count
from ..traffic.upstream import StoredUpstream
from .rows import stored_form
from .snapshot import Snapshot
from .verify import verified

Prefer = Literal["first", "newest"] | None
_LISTED = 20


@dataclass(frozen=True, slots=True)
class Candidate:
    """The answers that one source has to one request, or to one of its turns."""

    source: str
    exchanges: list[Exchange]
    upstream: StoredUpstream

    @property
    def key(self) -> bytes:
        return self.exchanges[0].key

    @property
    def time(self) -> int:
        return max(exchange.recorded_at for exchange in self.exchanges)

    @property
    def moment(self) -> int:
        return max(exchange.moment for exchange in self.exchanges)

    @property
    def digests(self) -> tuple[bytes, ...]:
        bare = (replace(exchange, position=0, context=None) for exchange in self.exchanges)
        return tuple(stored_form(exchange).digest for exchange in bare)

    @property
    def is_good(self) -> bool:
        return any(not exchange.provisional for exchange in self.exchanges)

    @property
    def details(self) -> str:
        """A text by which equal answers can be put in an order. Their marks have no part."""
        return repr([replace(exchange, versions=(), runs=()) for exchange in self.exchanges])


class Conflicts(CheckFailed):
    """Some requests have different good answers. `summary` lists them, without the advice."""

    def __init__(self, number: int, listed: list[str]) -> None:
        requests = count(number, "request has", "requests have")
        lines = [f"{requests} different good answers, so nothing was written:", *listed]
        if number > len(listed):
            lines.append(f"  and {number - len(listed):,} more")
        self.summary = "\n".join(lines)
        super().__init__(f"{self.summary}\nDecide with --prefer first or --prefer newest.")


def _are_equal(rivals: list[Candidate]) -> bool:
    """An item that was cut from two different batches is the same if its results are."""
    if len({each.digests for each in rivals}) == 1:
        return True
    answers = [exchange.answer for each in rivals for exchange in each.exchanges]
    shapes = (each.upstream.batch(each.exchanges[0].request) for each in rivals)
    shape = next(filter(None, shapes), None)
    return shape is not None and any(map(is_part, answers)) and have_same_results(answers, shape)


def _winner(group: list[Candidate], prefer: Prefer) -> Candidate | None:
    """Choose among the answers to one request, or return None if the user has to.

    Only with `prefer="first"` does the choice depend on the order of the candidates.
    """
    good = [each for each in group if each.is_good]
    rivals = good or group
    if len(rivals) == 1:
        return rivals[0]
    if _are_equal(rivals):
        # An answer with no context also serves the recording in which it was given again.
        return min(
            rivals, key=lambda each: (bool(each.exchanges[0].context), each.moment, each.details)
        )
    if good and prefer is None:
        return None
    if prefer == "first":
        return rivals[0]
    in_fixed_order = sorted(rivals, key=lambda each: each.details)
    return max(in_fixed_order, key=lambda each: (each.moment, each.digests))


def _with_all_marks(winner: Candidate, group: list[Candidate]) -> Iterator[Exchange]:
    """Yield the winner's exchanges, with the marks of all candidates that have its answers."""
    equals = [each for each in group if each is winner or _are_equal([each, winner])]
    for number, exchange in enumerate(winner.exchanges):
        same = [each.exchanges[number] for each in equals]
        versions = sorted({mark for each in same for mark in each.versions})
        runs = sorted({mark for each in same for mark in each.runs})
        yield replace(exchange, versions=tuple(versions), runs=tuple(runs))


def _by_turn(group: list[Candidate]) -> Iterable[list[Candidate]]:
    """Split the answers to a request into those that are rivals: for one turn, in one state."""
    if len(group) == 1:
        return [group]
    turns: dict[Context, list[Candidate]] = {}
    for candidate in group:
        own: dict[Context, list[Exchange]] = {}
        for exchange in candidate.exchanges:
            own.setdefault(replace(exchange.context or Context(), role="read"), []).append(exchange)
        for turn, exchanges in own.items():
            turns.setdefault(turn, []).append(replace(candidate, exchanges=exchanges))
    return turns.values()


def renumbered(exchanges: list[Exchange]) -> Iterator[Exchange]:
    """Answers with no context come first, since their position is their turn."""
    exchanges.sort(key=lambda each: (bool(each.context), each.position, str(each.context)))
    return (replace(each, position=number) for number, each in enumerate(exchanges))


def _conflict_line(group: list[Candidate]) -> str:
    good = [each for each in group if each.is_good]
    sources = ", ".join(f"{each.source} ({iso_time(each.time)})" for each in good)
    return f"  {good[0].key.hex()[:12]} {describe(good[0].exchanges[0].request)}: {sources}"


def settled(groups: Iterable[list[Candidate]], prefer: Prefer) -> Iterator[Exchange]:
    """Yield the exchanges of each group's winner. Raise Conflicts at the end if some had none."""
    conflicts = 0
    listed = []
    for group in groups:
        kept: list[Exchange] = []
        for rivals in _by_turn(group):
            if (winner := _winner(rivals, prefer)) is None:
                conflicts += 1
                if conflicts <= _LISTED:
                    listed.append(_conflict_line(rivals))
                break
            kept += _with_all_marks(winner, rivals)
        if not conflicts:
            yield from kept if len(group) == 1 else renumbered(kept)
    if conflicts:
        raise Conflicts(conflicts, listed)


class Move(NamedTuple):
    """Where a request goes. Of those that come to share a key, the oldest sorts first."""

    new_key: bytes
    recorded_at: int
    old_key: bytes


def candidates_in(snapshot: Snapshot, name: str) -> Iterator[Candidate]:
    upstreams = snapshot.upstreams()
    for _, group in groupby(verified(snapshot), lambda exchange: exchange.key):
        exchanges = list(group)
        yield Candidate(name, exchanges, upstreams[exchanges[0].request.upstream])
