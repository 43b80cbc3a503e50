"""The text form of a snapshot: one line for the file, for each upstream and for each exchange."""

import base64
import json
import sys
from collections.abc import Iterable, Iterator
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from ...traffic import limits
from ...traffic.errors import CheckFailed, InputError
from ...traffic.messages import Exchange, Headers, Request, Response, iso_time, parse_time
from ...traffic.upstream import StoredUpstream
from .. import codec
from ..schema import FORMAT_VERSION
from ..snapshot import Snapshot
from ..verify import consistent, verified
from ..writer import Written, arrive
from .notes import notes_of, unrecorded_from, unrecorded_of, with_notes

# Editors and `splitlines` take these for line ends.
_ESCAPES = {"\u2028": "\\u2028", "\u2029": "\\u2029", "\x85": "\\u0085"}


def _line(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    for character, escape in _ESCAPES.items():
        text = text.replace(character, escape)
    return f"{text}\n"


def print_lines(lines: Iterable[str]) -> None:
    """Write JSON text to stdout as UTF-8, whatever the platform's encoding and line ends are."""
    sys.stdout.buffer.writelines(line.encode("utf-8", "backslashreplace") for line in lines)


def _dump_body(body: bytes) -> dict[str, str]:
    try:
        return {"body": body.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(body).decode()}


def _format_needed(snapshot: Snapshot) -> int:
    """Return the oldest format that holds it all, so that a copy of an old file has its text."""
    rules = [upstream.rules for upstream in snapshot.upstreams().values()]
    has_new_rules = any(each.ignore.text or each != each.for_keys() for each in rules)
    if snapshot.has_values("runs, context, microsecond") or snapshot.unrecorded():
        return 3
    return 2 if has_new_rules or snapshot.has_values("milliseconds, utc_offset, versions") else 1


def export_lines(snapshot: Snapshot) -> Iterator[str]:
    head = {"ragsnap": _format_needed(snapshot), "id": snapshot.id()}
    yield _line(head | unrecorded_of(snapshot.unrecorded()))
    for upstream in snapshot.upstreams().values():
        yield _line(
            {
                "upstream": upstream.name,
                "preset": upstream.preset,
                "rules": json.loads(upstream.rules_text),
            }
        )
    for exchange in verified(snapshot):
        request, answer = exchange.request, exchange.answer
        asked = {"method": request.method, "target": request.target, **_dump_body(request.body)}
        answered = {"status": answer.status, **_dump_body(answer.body)}
        yield _line({
            "upstream": request.upstream,
            "request": asked | {"headers": request.headers},
            "answer": answered | {"headers": answer.headers, "chunks": answer.chunks},
            "key": exchange.key.hex(),
            "position": exchange.position,
            "provisional": exchange.provisional,
            "recorded_at": iso_time(exchange.recorded_at),
            **notes_of(exchange),
        })  # fmt: skip


def _message(fields: dict[str, Any]) -> tuple[Headers, bytes]:
    body = (
        fields["body"].encode()
        if "body" in fields
        else base64.b64decode(fields["base64"], validate=True)
    )
    if len(body) > limits.BODY_BYTES:
        raise ValueError(f"a body is larger than {limits.body_limit()}")
    return codec.load_headers(json.dumps(fields["headers"])), body


def _exchange(fields: dict[str, Any]) -> Exchange:
    asked, answered = fields["request"], fields["answer"]
    recorded_at = parse_time(fields["recorded_at"])
    codec.check_scalars(answered["status"], recorded_at)

    headers, body = _message(asked)
    upstream, method, target = str(fields["upstream"]), str(asked["method"]), str(asked["target"])
    request = Request(upstream, method, target, headers, body)

    headers, body = _message(answered)
    chunks = codec.load_chunks(json.dumps(answered["chunks"]))
    return Exchange(
        key=bytes.fromhex(fields["key"]),
        request=request,
        answer=Response(answered["status"], headers, body, chunks),
        recorded_at=recorded_at,
        provisional=bool(fields["provisional"]),
        position=int(fields["position"]),
    )


def opens_with(start: bytes, text: str) -> bool:
    return start.decode(json.detect_encoding(start), "ignore").lstrip().startswith(text)


def is_jsonl(start: bytes) -> bool:
    return opens_with(start, '{"ragsnap"')


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as file:
        yield from TextIOWrapper(file, json.detect_encoding(file.peek(4)), newline="\n")


def import_jsonl(source: Path, into: Path, pin: str) -> Written:
    number = 0
    upstreams: dict[str, StoredUpstream] = {}

    def records() -> Iterator[dict[str, Any]]:
        nonlocal number
        for line in _lines(source):
            number += 1
            if line.strip():
                yield dict(json.loads(line))

    def exchanges() -> Iterator[Exchange]:
        for fields in remaining:
            if "rules" in fields:
                name = fields["upstream"]
                upstreams.setdefault(
                    name, codec.load_upstream(name, fields["preset"], json.dumps(fields["rules"]))
                )
            else:
                yield with_notes(_exchange(fields), fields)

    def check(found: str) -> None:
        if found != head.get("id", found):
            raise CheckFailed(
                f"{source} is cut short or was edited: its content does not have the id in its "
                "first line. If you edited it on purpose, remove that `id`."
            )

    remaining = records()
    try:
        head = next(remaining)
        if head["ragsnap"] > FORMAT_VERSION:
            raise InputError(
                f"{source} has the newer snapshot format {head['ragsnap']}. Upgrade ragsnap."
            )
        return arrive(
            into,
            upstreams,
            consistent(upstreams, exchanges()),
            pin=pin,
            check=check,
            unrecorded=unrecorded_from(head),
        )
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{source}, line {number}: {cause}. Export it again.") from None
