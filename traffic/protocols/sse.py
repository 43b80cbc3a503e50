"""Server-sent events, read and written as the WHATWG HTML standard says (section 9.2)."""

import codecs
import re
from dataclasses import dataclass

MEDIA_TYPE = "text/event-stream"

_LINE_END = re.compile(r"\r\n|\r|\n")
_MILLISECONDS = re.compile(r"[0-9]{1,18}")


@dataclass(frozen=True, slots=True)
class Event:
    """`id` and `retry` are set only on the event that states them, so it is written as it came."""

    data: str
    type: str = "message"
    id: str | None = None
    retry: int | None = None

    def __bytes__(self) -> bytes:
        if _LINE_END.search(self.type + (self.id or "")):
            raise ValueError("An event's type and id cannot hold a line break.")
        lines = []
        if self.type != "message":
            lines.append(f"event: {self.type}")
        if self.id is not None:
            lines.append(f"id: {self.id}")
        if self.retry is not None:
            lines.append(f"retry: {self.retry}")
        lines += [f"data: {line}" for line in _LINE_END.split(self.data)]
        return ("\n".join(lines) + "\n\n").encode()


class Parser:
    """Reads a stream in pieces, which may be cut anywhere."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        self._after_cr = False
        self._line: list[str] = []  # the pieces of a line that has not ended
        self._block: list[str] = []  # the lines since the last blank one

    def feed(self, piece: bytes) -> list[Event]:
        """Return the events that this piece finishes."""
        text = self._decoder.decode(piece)
        if not text:
            return []
        if self._after_cr:
            text = text.removeprefix("\n")
        self._after_cr = text.endswith("\r")

        events = []
        *ends, rest = _LINE_END.split(text)
        for end in ends:
            line = "".join([*self._line, end])
            self._line.clear()
            if line:
                self._block.append(line)
                continue
            if event := _event(self._block):
                events.append(event)
            self._block.clear()
        self._line.append(rest)
        return events

    def unfinished(self) -> Event | None:
        """Return the event that lacks its blank line. A client drops it if the stream ends here."""
        return _event([*self._block, "".join(self._line)])


def _event(lines: list[str]) -> Event | None:
    data: list[str] = []
    kind, event_id, retry = "", None, None
    for line in lines:
        # A comment starts with the colon, so it is one more field with an unknown name.
        name, _, value = line.partition(":")
        value = value.removeprefix(" ")
        if name == "data":
            data.append(value)
        elif name == "event":
            kind = value
        elif name == "id" and "\0" not in value:
            event_id = value
        elif name == "retry" and _MILLISECONDS.fullmatch(value):
            retry = int(value)
    return Event("\n".join(data), kind or "message", event_id, retry) if data else None


def parse(body: bytes) -> list[Event]:
    """Return the events that a client gets from a whole stream."""
    return Parser().feed(body)
