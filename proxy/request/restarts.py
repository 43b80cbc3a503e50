"""Has the next recording start over where a server has lost, or failed at, what it held.

A stored answer may name a job or a response that is gone by now. Served again, it would make every
later recording fail in the same way.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from ...store.rows import STALE
from ...store.snapshot import Snapshot
from ...traffic.messages import describe
from ...traffic.protocols.jobs import ids_given, ids_quoted
from ..receipt import Problem
from .call import Call

_REMEMBERED = 1000


class _Origin(NamedTuple):
    key: bytes
    position: int
    was_stored: bool  # before this run asked for it
    request: str = ""


class Origins:
    """The answers of one run and service that gave ids. They are read only once a request fails."""

    def __init__(self) -> None:
        self._unread: deque[_Origin] = deque(maxlen=_REMEMBERED)
        self._by_id: dict[str, dict[_Origin, None]] = defaultdict(dict)

    def note(self, key: bytes, position: int, *, was_stored: bool) -> None:
        self._unread.append(_Origin(key, position, was_stored))

    async def give_up(self, failed: Call) -> Problem | None:
        """Mark the answers that a failed request builds on, and say so if they were old."""
        snapshot, mark = failed.run.snapshot, failed.run.mark
        assert snapshot is not None
        if not self._unread and not self._by_id:
            return None
        origins = await snapshot.scan(lambda file: self._behind(file, failed))
        for origin in origins:
            await snapshot.mark(origin.key, "runs", mark, without=[origin.position])
            await snapshot.mark(origin.key, "runs", STALE, at=[origin.position])
        if not any(origin.was_stored for origin in origins):
            return None
        message = (
            f"'{failed.service.name}' failed on {failed.describe()}, which goes on from an answer "
            f"in the snapshot: its id may have expired. Record again, and the run will start "
            f"over at {origins[0].request}."
        )
        return failed.problem("expired", message)

    def _behind(self, file: Snapshot, failed: Call) -> list[_Origin]:
        while self._unread:
            origin = self._unread.popleft()
            exchange = list(file.exchanges(origin.key))[origin.position]
            quoted = ids_quoted(exchange.request)
            chain = [*self._named(quoted), origin._replace(request=describe(exchange.request))]
            for given in ids_given(exchange.answer) - quoted:
                self._by_id[given] = dict.fromkeys(chain)
        return self._named(ids_quoted(failed.keyed.request))

    def _named(self, ids: set[str]) -> list[_Origin]:
        return [origin for each in sorted(ids & self._by_id.keys()) for origin in self._by_id[each]]
