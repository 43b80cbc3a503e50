"""Chooses among the stored answers to one request, by what the run has done so far."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from hashlib import sha256
from typing import NamedTuple, Self
from urllib.parse import unquote

from ...store.rows import STALE, Variant
from ...traffic import vary
from ...traffic.context import PLAIN, Context
from ...traffic.key import REPEAT_HEADER
from ...traffic.messages import UPSTREAM_BASE, Response, header
from ...traffic.protocols.pages import page_request, page_url, redirect_target
from ...traffic.roles import sees_writes
from ...traffic.text import count
from ..history import MARK_PART, ServiceState, Turn
from .call import Call


class Order(Enum):
    NEXT = "the answer for this very turn"
    LATER = "one that the run has not had, though those before it are missing"
    AGAIN = "one that the run has had, and that repeats"


class Choice(NamedTuple):
    variant: Variant
    order: Order


@dataclass(frozen=True, slots=True)
class Situation:
    """Where in its run a call stands."""

    call: Call
    state: ServiceState  # of its service, or a blank one if no write can change its answer
    after: str
    repeat: int
    redirected: bool = False

    @classmethod
    def of(cls, call: Call) -> Self:
        request, service = call.keyed.request, call.service
        repeat = 0 if header(request.headers, REPEAT_HEADER) else call.run.plan.repeat
        # Each site is a service of its own.
        site = request.target.split("/", 4)[3:4] if service.protocol == "site" else []
        state = call.run.history.states[" ".join([service.name, *site])]
        if state.redirects and request.method == "GET":
            connection = call.client and call.client.connection
            if after := state.redirected_to(unquote(request.target), connection):
                return cls(call, state, after, repeat, redirected=True)
        if call.run.history.has_state and not sees_writes(service, request):
            state = ServiceState()
        return cls(call, state, state.after, repeat)

    def taken(self, key: bytes) -> set[int]:
        return self.call.run.history.taken(key, self.after, self.call.client)

    def next_number(self, key: bytes) -> int:
        taken = self.taken(key)
        return next(number for number in itertools.count() if number not in taken)

    def fitting(self, variants: Iterable[Variant]) -> list[Variant]:
        """Return those that were recorded in this state, whatever their turn."""
        return [each for each in variants if not self.mismatch(each.context or PLAIN)]

    def mismatch(self, context: Context) -> str | None:
        """Say why an answer with this context is not this call's, if it is not."""
        if context.after != self.after or self.state.race not in ("", context.race):
            return self._other_state(context)
        if context.role != "read" and context.repeat != self.repeat:
            return f"for repeat {self.repeat + 1}"
        sent = self.call.header
        for name, value in context.vary:
            if (asked := vary.stored_value(name, sent)) != value:
                return f"with {name}: '{asked}'. Its answer varies by that, and is for '{value}'"
        return None

    def _other_state(self, context: Context) -> str:
        if self.redirected:
            return "as the page of the POST that led to it"
        if self.state.writes or self.state.race:
            return f"after the {count(self.state.writes, 'write')} that this run has made there"
        return "as it is asked here: it was recorded after a write that this run has not made"

    def choose(self, key: bytes, variants: Sequence[Variant]) -> Choice | None:
        """Choose the answer that replay gives."""
        fitting = self.fitting(variants)
        if not self.state.race:
            # Only as a last resort does a race begin with an answer that saw its writes.
            fitting = [each for each in fitting if not self._is_ahead(each)] or fitting
        if not fitting:
            return None
        if any(each.role == "poll" and each.runs for each in fitting):
            fitting = self._of_one_run(fitting)
        taken = self.taken(key)
        unused = [each for each in fitting if each.nth not in taken]
        if unused and all(each.role == "read" and self._is_ahead(each) for each in unused):
            # A read that comes again has its answer again, for as long as nothing is written.
            same = [each for each in fitting if (each.context or PLAIN).writes == self.state.writes]
            fitting, unused = (same, []) if same else (fitting, unused)
        if unused:
            nth = min(each.nth for each in unused)
            order = Order.NEXT if nth == self.next_number(key) else Order.LATER
            return Choice(self.best(each for each in unused if each.nth == nth), order)
        nth = max(each.nth for each in fitting)
        last = self.best(each for each in fitting if each.nth == nth)
        if last.role != "sample" or self.call.run.plan.is_open_ended:
            return Choice(last, Order.AGAIN)
        return None

    def _is_ahead(self, variant: Variant) -> bool:
        context = variant.context or PLAIN
        return bool(context.race) and context.role != "write" and context.writes > self.state.writes

    def _of_one_run(self, polls: list[Variant]) -> list[Variant]:
        """Two recordings' polls must not mix, or a job that was done would be running again."""
        marks = [(mark, each.position) for each in polls for mark in each.runs if mark != STALE]
        if not marks:
            return polls
        followed, _ = max(marks, key=lambda pair: (self._likeness(pair[0]), pair[1]))
        return [each for each in polls if followed in each.runs]

    def best(self, rivals: Iterable[Variant]) -> Variant:
        """Of answers for the same turn, take this run's own, or else the newest that is sound."""

        def rank(variant: Variant) -> tuple[int, ...]:
            likeness = max(map(self._likeness, variant.runs), default=0)
            is_own = self.call.run.mark in variant.runs
            # A run that only reads has no part in another's race.
            may_follow = is_own or variant.role == "write" or not (variant.context or PLAIN).race
            return is_own, STALE not in variant.runs, may_follow, likeness, variant.position

        return max(rivals, key=rank)

    def _likeness(self, mark: str) -> int:
        own = self.call.run.mark
        return (mark == own) + (mark[:MARK_PART] == own[:MARK_PART])

    def take_turn(self, key: bytes, variant: Variant) -> None:
        """Note that the call gets this answer, which is stored under this key."""
        history, own_key = self.call.run.history, self.call.keyed.key
        varied = (variant.context or PLAIN).vary
        if key != own_key:
            history.take(own_key, self.after, Turn(self.next_number(own_key), varied))
        history.take(key, self.after, Turn(variant.nth, varied))

    def follow(self, context: Context | None, answer: Response) -> None:
        """Note what an answer means for the run's later requests."""
        context = context or PLAIN
        if context.race or context.leaves:
            self.call.run.history.has_state = True
        if context.race:
            self.state.race, self.state.after = context.race, ""
        if context.leaves and context.role == "write":
            self.state.note_write(context)
        state = context.leaves or (self.after if self.redirected else "")
        if state and (target := redirected_to(self.call, answer)):
            connection = self.call.client and self.call.client.connection
            self.state.note_redirect(target, connection, state)

    def state_after(self, nth: int, answer: Response) -> str:
        """Name the state that this call leaves. An answer with another id leaves another."""
        parts = (self.after, self.call.keyed.key, nth, self.repeat, answer.status)
        digest = sha256(repr((*parts, header(answer.headers, "location"))).encode())
        digest.update(answer.body)
        return digest.hexdigest()[:16]


def redirected_to(call: Call, answer: Response) -> str | None:
    """Return the target on the same service that an answer sends the client to GET."""
    if answer.status not in (301, 302, 303):
        return None
    if call.service.protocol == "site":
        url = redirect_target(page_url(call.keyed.request), answer)
        return url and unquote(page_request(url).target)
    location = header(answer.headers, "location")
    if not location.startswith(UPSTREAM_BASE):
        return None
    return unquote(location.removeprefix(UPSTREAM_BASE).partition("#")[0])


def why_missed(situation: Situation, variants: Sequence[Variant]) -> str:
    """Explain the miss of a request that the snapshot holds."""
    if fitting := situation.fitting(variants):
        drawn = len({each.nth for each in fitting})
        return (
            f"only {count(drawn, 'time')}, and this run asks it more often. "
            "Each time is a sample of its own"
        )
    reasons = [situation.mismatch(each.context or PLAIN) for each in variants]
    return f"but not {reasons[-1]}"
