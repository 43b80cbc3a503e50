"""The union of several snapshots."""

import heapq
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ..traffic.errors import CheckFailed
from ..traffic.key import Matcher
from ..traffic.upstream import StoredUpstream
from .rivals import Candidate, Move, Prefer, candidates_in, settled
from .snapshot import Snapshot
from .writer import Contents, Written, create

# These rules change no key, so a snapshot that leaves one unset can take another's.
_TOLERANCES = ("clock", "unordered_lines", "batches")
_log = logging.getLogger("ragsnap")


class _Stated(NamedTuple):
    """An upstream as one source has it."""

    source: str
    upstream: StoredUpstream


def shared_rules(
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


def unrecorded_in(snapshots: Iterable[Snapshot]) -> list[str]:
    return sorted({place for snapshot in snapshots for place in snapshot.unrecorded()})


def ignores_less(snapshot: Snapshot, shared: Mapping[str, StoredUpstream]) -> bool:
    """A preset may have come to ignore more since a snapshot was recorded, which moves keys."""
    own = snapshot.upstreams().values()
    return any(each.rules.ignore != shared[each.name].rules.ignore for each in own)


def under_rules(candidate: Candidate, shared: Mapping[str, StoredUpstream]) -> Candidate:
    """Give a candidate the key that it has under the shared rules."""
    rules = shared[candidate.upstream.name].rules
    if rules.ignore == candidate.upstream.rules.ignore:
        return candidate
    key = Matcher(rules).key(candidate.exchanges[0].request)
    return replace(candidate, exchanges=[replace(each, key=key) for each in candidate.exchanges])


def _by_shared_key(
    snapshot: Snapshot, name: str, shared: Mapping[str, StoredUpstream]
) -> Iterator[Candidate]:
    if not ignores_less(snapshot, shared):
        yield from candidates_in(snapshot, name)
        return
    upstreams, stored = snapshot.upstreams(), candidates_in(snapshot, name)
    for move in sorted(Move(under_rules(each, shared).key, each.time, each.key) for each in stored):
        exchanges = [replace(each, key=move.new_key) for each in snapshot.exchanges(move.old_key)]
        yield Candidate(name, exchanges, upstreams[exchanges[0].request.upstream])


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
        shared = shared_rules([snapshot.upstreams() for snapshot in snapshots], names)
        sources = map(partial(_by_shared_key, shared=shared), snapshots, names)
        in_order = heapq.merge(*sources, key=lambda each: each.key)
        groups = (list(group) for _, group in groupby(in_order, lambda each: each.key))
        yield Contents(shared, settled(groups, prefer), unrecorded_in(snapshots))


def merge(paths: Sequence[Path], into: Path, prefer: Prefer = None) -> Written:
    with union(paths, prefer) as contents:
        snapshot_id = create(into, contents.upstreams, contents.exchanges, contents.unrecorded)
    return Written(str(into), snapshot_id)
