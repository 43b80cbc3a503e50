"""Replies that are only a text, as Llama, Titan and Mistral give through Bedrock's `invoke`."""

from .deltas import last
from .turns import Json, Message, ending, objects, said, written

_LISTS = ("results", "outputs", "generations")
_SHAPES = (  # the member with the text, and the one that says why it ended
    ("generation", "stop_reason"),
    ("completion", "stop_reason"),
    ("outputText", "completionReason"),
    ("text", "stop_reason"),
    ("text", "finish_reason"),
)


def reply(events: list[Json]) -> list[Message] | None:
    pieces = [
        piece
        for event in events
        for piece in [each for name in _LISTS for each in objects(event.get(name))] or [event]
    ]
    for text, end in _SHAPES:
        if text in pieces[0] and any(end in piece for piece in pieces):
            whole = "".join(written(piece.get(text)) for piece in pieces)
            return said("assistant", whole) + ending(last(pieces, end))
    return None
