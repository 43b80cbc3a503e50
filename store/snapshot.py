"""Reads a snapshot. Nothing is loaded up front, and nothing in the file is taken on trust."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ..traffic.bodies import as_text
from ..traffic.errors import InputError
from ..traffic.messages import Answer, Exchange, Request
from ..traffic.upstream import StoredUpstream
from . import codec
from .schema import READ_ERRORS, SUFFIX, connect, read_error, reading

# All that decides how one exchange replays. The id is a hash over these lines.
_LINE = "lower(hex(key)) || ' ' || position || ' ' || status || ' ' || lower(hex(body)) || ' ' || headers || char(10)"
_ANSWER = "position, provisional, recorded_at, status, headers, chunks, body, a.size, a.data"
_REQUEST = "upstream, method, target, request_headers, request_body, r.size, r.data"
_WITH_ANSWER = "LEFT JOIN bodies a ON a.hash = body"
_WITH_REQUEST = "LEFT JOIN bodies r ON r.hash = request_body"
_FIND = (
    f"SELECT {_LINE}, {_ANSWER} FROM exchanges {_WITH_ANSWER}"
    " WHERE key = ? AND position <= ? ORDER BY position DESC LIMIT 1"
)
LAST = 1 << 62


@dataclass(frozen=True, slots=True)
class Stored:
    """An answer as replay needs it."""

    answer: Answer
    position: int
    provisional: bool
    recorded_at: int
    digest: bytes  # tells this answer to this request from every other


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


@dataclass(frozen=True, slots=True)
class Totals:
    exchanges: int
    requests: int
    provisional: int
    oldest: int
    newest: int


def stored_form(exchange: Exchange, body_hash: bytes | None = None) -> Stored:
    """What `Snapshot.find` gives once this exchange is written."""
    answer = exchange.answer
    body_hash = body_hash or sha256(answer.body).digest()
    line = (
        f"{exchange.key.hex()} {exchange.position} {answer.status} {body_hash.hex()} "
        f"{codec.dump_headers(answer.headers)}\n"
    )
    digest = sha256(line.encode()).digest()
    return Stored(answer, exchange.position, exchange.provisional, exchange.recorded_at, digest)


def _answer(row: tuple[Any, ...]) -> tuple[Answer, int, bool, int]:
    position, provisional, recorded_at, status, headers, chunks, *body = row
    codec.check_scalars(status, recorded_at)
    answer = Answer(
        status, codec.load_headers(headers), codec.unpack(*body), codec.load_chunks(chunks)
    )
    return answer, int(position), bool(provisional), recorded_at


def _request(row: tuple[Any, ...]) -> Request:
    upstream, method, target, headers, *body = row
    return Request(
        upstream, method, as_text(target), codec.load_headers(headers), codec.unpack(*body)
    )


class Snapshot:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name.removesuffix(SUFFIX)
        self._db = connect(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def never_wait(self) -> None:
        """Raise `Busy` during another connection's commit, for a caller that has better things to do."""
        self._db.execute("PRAGMA busy_timeout=0")

    def _rows(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except READ_ERRORS as error:
            raise read_error(self.path, error) from None

    @contextmanager
    def steady(self) -> Iterator[None]:
        """All reads inside see one state of the file. A recorder waits meanwhile."""
        self._rows("SAVEPOINT steady")
        try:
            yield
        finally:
            self._rows("RELEASE steady")

    def version(self) -> int:
        """Changes whenever another connection has committed."""
        return int(self._rows("PRAGMA data_version")[0][0])

    def meta(self) -> dict[str, str]:
        return {str(name): str(value) for name, value in self._rows("SELECT name, value FROM meta")}

    @property
    def sealed(self) -> bool:
        return "sealed" in self.meta()

    def upstreams(self) -> dict[str, StoredUpstream]:
        with reading(self.path):
            rows = self._rows("SELECT name, preset, rules FROM upstreams ORDER BY name")
            return {row[0]: codec.load_upstream(*row) for row in rows}

    def fetch(self, key: bytes, position: int = LAST) -> tuple[Any, ...] | None:
        """The first half of `find`: the row, whose last but one column is the body's size."""
        rows = self._rows(_FIND, key, position)
        return rows[0] if rows else None

    def decode(self, row: tuple[Any, ...]) -> Stored:
        """The second half of `find`. It does not use the connection, so it may run in another thread."""
        try:
            return Stored(*_answer(row[1:]), sha256(row[0].encode()).digest())
        except READ_ERRORS as error:
            raise read_error(self.path, error) from None

    def find(self, key: bytes, position: int = LAST) -> Stored | None:
        """The answer at this position of a sequence. Past its end, the last one."""
        row = self.fetch(key, position)
        return None if row is None else self.decode(row)

    def last(self, key: bytes) -> Exchange:
        return list(self.exchanges(key))[-1]

    def count(self) -> int:
        return int(self._rows("SELECT count(*) FROM exchanges")[0][0])

    def held(self, key: bytes) -> tuple[int, bool]:
        """How many answers a request has, and whether any is good."""
        number, good = self._rows(
            "SELECT count(*), max(NOT provisional) FROM exchanges WHERE key = ?", key
        )[0]
        return number, bool(good)

    def exchanges(self, key: bytes | None = None) -> Iterator[Exchange]:
        """In the order of keys and positions, one in memory at a time."""
        where, values = ("", ()) if key is None else ("WHERE key = ?", (key,))
        sql = f"SELECT key, {_REQUEST}, {_ANSWER} FROM exchanges {_WITH_REQUEST} {_WITH_ANSWER} {where}"
        with reading(self.path):
            for row in self._db.execute(f"{sql} ORDER BY key, position", values):
                answer, position, provisional, recorded_at = _answer(row[8:])
                yield Exchange(
                    row[0], _request(row[1:8]), answer, recorded_at, provisional, position
                )

    def entries(
        self, upstream: str | None = None, *, among: tuple[bytes, bytes] | None = None
    ) -> Iterator[Entry]:
        """Yield an entry for each exchange, in the order of keys and positions.

        `among` is one of `key_ranges`.
        """
        return self._entries(upstream, among, LAST)

    def requests(
        self, upstream: str | None = None, *, among: tuple[bytes, bytes] | None = None
    ) -> Iterator[Entry]:
        """Yield one entry for each request, that of its first answer, in the order of keys."""
        return self._entries(upstream, among, 0)

    def _entries(
        self, upstream: str | None, among: tuple[bytes, bytes] | None, last_position: int
    ) -> Iterator[Entry]:
        low, high = among or _prefix_range("")
        sql = (
            f"SELECT key, position, status, a.size, provisional, recorded_at, {_REQUEST}"
            f" FROM exchanges {_WITH_REQUEST} {_WITH_ANSWER}"
            " WHERE key >= ? AND key < ? AND upstream = coalesce(?, upstream) AND position <= ?"
            " ORDER BY key, position"
        )
        with reading(self.path):
            for row in self._db.execute(sql, (low, high, upstream, last_position)):
                key, position, status, size, provisional, recorded_at, *asked = row
                codec.check_scalars(status, recorded_at)
                request = _request(tuple(asked))
                yield Entry(
                    key, position, request, status, int(size), bool(provisional), recorded_at
                )

    def key(self, prefix: str) -> bytes:
        """The one key that starts with these hex digits."""
        try:
            bounds = _prefix_range(prefix)
        except ValueError:
            bounds = (b"", b"")
        keys = self._rows(
            "SELECT DISTINCT key FROM exchanges WHERE key >= ? AND key < ? LIMIT 2", *bounds
        )
        if len(keys) != 1:
            raise InputError(
                f"{'Several keys start' if keys else 'No key starts'} with '{prefix}' in {self.name}. "
                "`ragsnap snapshot requests` lists the keys."
            )
        return bytes(keys[0][0])

    def totals(self) -> dict[str, Totals]:
        """By upstream."""
        rows = self._rows(
            "SELECT upstream, count(*), sum(position = 0), sum(provisional != 0), min(recorded_at),"
            " max(recorded_at) FROM exchanges GROUP BY upstream"
        )
        with reading(self.path):
            for row in rows:
                codec.check_scalars(200, row[4])
                codec.check_scalars(200, row[5])
        return {str(row[0]): Totals(*row[1:]) for row in rows}

    def integrity_faults(self) -> list[str]:
        return [fault for (fault,) in self._rows("PRAGMA integrity_check(5)") if fault != "ok"]

    def unused_bodies(self) -> Iterator[bytes]:
        """Those of provisional answers that were replaced."""
        sql = (
            "SELECT hash, size, data FROM bodies WHERE hash NOT IN"
            " (SELECT body FROM exchanges UNION ALL SELECT request_body FROM exchanges)"
        )
        with reading(self.path):
            for row in self._db.execute(sql):
                yield codec.unpack(*row)

    def id(self) -> str:
        with self.steady():
            return self.id_as_of(self.rule_lines(), {})

    def rule_lines(self) -> list[str]:
        return [
            f"{name} {rules}\n"
            for name, rules in self._rows("SELECT name, rules FROM upstreams ORDER BY 1")
        ]

    def lines(self, key: bytes) -> list[str]:
        return [line for (line,) in self._rows(f"SELECT {_LINE} FROM exchanges WHERE key = ?", key)]

    def id_as_of(self, rule_lines: Iterable[str], before: dict[bytes, list[str]]) -> str:
        """The id at an earlier moment, given the `lines` that each key written since then had before.

        The scan holds no lock for long, so recording goes on beside it. `before` may grow meanwhile.
        """
        digest = sha256("".join(["ragsnap 1\n", *rule_lines]).encode())
        # One row for a whole range: Python gives up the GIL for each row, and a busy proxy is slow to hand it back.
        sql = f"SELECT coalesce(group_concat({_LINE}, ''), '') FROM exchanges WHERE key >= ? AND key < ?"
        with reading(self.path):
            for low, high in key_ranges():
                lines = self._rows(sql, low, high)[0][0].splitlines(keepends=True)
                # Copied after the rows were read, so that it knows of every write they show.
                changed = {
                    key.hex(): old for key, old in before.copy().items() if low <= key < high
                }
                lines = [line for line in lines if line[:64] not in changed]
                lines += (line for old in changed.values() for line in old)
                lines.sort(key=lambda line: (line[:64], int(line[65:].partition(" ")[0])))
                digest.update("".join(lines).encode())
        return digest.hexdigest()


def _prefix_range(prefix: str) -> tuple[bytes, bytes]:
    return bytes.fromhex(prefix.ljust(64, "0")), bytes.fromhex(prefix.ljust(64, "f")) + b"\0"


def key_ranges() -> list[tuple[bytes, bytes]]:
    """Slices of the key space, for a scan that lets go of the file between them."""
    return [_prefix_range(f"{first:02x}") for first in range(256)]
