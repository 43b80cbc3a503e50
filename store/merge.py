"""New snapshots from old ones: the union of several, and one under other match rules."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Literal

from ..traffic.credentials import redact_answer
from ..traffic.errors import CheckFailed
from ..traffic.key import Matcher
from ..traffic.messages import Exchange, describe, iso_time
from ..traffic.rules import Rules
from ..traffic.text import count
from ..traffic.upstream import StoredUpstream
from .files import publish, scratch_beside
from .snapshot import Snapshot, stored_form
from .verify import verified, verify
from .writer import Written, build, create

Prefer = Literal["first", "newest"] | None
_LISTED = 20
_GIT_MEND = """To decide, with PATH for the snapshot:
  git show :3:PATH > theirs.ragsnap
  ragsnap snapshot merge PATH theirs.ragsnap --prefer newest --into ./both.ragsnap
  mv both.ragsnap PATH && rm theirs.ragsnap && git add PATH"""


@dataclass(frozen=True, slots=True)
class _Candidate:
    """All the answers that one source has to one request."""

    source: str
    exchanges: list[Exchange]

    @property
    def key(self) -> bytes:
        return self.exchanges[0].key

    @property
    def time(self) -> int:
        return max(exchange.recorded_at for exchange in self.exchanges)

    @property
    def digests(self) -> tuple[bytes, ...]:
        return tuple(stored_form(exchange).digest for exchange in self.exchanges)


class Conflicts(CheckFailed):
    def __init__(self, number: int, listed: list[str]) -> None:
        more = [f"  and {number - len(listed):,} more"] * (number > len(listed))
        head = f"{count(number, 'request has', 'requests have')} different good answers, so nothing was written:"
        super().__init__(
            "\n".join([head, *listed, *more, "Decide with --prefer first or --prefer newest."])
        )


def _settled(groups: Iterable[list[_Candidate]], prefer: Prefer) -> Iterator[Exchange]:
    """One candidate of each group. But for `prefer="first"`, the choice does not depend on their order."""
    conflicts, listed = 0, []
    for group in groups:
        good = [
            each for each in group if not all(exchange.provisional for exchange in each.exchanges)
        ]
        rivals = good or group
        if len(rivals) == 1:
            chosen = rivals[0]
        elif len({each.digests for each in rivals}) == 1:
            chosen = min(rivals, key=lambda each: (each.time, repr(each.exchanges)))
        elif good and prefer is None:
            conflicts += 1
            if conflicts <= _LISTED:
                sources = ", ".join(f"{each.source} ({iso_time(each.time)})" for each in good)
                listed.append(
                    f"  {good[0].key.hex()[:12]} {describe(good[0].exchanges[0].request)}: {sources}"
                )
            continue
        else:
            chosen = (
                rivals[0]
                if prefer == "first"
                else max(rivals, key=lambda each: (each.time, each.digests))
            )
        if not conflicts:
            yield from chosen.exchanges
    if conflicts:
        raise Conflicts(conflicts, listed)


def _shared_rules(snapshots: Sequence[Snapshot]) -> dict[str, StoredUpstream]:
    known: dict[str, tuple[StoredUpstream, str]] = {}
    for snapshot in snapshots:
        for name, upstream in snapshot.upstreams().items():
            other, source = known.setdefault(name, (upstream, snapshot.name))
            if differing := [
                part for part, value in upstream.rules if value != getattr(other.rules, part)
            ]:
                raise CheckFailed(
                    f"The match rules for '{name}' differ between {source} and {snapshot.name}, in "
                    f"{', '.join(differing)}. Apply your config's to each with `ragsnap snapshot rekey S --into NEW`."
                )
            if (upstream.preset or "") > (other.preset or ""):
                known[name] = upstream, source
    return {name: upstream for name, (upstream, _) in known.items()}


def _union(paths: Sequence[Path], prefer: Prefer, write: Callable[..., str]) -> str:
    def candidates(snapshot: Snapshot) -> Iterator[_Candidate]:
        for _, exchanges in groupby(verified(snapshot), lambda exchange: exchange.key):
            yield _Candidate(snapshot.name, list(exchanges))

    with ExitStack() as stack:
        snapshots = [stack.enter_context(Snapshot(path)) for path in paths]
        for snapshot in snapshots:
            stack.enter_context(snapshot.steady())
        in_order = heapq.merge(*map(candidates, snapshots), key=lambda each: each.key)
        groups = (list(group) for _, group in groupby(in_order, lambda each: each.key))
        return write(_shared_rules(snapshots), _settled(groups, prefer))


def merge(paths: Sequence[Path], into: Path, prefer: Prefer = None) -> Written:
    return Written(
        str(into),
        _union(paths, prefer, lambda upstreams, exchanges: create(into, upstreams, exchanges)),
    )


def merge_in_place(ours: Path, theirs: Path) -> None:
    """For git, which wants the result in the first file and keeps both originals itself."""
    with scratch_beside(ours) as scratch:
        try:
            _union(
                [ours, theirs],
                None,
                lambda upstreams, exchanges: build(scratch, upstreams, exchanges, name="merged"),
            )
        except Conflicts as conflicts:
            message = str(conflicts).replace(ours.name, "ours").replace(theirs.name, "theirs")
            raise CheckFailed(f"{message.rpartition(chr(10))[0]}\n{_GIT_MEND}") from None
        publish(scratch, ours, replace=True)


def rekey(
    snapshot: Snapshot, into: Path, local: Mapping[str, tuple[str | None, Rules]], prefer: Prefer
) -> Written:
    """`local` has the preset and rules of each upstream that is to change. Both redactions apply."""
    upstreams = snapshot.upstreams()
    upstreams |= {
        n: StoredUpstream(n, preset, rules.matching())
        for n, (preset, rules) in local.items()
        if n in upstreams
    }
    matchers = {name: Matcher(upstream.rules) for name, upstream in upstreams.items()}

    def candidate(old_key: bytes) -> _Candidate:
        exchanges = []
        for old in snapshot.exchanges(old_key):
            name = old.request.upstream
            identity = matchers[name].identify(old.request)
            answer = (
                redact_answer(old.answer, local[name][1], identity.secrets)
                if name in local
                else old.answer
            )
            exchanges.append(
                replace(old, key=identity.key, request=identity.request, answer=answer)
            )
        return _Candidate(f"key {old_key.hex()[:12]}", exchanges)

    with snapshot.steady():
        verify(snapshot)
        # Among requests that now share a key, the one recorded first is the first.
        moves = sorted(
            (
                matchers[entry.request.upstream].identify(entry.request).key,
                entry.recorded_at,
                entry.key,
            )
            for entry in snapshot.entries()
            if not entry.position
        )
        groups = (
            [candidate(old) for _, _, old in group]
            for _, group in groupby(moves, lambda move: move[0])
        )
        return Written(str(into), create(into, upstreams, _settled(groups, prefer)))


def rekey_warnings(
    snapshot: Snapshot, local: Mapping[str, tuple[str | None, Rules]]
) -> Iterator[str]:
    """What was never stored cannot start to count."""
    for name, stored in snapshot.upstreams().items():
        if name in local:
            old, new = stored.rules, local[name][1].matching()
            unstored = set(new.headers) - {*old.headers, "accept", "content-type"}
            if unstored or new.credentials != new.credentials | old.credentials:
                what = ", ".join(sorted(unstored)) or "fields that were credentials"
                yield f"'{name}' now matches on {what}, which {snapshot.name} did not store. Such requests will miss."
