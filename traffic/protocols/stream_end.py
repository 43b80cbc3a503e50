"""Finds the event that ends a stream, by an upstream's `stream_end` markers.

A marker describes a whole event, so the same characters inside a model's text end nothing:

    data: [DONE]       an event with exactly this data
    event: finished    an event of this type
    "done":true        an event or line whose JSON has this member at its top
    @.done == true     an event or line whose JSON meets this condition
    END                an event or line with exactly this data, or an event of this type
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import orjson

from .. import jsonpath
from ..messages import Headers, media_type
from . import eventstream, sse

LINE_STREAMS = (
    "application/x-ndjson",
    "application/ndjson",
    "application/jsonl",
    "application/stream+json",
)


def checked_marker(marker: str) -> str:
    if _is_condition(marker):
        jsonpath.checked_condition(marker)
    return marker


def _is_condition(marker: str) -> bool:
    return marker.startswith(("@.", "@["))


@dataclass(frozen=True, slots=True)
class _Markers:
    data: frozenset[str]
    types: frozenset[str]
    conditions: tuple[str, ...]

    def fit(self, event: sse.Event) -> bool:
        if event.type in self.types or event.data.strip() in self.data:
            return True
        if self.conditions:
            with suppress(orjson.JSONDecodeError):
                return jsonpath.holds(self.conditions, [orjson.loads(event.data)])
        return False


@lru_cache(maxsize=256)
def _understood(markers: tuple[str, ...]) -> _Markers:
    data, types, conditions = set(), set(), []
    for marker in filter(None, map(str.strip, markers)):
        field, _, value = marker.partition(":")
        if _is_condition(marker):
            conditions.append(marker)
        elif field == "data":
            data.add(value.strip())
        elif field == "event":
            types.add(value.strip())
        elif condition := _member_condition(marker):
            conditions.append(condition)
        else:
            data.add(marker)
            types.add(marker)
    return _Markers(frozenset(data), frozenset(types), tuple(conditions))


def _member_condition(marker: str) -> str | None:
    """Turn `"done":true` into `@["done"] == true`."""
    name, _, value = marker.partition(":")
    if not name.startswith('"'):
        return None
    try:
        orjson.loads(f"{{{marker}}}")
        return jsonpath.checked_condition(f"@[{name}] == {value}")
    except ValueError:
        return None


class EndWatch:
    """Follows one stream. Plain text has no events, so only its connection ends it."""

    def __init__(self, headers: Headers, markers: tuple[str, ...]) -> None:
        self._markers = _understood(markers)
        self._kind = media_type(headers)
        self._parser = sse.Parser()
        self._frames = eventstream.FrameParser()
        self._line = bytearray()
        self._found = False

        self._texts = [text.encode() for text in markers if text and not _is_condition(text)]
        self._overlap = max(map(len, self._texts), default=0)
        self._recent = b"\n"  # the last piece, after a little of what came before it
        self._fresh = 0  # where that piece starts

    def feed(self, piece: bytes) -> None:
        before = self._recent[-self._overlap - 1 :]
        self._recent, self._fresh = before + piece, len(before)
        self._found = self._found or any(map(self._markers.fit, self._events(piece)))

    def _events(self, piece: bytes) -> list[sse.Event]:
        if self._kind == sse.MEDIA_TYPE:
            return self._parser.feed(piece)
        if self._kind == eventstream.MEDIA_TYPE:
            return [
                sse.Event(orjson.dumps(each.document).decode(), each.headers.get(":event-type", ""))
                for each in self._frames.feed(piece)
            ]
        if self._kind not in LINE_STREAMS:
            return []
        self._line += piece
        if b"\n" not in piece:
            return []
        *lines, self._line = self._line.split(b"\n")
        return [_line_event(line) for line in lines]

    @property
    def ended(self) -> bool:
        """Whether the marker has come. Some servers leave out the line break after it."""
        if self._found:
            return True
        # An unfinished event may be huge, so it is read only if its last bytes could end one.
        last = self._recent.rstrip()
        has_marker = last.endswith(tuple(text.encode() for text in self._markers.data))
        if self._kind in LINE_STREAMS and (has_marker or last.endswith(b"}")):
            return self._markers.fit(_line_event(self._line))
        # Any other unfinished event has content, which a client would drop.
        event = self._parser.unfinished() if has_marker else None
        return event is not None and event.data.strip() in self._markers.data

    @property
    def in_doubt(self) -> bool:
        """Whether the last piece has a marker's text in a place where a client may stop at it."""
        for text in self._texts:
            is_field = self._kind == sse.MEDIA_TYPE and text.startswith((b"data:", b"event:"))
            sought = b"\n" + text if is_field else text
            if self._recent.find(sought, max(0, self._fresh - len(sought) + 1)) >= 0:
                return True
        return False


def _line_event(line: bytearray) -> sse.Event:
    return sse.Event(line.decode("utf-8", "replace"), type="")
