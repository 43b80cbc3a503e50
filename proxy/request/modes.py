"""Replay, record and live: decides where each answer comes from.

Nothing here touches a socket. The upstream is a `Source` that the caller passes in.
"""

from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from ...traffic.errors import RagsnapError
from ..config import Config
from .call import Call, Decision, Failure
from .judging import ask_live
from .misses import explain_miss
from .record import Recording
from .replay import replayed
from .source import ClientSource, Source

if TYPE_CHECKING:
    from ..approximate.answers import Approximations


class Decider(Protocol):
    """`Modes`, or a protocol that stands in front of it and translates."""

    async def decide(self, call: Call, source: ClientSource) -> Decision: ...


class Modes:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._recording = Recording()

    @cached_property
    def _approximations(self) -> "Approximations":
        from ..approximate.answers import Approximations

        return Approximations(self._config)

    async def decide(self, call: Call, source: Source) -> Decision:
        mode = call.run.plan.mode_of(call.service.name)
        try:
            if mode == "replay" or not call.service.known:
                return await self.replay(call)
            if mode == "live" or not call.route.record:
                return await ask_live(call, source)
            return await self._recording.decide(call, source)
        except (Failure, RagsnapError) as error:
            return call.failed_with(error)

    async def replay(self, call: Call) -> Decision:
        if (decision := await replayed(call)) is not None:
            return decision
        if call.run.plan.approximate and (answer := await self._approximations.answer(call)):
            return Decision(answer, "approximate")
        return call.missed(await explain_miss(call))
