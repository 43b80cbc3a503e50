"""MCP over Streamable HTTP."""

from ..config import Config
from ..request.call import Call, Decision
from ..request.modes import Modes, Source
from ..request.upstream import UpstreamClient


class Mcp:
    def __init__(self, modes: Modes, upstreams: UpstreamClient, config: Config) -> None:
        self._modes = modes

    async def decide(self, call: Call, source: Source) -> Decision:
        return await self._modes.decide(call, source)

    async def close(self) -> None:
        pass
