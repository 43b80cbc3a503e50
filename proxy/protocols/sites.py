"""Pages from any site."""

from ..request.call import Call, Decision
from ..request.modes import Modes, Source


class Sites:
    def __init__(self, modes: Modes) -> None:
        self._modes = modes

    async def decide(self, call: Call, source: Source) -> Decision:
        return await self._modes.decide(call, source)
