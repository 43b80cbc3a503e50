"""Reads a snapshot. Nothing is loaded up front, and nothing in the file is taken on trust."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from ..traffic import limits
from ..traffic.bodies import as_text
from ..traffic.errors import InputError
from ..traffic.messages import Exchange, Shortcuts
from ..traffic.shortcuts import FINGERPRINT_BYTES, METHOD, sealed
from ..traffic.upstream import StoredUpstream
from . import codec, short_reads
from .packing.bodies import BODY, PackedBody, base_hash, unpack
from .rows import Entry, RequestRow, ResponseRow, Stored, Totals, Variant
from .schema import (
    ID_LINE,
    IS_OUTLINED,
    LINE,
    NOTE_COLUMNS,
    READ_ERRORS,
    SUFFIX,
    UNRECORDED,
    WITH_NOTES,
    connect,
    read_error,
    reading,
)
from .short_reads import key_ranges

_ANSWER = (
    f"position, provisional, recorded_at, status, headers, chunks, {NOTE_COLUMNS}, body, a.size"
)
_REQUEST = "upstream, method, target, request_headers, request_body, r.size, r.data"
_ORDER = ("key", "position")
_WITH_ANSWER = "LEFT JOIN bodies a ON a.hash = body"
_WITH_REQUEST = "LEFT JOIN bodies r ON r.hash = request_body"
_AT_POSITION = (
    f"FROM exchanges {WITH_NOTES} {_WITH_ANSWER}"
    " WHERE key = ? AND position <= ? ORDER BY position DESC LIMIT 1"
)
# SQLite knows the length of a blob without reading it.
_DATA_UP_TO = "CASE WHEN max(a.size, length(a.data)) <= {} THEN a.data END"
_SMALL_DATA = _DATA_UP_TO.format(limits.INLINE_BYTES)

# Both take a key and a position, and give an `ResponseRow`.
FIND = f"SELECT {_ANSWER}, a.data, {LINE} {_AT_POSITION}"
_FIND_SMALL = f"SELECT {_ANSWER}, {_SMALL_DATA}, {LINE} {_AT_POSITION}"
_FIND_SEVERAL = (
    f"SELECT key, {_ANSWER}, {_DATA_UP_TO.format(limits.INLINE_BYTES // 4)}, {LINE}"
    f" FROM exchanges {WITH_NOTES} {_WITH_ANSWER} WHERE key IN ({{}})"
)

_FEW_PAGES = 256  # Such a file is read faster whole than in slices.

LAST = 1 << 62  # This position is past the end of every sequence.


class Snapshot:
    """An open file. No method holds up a recorder for long, nor does an unfinished iterator."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.name.removesuffix(SUFFIX)
        self._db = connect(path)
        self._db.execute("PRAGMA busy_timeout=0")  # `short_reads.execute` does the waiting.
        self._waits = True
        self._is_steady = False
        self._has_shortcuts = self._rows("PRAGMA user_version")[0][0] >= 3

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def never_wait(self) -> None:
        """Make look-ups raise `Busy` at once while another connection commits."""
        self._waits = False

    def _rows(self, sql: str, *values: object) -> list[Any]:
        try:
            if self._waits:
                return short_reads.execute(self._db, sql, values).fetchall()
            return self._db.execute(sql, values).fetchall()
        except READ_ERRORS as error:
            raise read_error(self.path, error) from None

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Let all reads inside see one state of the file, while a recorder goes on."""
        if self._is_steady or self.sealed:
            yield
            return
        with short_reads.private_tables(self._db, self.path):
            self._is_steady = True
            try:
                yield
            finally:
                self._is_steady = False

    def version(self) -> int:
        """Return a number that changes whenever another connection has committed."""
        return int(self._rows("PRAGMA data_version")[0][0])

    def _shortcut_rows(self, sql: str, *values: object) -> list[Any]:
        return self._rows(sql, *values) if self._has_shortcuts else []

    def has_fingerprints(self) -> bool:
        return bool(self._shortcut_rows("SELECT 1 FROM exchanges WHERE fingerprint > x'' LIMIT 1"))

    def key_by_fingerprint(self, fingerprint: bytes) -> bytes | None:
        """Return the key of the request that has these bytes, if its row is as it was written."""
        start = fingerprint[:FINGERPRINT_BYTES]
        sql = "SELECT fingerprint, key FROM exchanges WHERE fingerprint BETWEEN ? AND ? LIMIT 1"
        for value, key in self._shortcut_rows(sql, start, start.ljust(32, b"\xff")):
            if isinstance(key, bytes) and value == sealed(fingerprint, key):
                return key
        return None

    def has_outlines(self) -> bool:
        sql = f"SELECT 1 FROM exchanges INDEXED BY by_outline WHERE {IS_OUTLINED} LIMIT 1"
        return bool(self._shortcut_rows(sql))

    def has_all_outlines(self, upstream: str) -> bool:
        """Tell whether `keys_by_outline` can be relied on for an upstream."""
        sql = f"SELECT 1 FROM exchanges WHERE upstream = ? AND {IS_OUTLINED} AND outline"
        lacking = ("IS NULL", f"< x'{METHOD.hex()}'", f">= x'{METHOD[0] + 1:02x}'")
        return self._has_shortcuts and not any(
            self._rows(f"{sql} {condition} LIMIT 1", upstream) for condition in lacking
        )

    def keys_by_outline(self, upstream: str, outline: bytes) -> list[bytes]:
        sql = f"SELECT key FROM exchanges WHERE upstream = ? AND {IS_OUTLINED} AND outline = ?"
        return [key for (key,) in self._shortcut_rows(sql, upstream, outline)]

    def shortcuts(self, key: bytes, position: int) -> Shortcuts:
        """Return an exchange's derived values, unchecked."""
        sql = "SELECT fingerprint, outline FROM main.exchanges WHERE key = ? AND position = ?"
        return Shortcuts(*next(iter(self._shortcut_rows(sql, key, position)), (None, None)))

    def has_values(self, columns: str) -> bool:
        """Tell whether any exchange has a value in one of these columns."""
        sql = (
            f"SELECT 1 FROM exchanges {WITH_NOTES} WHERE key >= ? AND key < ?"
            f" AND coalesce({columns}) NOT NULL LIMIT 1"
        )
        return any(self._rows(sql, *bounds) for bounds in key_ranges())

    def meta(self) -> dict[str, str]:
        return {str(name): str(value) for name, value in self._rows("SELECT name, value FROM meta")}

    @property
    def sealed(self) -> bool:
        return "sealed" in self.meta()

    def unrecorded(self) -> list[str]:
        """List the places that a recording reached around the proxy."""
        names = sorted(name for name in self.meta() if name.startswith(UNRECORDED))
        return [name.removeprefix(UNRECORDED) for name in names]

    def upstreams(self) -> dict[str, StoredUpstream]:
        with reading(self.path):
            rows = self._rows("SELECT name, preset, rules FROM upstreams ORDER BY name")
            return {name: codec.load_upstream(name, preset, rules) for name, preset, rules in rows}

    def find(self, key: bytes, position: int = LAST) -> Stored | None:
        """Return the answer at this position of a sequence or, past its end, the last one."""
        rows = self._rows(FIND, key, position)
        if not rows:
            return None
        row = ResponseRow(*rows[0])
        return self.decode(row, self._base(row.data))

    def peek(self, key: bytes, position: int = LAST) -> ResponseRow | None:
        """Return the row that `find` would decode, without its data if the body is large."""
        rows = self._rows(_FIND_SMALL, key, position)
        return ResponseRow(*rows[0]) if rows else None

    def peek_alone(self, keys: Sequence[bytes]) -> dict[bytes, ResponseRow]:
        """Return the rows of those keys that have one answer, which is small and has no base."""
        rows: dict[bytes, ResponseRow | None] = {}
        for key, *columns in self._rows(_FIND_SEVERAL.format(",".join("?" * len(keys))), *keys):
            rows[key] = None if key in rows else ResponseRow(*columns)
        return {
            key: row
            for key, row in rows.items()
            if row and row.position == 0 and row.data is not None and base_hash(row.data) is None
        }

    def _base(self, data: bytes | None) -> PackedBody | None:
        rows = self._rows(BODY, digest) if (digest := base_hash(data)) else []
        return PackedBody(*rows[0]) if rows else None

    def decode(self, row: ResponseRow, base: PackedBody | None = None) -> Stored:
        """Check and inflate a row. This uses no connection, so it may run in any thread."""
        try:
            digest = sha256(row.line.encode()).digest()
            return Stored(
                row.answer(base),
                int(row.position),
                bool(row.provisional),
                row.recorded_at,
                digest,
                codec.checked_milliseconds(row.milliseconds),
                codec.load_marks(row.versions),
                codec.load_marks(row.runs),
                codec.load_context(row.context),
            )
        except READ_ERRORS as error:
            raise read_error(self.path, error) from None

    def last(self, key: bytes) -> Exchange:
        return list(self.exchanges(key))[-1]

    def count(self) -> int:
        sql = "SELECT count(*) FROM exchanges WHERE key >= ? AND key < ?"
        return sum(self._rows(sql, *bounds)[0][0] for bounds in key_ranges())

    def routes(self, but: str) -> set[tuple[str, str, str]]:
        """Return each upstream, method and path that has an exchange, but for one upstream's."""
        sql = (
            "SELECT DISTINCT upstream, method, target FROM exchanges"
            " WHERE key >= ? AND key < ? AND upstream != ?"
        )
        with reading(self.path):
            return {
                (upstream, method, as_text(target).partition("?")[0])
                for bounds in key_ranges()
                for upstream, method, target in self._rows(sql, *bounds, but)
            }

    def variants(self, key: bytes) -> tuple[Variant, ...]:
        """List the answers to a request, without reading them."""
        rows = self._rows(
            "SELECT position, provisional, versions, runs, context"
            f" FROM exchanges {WITH_NOTES} WHERE key = ? ORDER BY position",
            key,
        )
        marks, context = codec.load_marks, codec.load_context
        with reading(self.path):
            return tuple(
                Variant(int(position), bool(failed), marks(versions), marks(runs), context(text))
                for position, failed, versions, runs, text in rows
            )

    def exchanges(self, key: bytes | None = None) -> Iterator[Exchange]:
        """Yield all exchanges, or those of one key, in the order of keys and positions."""
        sql = f"SELECT key, position, {_REQUEST}, {_ANSWER}, a.data"
        sql += f" FROM exchanges {WITH_NOTES} {_WITH_REQUEST} {_WITH_ANSWER}"
        if key is None:
            rows = short_reads.rows_in_order(self._db, f"{sql} WHERE 1", [], _ORDER)
        else:
            rows = short_reads.rows_in_order(self._db, f"{sql} WHERE key = ?", [key], _ORDER)
        split = len(RequestRow._fields)
        with reading(self.path):
            for found, _, *columns in rows:
                asked, answered = RequestRow(*columns[:split]), ResponseRow(*columns[split:])
                yield Exchange(
                    found,
                    asked.request(self._base(asked.data)),
                    answered.answer(self._base(answered.data)),
                    answered.recorded_at,
                    bool(answered.provisional),
                    int(answered.position),
                    codec.checked_milliseconds(answered.milliseconds),
                    codec.checked_offset(answered.utc_offset),
                    codec.load_marks(answered.versions),
                    codec.load_marks(answered.runs),
                    codec.load_context(answered.context),
                    codec.checked_microsecond(answered.microsecond),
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
        sql = (
            f"SELECT key, position, status, a.size, provisional, recorded_at, {NOTE_COLUMNS},"
            f" {_REQUEST} FROM exchanges {WITH_NOTES} {_WITH_REQUEST} {_WITH_ANSWER}"
            " WHERE key >= ? AND key < ? AND upstream = coalesce(?, upstream) AND position <= ?"
        )
        with reading(self.path):
            # Each range is a query of its own, as a filter may pass over many rows in one step.
            for low, high in [among] if among else key_ranges():
                values = low, high, upstream, last_position
                for row in short_reads.rows_in_order(self._db, sql, values, _ORDER):
                    key, position, status, size, provisional, recorded_at, *rest = row
                    milliseconds, utc_offset, versions, _, context, microsecond, *columns = rest
                    codec.check_scalars(status, recorded_at)
                    asked = RequestRow(*columns)
                    yield Entry(
                        key,
                        position,
                        asked.request(self._base(asked.data)),
                        status,
                        int(size),
                        bool(provisional),
                        recorded_at,
                        codec.checked_milliseconds(milliseconds),
                        codec.checked_offset(utc_offset),
                        codec.load_marks(versions),
                        codec.load_context(context),
                        codec.checked_microsecond(microsecond),
                    )

    def key(self, prefix: str) -> bytes:
        """Return the one key that starts with these hex digits."""
        try:
            bounds = _prefix_range(prefix)
        except ValueError:
            bounds = (b"", b"")
        keys = self._rows(
            "SELECT DISTINCT key FROM exchanges WHERE key >= ? AND key < ? LIMIT 2", *bounds
        )
        if len(keys) != 1:
            problem = "Several keys start" if keys else "No key starts"
            raise InputError(
                f"{problem} with '{prefix}' in {self.name}. "
                "`ragsnap snapshot requests` lists the keys."
            )
        return bytes(keys[0][0])

    def totals(self) -> dict[str, Totals]:
        """Return the totals of each upstream, by its name."""
        sql = (
            "SELECT upstream, count(*), sum(position = 0), sum(provisional != 0), min(recorded_at),"
            " max(recorded_at) FROM exchanges WHERE key >= ? AND key < ? GROUP BY upstream"
        )
        parts: dict[str, list[Totals]] = {}
        with reading(self.path):
            for bounds in key_ranges():
                for upstream, *numbers in self._rows(sql, *bounds):
                    part = Totals(*numbers)
                    codec.check_time(part.oldest)
                    codec.check_time(part.newest)
                    parts.setdefault(str(upstream), []).append(part)
        return {upstream: Totals.of(parts[upstream]) for upstream in sorted(parts)}

    def integrity_faults(self) -> list[str] | None:
        """Return the faults of the pages, or None if a recorder kept disturbing the check."""
        with reading(self.path):
            return short_reads.page_faults(self._db, self.path)

    def unused_bodies(self) -> Iterator[bytes]:
        """Yield the bodies that were left behind when provisional answers were replaced."""
        references = "SELECT key, position, body, request_body FROM exchanges WHERE 1"
        with reading(self.path):
            [(newest,)] = self._rows("SELECT max(rowid) FROM bodies")
            used: set[bytes] = set()
            for _, _, *hashes in short_reads.rows_in_order(self._db, references, [], _ORDER):
                used.update(hashes)
            stored = "SELECT rowid, hash, size, data FROM bodies WHERE rowid <= ?"
            bodies = short_reads.rows_in_order(self._db, stored, [newest], ["rowid"])
            for _, body_hash, size, data in bodies:
                if body_hash not in used:
                    yield unpack(body_hash, size, data, self._base(data))

    def id(self) -> str:
        # A file that nobody writes to needs no private copy.
        version = self.version()
        found = self.id_as_of(self.rule_lines(), {})
        if self._is_steady or self.version() == version:
            return found
        with self.steady():
            return self.id_as_of(self.rule_lines(), {})

    def rule_lines(self) -> list[str]:
        return [
            f"{name} {rules}\n"
            for name, rules in self._rows("SELECT name, rules FROM upstreams ORDER BY 1")
        ]

    def lines(self, key: bytes) -> list[str]:
        return [
            line
            for (line,) in self._rows(
                f"SELECT {ID_LINE} FROM exchanges {WITH_NOTES} WHERE key = ?", key
            )
        ]

    def id_as_of(self, rule_lines: Iterable[str], before: dict[bytes, list[str]]) -> str:
        """Return the id that the snapshot had at an earlier moment.

        `before` holds the `lines` that each key written since then had at that moment. The scan
        holds no lock for long, so recording goes on beside it, and `before` may grow meanwhile.
        """
        digest = sha256("".join(["ragsnap 1\n", *rule_lines]).encode())
        # A whole range comes as one row, because Python gives up the GIL for each row and a busy
        # proxy is slow to hand it back.
        sql = (
            f"SELECT coalesce(group_concat({ID_LINE}, ''), '') FROM exchanges {WITH_NOTES}"
            " WHERE key >= ? AND key < ?"
        )
        [(pages,)] = self._rows("PRAGMA page_count")
        with reading(self.path):
            for low, high in key_ranges(1 if pages <= _FEW_PAGES else 256):
                [(text,)] = self._rows(sql, low, high)
                # The copy is made after the read, so it knows of every write that the rows show.
                changed = {
                    key.hex(): old for key, old in before.copy().items() if low <= key < high
                }
                present = text.splitlines(keepends=True)
                lines = [line for line in present if line.partition(" ")[0] not in changed]
                for old in changed.values():
                    lines.extend(old)
                lines.sort(key=_key_and_position)
                digest.update("".join(lines).encode())
        return digest.hexdigest()


def _key_and_position(line: str) -> tuple[str, int]:
    key, position, _ = line.split(" ", 2)
    return key, int(position)


def _prefix_range(prefix: str) -> tuple[bytes, bytes]:
    return bytes.fromhex(prefix.ljust(64, "0")), bytes.fromhex(prefix.ljust(64, "f")) + b"\0"
