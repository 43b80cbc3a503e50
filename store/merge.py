"""New snapshots from old ones: the union of several, and one under other match rules."""

import heapq
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from ..traffic.context import Context
from ..traffic.credentials.answers import redact_answer
from ..traffic.credentials.values import Known
from ..traffic.errors import CheckFailed
from ..traffic.key import Matcher
from ..traffic.messages import Exchange, describe, iso_time
from ..traffic.protocols.batch import have_same_results, is_part
from ..traffic.text import count
from ..traffic.upstream import StoredUpstream, Upstream, unaddressed
from .rows import stored_form
from .snapshot import Snapshot
from .userfiles.environment import secret_values
from .verify import verified, verify
from .writer import Contents, Written, create

Prefer = Literal["first", "newest"] | None
_LISTED = 20
# These rules change no key, so a snapshot that leaves one unset can take another's.
_TOLERANCES = ("clock", "unordered_lines", "batches")
_log = logging.getLogger("ragsnap")


@dataclass(frozen=True, slots=True)
class _Candidate:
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


class _Stated(NamedTuple):
    """An upstream as one source has it."""

    source: str
    upstream: StoredUpstream


class Conflicts(CheckFailed):
    """Some requests have different good answers. `summary` lists them, without the advice."""

    def __init__(self, number: int, listed: list[str]) -> None:
        requests = count(number, "request has", "requests have")
        lines = [f"{requests} different good answers, so nothing was written:", *listed]
        if number > len(listed):
            lines.append(f"  and {number - len(listed):,} more")
        self.summary = "\n".join(lines)
        super().__init__(f"{self.summary}\nDecide with --prefer first or --prefer newest.")


def _are_equal(rivals: list[_Candidate]) -> bool:
    """An item that was cut from two different batches is the same if its results are."""
    if len({each.digests for each in rivals}) == 1:
        return True
    answers = [exchange.answer for each in rivals for exchange in each.exchanges]
    shapes = (each.upstream.batch(each.exchanges[0].request) for each in rivals)
    shape = next(filter(None, shapes), None)
    return shape is not None and any(map(is_part, answers)) and have_same_results(answers, shape)


def _winner(group: list[_Candidate], prefer: Prefer) -> _Candidate | None:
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
            rivals, key=lambda each: (bool(each.exchanges[0].context), each.time, each.details)
        )
    if good and prefer is None:
        return None
    if prefer == "first":
        return rivals[0]
    in_fixed_order = sorted(rivals, key=lambda each: each.details)
    return max(in_fixed_order, key=lambda each: (each.time, each.digests))


def _with_all_marks(winner: _Candidate, group: list[_Candidate]) -> Iterator[Exchange]:
    """Yield the winner's exchanges, with the marks of all candidates that have its answers."""
    equals = [each for each in group if each is winner or _are_equal([each, winner])]
    for number, exchange in enumerate(winner.exchanges):
        same = [each.exchanges[number] for each in equals]
        versions = sorted({mark for each in same for mark in each.versions})
        runs = sorted({mark for each in same for mark in each.runs})
        yield replace(exchange, versions=tuple(versions), runs=tuple(runs))


def _by_turn(group: list[_Candidate]) -> Iterable[list[_Candidate]]:
    """Split the answers to a request into those that are rivals: for one turn, in one state."""
    if len(group) == 1:
        return [group]
    turns: dict[Context, list[_Candidate]] = {}
    for candidate in group:
        own: dict[Context, list[Exchange]] = {}
        for exchange in candidate.exchanges:
            own.setdefault(replace(exchange.context or Context(), role="read"), []).append(exchange)
        for turn, exchanges in own.items():
            turns.setdefault(turn, []).append(replace(candidate, exchanges=exchanges))
    return turns.values()


def _in_order(exchanges: list[Exchange]) -> Iterator[Exchange]:
    """Answers with no context come first, since their position is their turn."""
    exchanges.sort(key=lambda each: (bool(each.context), each.position, str(each.context)))
    return (replace(each, position=number) for number, each in enumerate(exchanges))


def _conflict_line(group: list[_Candidate]) -> str:
    good = [each for each in group if each.is_good]
    sources = ", ".join(f"{each.source} ({iso_time(each.time)})" for each in good)
    return f"  {good[0].key.hex()[:12]} {describe(good[0].exchanges[0].request)}: {sources}"


def _settled(groups: Iterable[list[_Candidate]], prefer: Prefer) -> Iterator[Exchange]:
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
            yield from kept if len(group) == 1 else _in_order(kept)
    if conflicts:
        raise Conflicts(conflicts, listed)


def _shared_rules(
    rules: Sequence[Mapping[str, StoredUpstream]], names: Sequence[str]
) -> dict[str, StoredUpstream]:
    by_name: dict[str, list[_Stated]] = {}
    for upstreams, source in zip(rules, names, strict=True):
        for name, upstream in upstreams.items():
            by_name.setdefault(name, []).append(_Stated(source, upstream))
    return {name: _shared_upstream(stated) for name, stated in by_name.items()}


def _shared_upstream(stated: list[_Stated]) -> StoredUpstream:
    first_source, shared = stated[0]
    for source, upstream in stated:
        if upstream.rules.for_keys() != shared.rules.for_keys():
            _check_compatible(shared, upstream, f"{first_source} and {source}")
        # Any fixed choice of preset will do, as long as the snapshots' order has no part in it.
        preset = max(upstream.preset, shared.preset, key=lambda preset: preset or "")
        rules = shared.rules.extended(upstream.rules)
        if upstream.rules.ignore != rules.ignore:
            rules = rules.model_copy(update={"ignore": rules.ignore | upstream.rules.ignore})
        shared = StoredUpstream(shared.name, preset, rules)
    tolerance = {rule: _shared_setting(stated, rule) for rule in _TOLERANCES}
    return replace(shared, rules=shared.rules.model_copy(update=tolerance))


def _shared_setting(stated: list[_Stated], rule: str) -> object:
    """Return the one value that a rule has wherever it is set."""
    source_of: dict[object, str] = {}
    for source, upstream in stated:
        if (value := getattr(upstream.rules, rule)) is not None:
            source_of.setdefault(value, source)
        if len(source_of) > 1:
            raise _rules_differ(upstream.name, " and ".join(source_of.values()), [rule])
    return next(iter(source_of), None)


def _rules_differ(upstream: str, sources: str, parts: list[str]) -> CheckFailed:
    return CheckFailed(
        f"The match rules for '{upstream}' differ between {sources}, in {', '.join(parts)}. "
        "Apply your config's to each with `ragsnap snapshot rekey S --into NEW`."
    )


def _check_compatible(one: StoredUpstream, other: StoredUpstream, sources: str) -> None:
    """Two snapshots' rules may differ only in what their preset gained between the recordings."""
    ours, theirs = one.updated_rules.for_keys(), other.updated_rules.for_keys()
    if differing := [part for part, value in ours if value != getattr(theirs, part)]:
        raise _rules_differ(one.name, sources, differing)
    if unstored := sorted(set(one.rules.headers) ^ set(other.rules.headers)):
        _log.warning(
            "Only one of %s stored the header %s for '%s'. The other's requests will miss if "
            "they are sent with it.",
            sources,
            ", ".join(unstored),
            one.name,
        )


def _candidates(snapshot: Snapshot, name: str) -> Iterator[_Candidate]:
    upstreams = snapshot.upstreams()
    for _, group in groupby(verified(snapshot), lambda exchange: exchange.key):
        exchanges = list(group)
        yield _Candidate(name, exchanges, upstreams[exchanges[0].request.upstream])


def unrecorded_in(snapshots: Iterable[Snapshot]) -> list[str]:
    return sorted({place for snapshot in snapshots for place in snapshot.unrecorded()})


def _ignores_less(snapshot: Snapshot, shared: Mapping[str, StoredUpstream]) -> bool:
    """A preset may have come to ignore more since a snapshot was recorded, which moves keys."""
    own = snapshot.upstreams().values()
    return any(each.rules.ignore != shared[each.name].rules.ignore for each in own)


def _moved(candidate: _Candidate, shared: Mapping[str, StoredUpstream]) -> _Candidate:
    """Give a candidate the key that it has under the shared rules."""
    rules = shared[candidate.upstream.name].rules
    if rules.ignore == candidate.upstream.rules.ignore:
        return candidate
    key = Matcher(rules).key(candidate.exchanges[0].request)
    return replace(candidate, exchanges=[replace(each, key=key) for each in candidate.exchanges])


def _by_shared_key(
    snapshot: Snapshot, name: str, shared: Mapping[str, StoredUpstream]
) -> Iterator[_Candidate]:
    if not _ignores_less(snapshot, shared):
        yield from _candidates(snapshot, name)
        return
    upstreams, stored = snapshot.upstreams(), _candidates(snapshot, name)
    for move in sorted(_Move(_moved(each, shared).key, each.time, each.key) for each in stored):
        exchanges = [replace(each, key=move.new_key) for each in snapshot.exchanges(move.old_key)]
        yield _Candidate(name, exchanges, upstreams[exchanges[0].request.upstream])


@contextmanager
def union(
    paths: Sequence[Path], prefer: Prefer = None, *, names: Sequence[str] = ()
) -> Iterator[Contents]:
    """Open snapshots, and give their union. Messages call them by `names`, if there are any."""
    with ExitStack() as stack:
        snapshots = [stack.enter_context(Snapshot(path)) for path in paths]
        for snapshot in snapshots:
            stack.enter_context(snapshot.steady())
        names = names or [snapshot.name for snapshot in snapshots]
        shared = _shared_rules([snapshot.upstreams() for snapshot in snapshots], names)
        sources = map(partial(_by_shared_key, shared=shared), snapshots, names)
        in_order = heapq.merge(*sources, key=lambda each: each.key)
        groups = (list(group) for _, group in groupby(in_order, lambda each: each.key))
        yield Contents(shared, _settled(groups, prefer), unrecorded_in(snapshots))


def merge(paths: Sequence[Path], into: Path, prefer: Prefer = None) -> Written:
    with union(paths, prefer) as contents:
        snapshot_id = create(into, contents.upstreams, contents.exchanges, contents.unrecorded)
    return Written(str(into), snapshot_id)


class _Move(NamedTuple):
    """Where a request goes. Of those that come to share a key, the oldest sorts first."""

    new_key: bytes
    recorded_at: int
    old_key: bytes


def _new_rules(snapshot: Snapshot, local: Mapping[str, Upstream]) -> dict[str, Upstream]:
    """Choose each upstream's rules: the config's, or else today's rules of its preset.

    An upstream that has neither is left out, and keeps the rules that it has.
    """
    chosen = {}
    for name, stored in snapshot.upstreams().items():
        if name in local:
            chosen[name] = local[name]
        elif stored.preset:
            chosen[name] = unaddressed(stored.preset)
    return chosen


def rekey(snapshot: Snapshot, into: Path, local: Mapping[str, Upstream], prefer: Prefer) -> Written:
    """Write a copy under the config's match rules. Both the old and the new redaction apply."""
    new_rules = _new_rules(snapshot, local)
    upstreams = snapshot.upstreams()
    for name, rules in new_rules.items():
        upstreams[name] = StoredUpstream(name, rules.preset, rules.matching())
    known = Known(secret_values())
    matchers = {name: Matcher(upstream.rules, known) for name, upstream in upstreams.items()}

    def rekeyed(old: Exchange) -> Exchange:
        name = old.request.upstream
        keyed = matchers[name].identify(old.request)
        answer = redact_answer(old.answer, new_rules.get(name, unaddressed(None)), keyed.secrets)
        return replace(old, key=keyed.key, request=keyed.request, answer=answer)

    def candidate(move: _Move) -> _Candidate:
        exchanges = [rekeyed(old) for old in snapshot.exchanges(move.old_key)]
        upstream = upstreams[exchanges[0].request.upstream]
        return _Candidate(f"key {move.old_key.hex()[:12]}", exchanges, upstream)

    with snapshot.steady():
        verify(snapshot)
        moves = []
        for entry in snapshot.requests():
            new_key = matchers[entry.request.upstream].identify(entry.request).key
            moves.append(_Move(new_key, entry.recorded_at, entry.key))
        by_new_key = groupby(sorted(moves), lambda move: move.new_key)
        groups = ([candidate(move) for move in group] for _, group in by_new_key)
        snapshot_id = create(into, upstreams, _settled(groups, prefer), snapshot.unrecorded())
    _warn_of_unstored(snapshot, new_rules)
    return Written(str(into), snapshot_id)


def _warn_of_unstored(snapshot: Snapshot, new_rules: Mapping[str, Upstream]) -> None:
    """Warn where the new rules match on a header or a field that was never stored."""
    stored = snapshot.upstreams()
    for name, rules in new_rules.items():
        old, new = stored[name].rules, rules.matching()
        unstored = set(new.headers) - {*old.headers, "accept", "content-type"}
        drops_a_credential = new.credentials != new.credentials | old.credentials
        if unstored or drops_a_credential:
            _log.warning(
                "'%s' now matches on %s, which %s did not store. Such requests will miss.",
                name,
                ", ".join(sorted(unstored)) or "fields that were credentials",
                snapshot.name,
            )
