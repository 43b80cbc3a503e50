"""The latest requests of all runs, for someone who watches the proxy.

Every request is noted and few are looked at, so noting only copies references, and words are made
when they are asked for. Nothing here keeps a run, an answer or a credential alive.
"""

import json
import re
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json

from ...traffic.errors import InputError
from ...traffic.messages import Request, describe, iso_time
from ..receipt import Outcome, Problem, Rule
from ..request.call import Call, Decision, Kept
from ..runs import DEFAULT, Run
from .calls import KEPT_REQUESTS, Finished, Latest

# This is enough for a line of description, even if each of its characters is a \u escape.
_START = 1024
_CURSOR = re.compile(r"(?P<life>[0-9a-f]{8})-(?P<number>[0-9]{1,18})")


class _Note(NamedTuple):
    time: float
    run: str
    snapshot: Path | None
    upstream: str
    start: tuple[str, str, str, bytes] | None  # of the redacted request, if it could be read
    outcome: Outcome
    rule: Rule | None
    status: int | None
    seconds: float
    first_stored: Kept | None
    stored: int
    problem: Problem | None

    def described(self, number: int) -> Finished:
        request = self.upstream
        if self.start is not None:
            upstream, method, target, body = self.start
            request = describe(Request(upstream, method, target, body=_closed(body)))
        elif self.problem is not None:
            request = self.problem.request
        first = self.first_stored
        return Finished(
            number=number,
            time=iso_time(self.time),
            run=self.run,
            upstream=self.upstream,
            request=request,
            outcome=self.outcome,
            match=self.rule,
            status=self.status,
            ms=round(1000 * self.seconds, 2),
            file=str(self.snapshot.absolute()) if self.snapshot else None,
            key=first.key.hex() if first else None,
            position=first.position if first else None,
            stored=self.stored,
            problem=self.problem,
        )


def _closed(start: bytes) -> bytes:
    """Make whole JSON of JSON that was cut off, so that its escapes are shown as letters."""
    if len(start) == _START:
        with suppress(ValueError):
            return json.dumps(from_json(start, allow_partial="trailing-strings")).encode()
    return start


class RecentRequests:
    def __init__(self) -> None:
        self._notes: deque[_Note] = deque(maxlen=KEPT_REQUESTS)
        # An evaluation restarts its runs for each case, and their receipts' problems go with them.
        self._unanswered: dict[tuple[Path | None, bytes], tuple[int, _Note]] = {}
        self._total = 0
        self._life = secrets.token_hex(4)  # tells this proxy's cursors from an earlier one's

    def note(
        self,
        run: Run,
        upstream: str,
        call: Call | None,
        decision: Decision,
        status: int | None,
        seconds: float,
    ) -> None:
        start = None
        if call is not None:
            request = call.keyed.request
            start = request.upstream, request.method, request.target[:_START], request.body[:_START]
        stored = decision.stored
        self._total += 1
        self._notes.append(
            _Note(
                time.time(),
                run.name,
                run.plan.snapshot,
                upstream,
                start,
                decision.outcome,
                decision.rule,
                status,
                seconds,
                stored[0] if stored else None,
                len(stored),
                decision.problem,
            )
        )
        if self._unanswered or decision.problem:
            self._follow_up(call.keyed.key if call else b"", self._notes[-1])

    def _follow_up(self, key: bytes, note: _Note) -> None:
        """List a request once, until any run gets an answer to it from the same snapshot."""
        place = note.snapshot, key
        if note.problem is None:
            self._unanswered.pop(place, None)
        elif note.run != DEFAULT:
            _, earlier = self._unanswered.pop(place, (0, None))
            times = earlier.problem.count + 1 if earlier and earlier.problem else 1
            counted = note._replace(problem=replace(note.problem, count=times))
            self._unanswered[place] = self._total, counted
            if len(self._unanswered) > KEPT_REQUESTS:
                del self._unanswered[next(iter(self._unanswered))]

    def unanswered(self, skip: int, limit: int) -> Latest:
        """Return the named runs' requests that lack an answer, the newest first."""
        listed = islice(reversed(self._unanswered.values()), skip, skip + limit)
        requests = tuple(note.described(number) for number, note in listed)
        return Latest(requests, f"{self._life}-{self._total}", len(self._unanswered))

    def forget_unanswered(self) -> None:
        self._unanswered.clear()

    def latest(self, after: str, skip: int, limit: int) -> Latest:
        """Return the requests that finished after a cursor, the newest first."""
        new = self._total - self._number_at(after)
        kept = min(new, len(self._notes))
        numbered = zip(
            range(self._total, self._total - kept, -1), reversed(self._notes), strict=False
        )
        requests = [note.described(number) for number, note in islice(numbered, skip, skip + limit)]
        return Latest(tuple(requests), f"{self._life}-{self._total}", new)

    def _number_at(self, cursor: str) -> int:
        if not cursor:
            return 0
        parts = _CURSOR.fullmatch(cursor)
        if parts is None:
            raise InputError("`after` takes the `cursor` of an earlier reply.")
        return min(int(parts["number"]), self._total) if parts["life"] == self._life else 0
