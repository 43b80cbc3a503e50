"""Writes exchanges. Recording, import, export and merge all go through `statements`."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..traffic import limits
from ..traffic.bodies import as_bytes
from ..traffic.errors import InputError
from ..traffic.messages import Exchange
from . import codec
from .codec import StoredUpstream
from .files import cannot_write, publish, scratch_beside
from .format import APPLICATION_ID, FORMAT_VERSION, SCHEMA
from .snapshot import Snapshot

QUICK, COMPACT = 3, 9  # zstd levels: while a client waits, and for a sealed copy

_BATCH_BYTES = 8 * limits.MIB

Statement = tuple[str, Iterable[tuple[Any, ...]]]


def statements(exchanges: Sequence[Exchange], upstreams: Iterable[StoredUpstream], level: int) -> list[Statement]:
    """Bodies are compressed as their rows are drawn, so in whichever thread runs the statements."""
    bodies: dict[bytes, bytes] = {}

    def kept(body: bytes) -> bytes:
        digest = sha256(body).digest()
        bodies[digest] = body
        return digest

    def row(exchange: Exchange) -> tuple[Any, ...]:
        request, answer = exchange.request, exchange.answer
        return (
            exchange.key, exchange.position, request.upstream, request.method, as_bytes(request.target),
            codec.dump_headers(request.headers), kept(request.body),
            answer.status, codec.dump_headers(answer.headers), kept(answer.body),
            codec.dump_chunks(answer.chunks), exchange.provisional, exchange.recorded_at,
        )  # fmt: skip

    def body_rows() -> Iterator[tuple[Any, ...]]:
        for digest, body in bodies.items():
            yield digest, len(body), codec.pack(body, level)

    return [
        ("INSERT OR IGNORE INTO upstreams VALUES (?, ?, ?)", [(u.name, u.preset, u.rules_text) for u in upstreams]),
        # A first answer takes the place of failures. Over a good answer the insert fails: none is overwritten.
        ("DELETE FROM exchanges WHERE key = ? AND provisional", [(e.key,) for e in exchanges if not e.position]),
        ("INSERT INTO exchanges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(row, exchanges)),
        ("INSERT OR IGNORE INTO bodies VALUES (?, ?, ?)", body_rows()),
    ]  # fmt: skip


def _batches(exchanges: Iterable[Exchange]) -> Iterator[list[Exchange]]:
    batch: list[Exchange] = []
    size = 0
    for exchange in exchanges:
        batch.append(exchange)
        size += len(exchange.request.body) + len(exchange.answer.body) + 1024
        if size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def build(
    scratch: Path,
    upstreams: Mapping[str, StoredUpstream],
    exchanges: Iterable[Exchange],
    *,
    name: str,
    sealed: bool = False,
) -> str:
    """Fill a scratch file, and return its id. Rules are kept only for upstreams that have exchanges."""
    try:
        with closing(sqlite3.connect(scratch, isolation_level=None)) as db:
            # Nobody sees this file until it is whole and synced, so it needs no journal.
            db.executescript(
                f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA application_id={APPLICATION_ID};"
                f"PRAGMA user_version={FORMAT_VERSION}; PRAGMA cache_size=-32000; BEGIN; {';'.join(SCHEMA)}"
            )
            db.executemany("INSERT INTO meta VALUES (?, ?)", [("name", name), *[("sealed", "1")] * sealed])
            for batch in _batches(exchanges):
                used = [upstreams[upstream] for upstream in {exchange.request.upstream for exchange in batch}]
                for sql, rows in statements(batch, used, COMPACT if sealed else QUICK):
                    db.executemany(sql, rows)
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise cannot_write(scratch.parent, error) from None
    with Snapshot(scratch) as snapshot:
        return snapshot.id()


def taken(path: Path) -> InputError:
    return InputError(f"{path} already exists, and a snapshot is never overwritten. Choose another name.")


def create(
    path: Path, upstreams: Mapping[str, StoredUpstream] | None = None, exchanges: Iterable[Exchange] = ()
) -> str:
    """Write a new snapshot, which appears whole or not at all, and return its id."""
    if path.exists():
        raise taken(path)
    with scratch_beside(path) as scratch:
        snapshot_id = build(scratch, upstreams or {}, exchanges, name=path.stem)
        try:
            publish(scratch, path)
        except FileExistsError:
            raise taken(path) from None
    return snapshot_id
