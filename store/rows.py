"""What reading a snapshot gives: rows as they are stored, and the values checked from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple, Self

from ..traffic.bodies import as_text
from ..traffic.context import Context, Role
from ..traffic.messages import Exchange, Request, Response, moment_of
from . import codec
from .packing.bodies import PackedBody, unpack

STALE = "0"
"""Among an answer's `runs`: what it names has failed or expired, so a recording asks again."""


class Variant(NamedTuple):
    """What it takes to choose among the answers to one request."""

    position: int
    provisional: bool
    versions: tuple[str, ...]
    runs: tuple[str, ...]
    context: Context | None

    @property
    def nth(self) -> int:
        """Answers with no context are for one turn after the other, and the last one repeats."""
        return self.position if self.context is None else self.context.nth

    @property
    def role(self) -> Role | None:
        return None if self.context is None else self.context.role


@dataclass(frozen=True, slots=True)
class Stored:
    """An answer as replay needs it."""

    answer: Response
    position: int
    provisional: bool
    recorded_at: int
    digest: bytes  # tells this answer to this request from every other
    milliseconds: int | None = None
    versions: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    context: Context | None = None

    @property
    def variant(self) -> Variant:
        return Variant(self.position, self.provisional, self.versions, self.runs, self.context)


@dataclass(frozen=True, slots=True)
class Entry:
    """An exchange without its answer's body."""

    key: bytes
    position: int
    request: Request
    status: int
    size: int
    provisional: bool
    recorded_at: int
    milliseconds: int | None = None
    utc_offset: int | None = None
    versions: tuple[str, ...] = ()
    context: Context | None = None
    microsecond: int | None = None

    @property
    def moment(self) -> int:
        return moment_of(self.recorded_at, self.microsecond)


@dataclass(frozen=True, slots=True)
class Totals:
    exchanges: int
    requests: int
    provisional: int
    oldest: int
    newest: int

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        return cls(
            exchanges=sum(part.exchanges for part in parts),
            requests=sum(part.requests for part in parts),
            provisional=sum(part.provisional for part in parts),
            oldest=min(part.oldest for part in parts),
            newest=max(part.newest for part in parts),
        )


class ResponseRow(NamedTuple):
    """The columns of an answer, not yet checked."""

    position: int
    provisional: int
    recorded_at: int
    status: int
    headers: str
    chunks: str | None
    milliseconds: int | None
    utc_offset: int | None
    versions: str | None
    runs: str | None
    context: str | None
    microsecond: int | None
    body_hash: bytes
    size: int | None
    data: bytes | None
    line: str = ""

    def answer(self, base: PackedBody | None) -> Response:
        codec.check_scalars(self.status, self.recorded_at)
        headers = codec.load_headers(self.headers)
        body = unpack(self.body_hash, self.size, self.data, base)
        return Response(self.status, headers, body, codec.load_chunks(self.chunks))


class RequestRow(NamedTuple):
    """The columns of a request, not yet checked."""

    upstream: str
    method: str
    target: bytes
    headers: str
    body_hash: bytes
    size: int | None
    data: bytes | None

    def request(self, base: PackedBody | None) -> Request:
        headers = codec.load_headers(self.headers)
        body = unpack(self.body_hash, self.size, self.data, base)
        return Request(self.upstream, self.method, as_text(self.target), headers, body)


def stored_form(exchange: Exchange, body_hash: bytes | None = None) -> Stored:
    """Return what `Snapshot.find` gives once this exchange is written."""
    answer = exchange.answer
    body_hash = body_hash or sha256(answer.body).digest()
    context = "" if exchange.context is None else f" {exchange.context}"
    line = (
        f"{exchange.key.hex()} {exchange.position} {answer.status} {body_hash.hex()} "
        f"{codec.dump_headers(answer.headers)}{context}\n"
    )
    digest = sha256(line.encode()).digest()
    return Stored(
        answer,
        exchange.position,
        exchange.provisional,
        exchange.recorded_at,
        digest,
        exchange.milliseconds,
        codec.checked_marks(exchange.versions),
        codec.checked_marks(exchange.runs),
        exchange.context,
    )
