"""Merges two snapshots that grew from one base, so that what either removed stays removed."""

import heapq
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ...traffic.key import Matcher
from ...traffic.messages import Exchange
from ...traffic.text import count
from ...traffic.upstream import StoredUpstream
from ..merge import ignores_less, shared_rules, under_rules, unrecorded_in
from ..rivals import Candidate, Prefer, candidates_in, renumbered, settled
from ..rows import stored_form
from ..snapshot import Snapshot
from ..writer import Contents

_SIDES = ("ours", "theirs")
_log = logging.getLogger("ragsnap")


def _identity(exchange: Exchange) -> tuple[bytes, str]:
    """What a recording or a merge leaves as it is. A rekey may redact the request alone."""
    bare = replace(exchange, position=0, context=None, versions=(), runs=())
    return stored_form(bare).digest, repr(exchange.request)


def _survivor(side: Candidate, other: Candidate | None, base: Candidate) -> Candidate | None:
    """Take from one side's answers to a request those that the other side has removed."""
    removed = set(map(_identity, base.exchanges))
    removed -= set(map(_identity, other.exchanges if other else ()))
    kept = [each for each in side.exchanges if _identity(each) not in removed]
    if len(kept) == len(side.exchanges):
        return side
    if kept and other is None:
        # They would keep the forgotten request in the file, and replay in the wrong turn.
        _log.warning(
            "The request %s is forgotten on one side, so the merge also leaves out %s that %s "
            "added to it. Record it again if you need it.",
            side.key.hex()[:12],
            count(len(kept), "answer", "answers"),
            side.source,
        )
        return None
    return replace(side, exchanges=list(renumbered(kept))) if kept else None


def _unforgotten(snapshots: dict[str, Snapshot], name: str, other: str) -> Iterator[Candidate]:
    """Yield a side's answers, but for those that it rekeyed while the other side forgot them."""
    base, side = snapshots["base"], snapshots[name]
    before, others = base.upstreams(), snapshots[other].upstreams()
    # If the other side has rekeyed as well, a key that it lacks need not be forgotten.
    matchers = {
        upstream: Matcher(stated.rules)
        for upstream, stated in side.upstreams().items()
        if stated != before.get(upstream) and others.get(upstream) in (None, before.get(upstream))
    }
    left = {entry.key for entry in snapshots[other].requests()} if matchers else set()
    forgotten = {
        (matcher.identify(entry.request).key, exchange.recorded_at)
        for entry in (base.requests() if matchers else ())
        if entry.key not in left and (matcher := matchers.get(entry.request.upstream))
        for exchange in base.exchanges(entry.key)
    }
    for each in candidates_in(side, name):
        if not any((each.key, exchange.recorded_at) in forgotten for exchange in each.exchanges):
            yield each


def _groups(snapshots: dict[str, Snapshot]) -> Iterator[list[Candidate]]:
    streams = [
        candidates_in(snapshots["base"], "base"),
        _unforgotten(snapshots, "ours", "theirs"),
        _unforgotten(snapshots, "theirs", "ours"),
    ]
    for _, group in groupby(heapq.merge(*streams, key=lambda c: c.key), lambda c: c.key):
        found = {each.source: each for each in group}
        ours, theirs = map(found.get, _SIDES)
        if base := found.get("base"):
            ours, theirs = (
                ours and _survivor(ours, theirs, base),
                theirs and _survivor(theirs, ours, base),
            )
        if kept := [each for each in (ours, theirs) if each]:
            yield kept


def _added_to(side: Snapshot, base: Snapshot) -> set[str]:
    """Name the upstreams for which a side has answers that the base lacks."""
    return {
        each.exchanges[0].request.upstream
        for each in candidates_in(side, side.name)
        if set(map(_identity, each.exchanges)) - set(map(_identity, base.exchanges(each.key)))
    }


def _rules(snapshots: dict[str, Snapshot]) -> dict[str, StoredUpstream]:
    """A side that left an upstream as it was has no say in its rules."""
    before = snapshots["base"].upstreams()
    stated = {name: dict(snapshots[name].upstreams()) for name in _SIDES}
    for name, other in (_SIDES, _SIDES[::-1]):
        outdated = {
            upstream
            for upstream, rules in stated[name].items()
            if rules == before.get(upstream) and stated[other].get(upstream, rules) != rules
        }
        for upstream in outdated and outdated - _added_to(snapshots[name], snapshots["base"]):
            del stated[name][upstream]
    return shared_rules(list(stated.values()), _SIDES)


@contextmanager
def three_way(ours: Path, theirs: Path, base: Path, prefer: Prefer) -> Iterator[Contents]:
    with ExitStack() as stack:
        paths = {"ours": ours, "theirs": theirs, "base": base}
        snapshots = {name: stack.enter_context(Snapshot(path)) for name, path in paths.items()}
        for snapshot in snapshots.values():
            stack.enter_context(snapshot.steady())
        unrecorded = unrecorded_in(snapshots[side] for side in _SIDES)
        rules, groups = _rules(snapshots), _groups(snapshots)
        if any(ignores_less(snapshots[side], rules) for side in _SIDES):
            kept = (under_rules(each, rules) for group in groups for each in group)
            moved = sorted(kept, key=lambda each: (each.key, each.source))
            groups = (list(group) for _, group in groupby(moved, lambda each: each.key))
        yield Contents(rules, settled(groups, prefer), unrecorded)
