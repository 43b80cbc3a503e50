"""A copy of a snapshot under other match rules."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..traffic.credentials.answers import redact_answer
from ..traffic.credentials.values import Known
from ..traffic.key import Matcher
from ..traffic.messages import Exchange
from ..traffic.upstream import StoredUpstream, Upstream, unaddressed
from .rivals import Candidate, Move, Prefer, settled
from .snapshot import Snapshot
from .userfiles.environment import secret_values
from .verify import verify
from .writer import Written, create

_log = logging.getLogger("ragsnap")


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

    def candidate(move: Move) -> Candidate:
        exchanges = [rekeyed(old) for old in snapshot.exchanges(move.old_key)]
        upstream = upstreams[exchanges[0].request.upstream]
        return Candidate(f"key {move.old_key.hex()[:12]}", exchanges, upstream)

    with snapshot.steady():
        verify(snapshot)
        moves = []
        for entry in snapshot.requests():
            new_key = matchers[entry.request.upstream].identify(entry.request).key
            moves.append(Move(new_key, entry.recorded_at, entry.key))
        by_new_key = groupby(sorted(moves), lambda move: move.new_key)
        groups = ([candidate(move) for move in group] for _, group in by_new_key)
        snapshot_id = create(into, upstreams, settled(groups, prefer), snapshot.unrecorded())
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
