"""Where an answer comes from if the snapshot has none."""

from typing import NamedTuple, Protocol

from ...traffic.messages import Request, Response


class Fetched(NamedTuple):
    answer: Response
    label: str | None = None  # the outcome that the upstream gave, if it is a ragsnap proxy too
    seconds: float | None = None  # how long it took, if it was fetched beforehand


class Source(Protocol):
    async def fetch(self, *, recording: bool) -> Fetched:
        """Send the call upstream and return its whole answer, or raise a `Failure`."""


class ClientSource(Source, Protocol):
    """The source of a client's own request, from which a protocol may make others."""

    @property
    def sent(self) -> Request: ...

    def for_request(self, request: Request) -> Source: ...
