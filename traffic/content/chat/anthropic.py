"""Replies of Anthropic's Messages API, also through Bedrock and Vertex."""

from ...jsonpath import member
from .deltas import by_index, summed
from .parts import parts
from .turns import Json, Message, as_object, ending, joined, unknown, without

_EVENTS = ("message_start", "content_block_start", "content_block_delta", "message_delta")
_SILENT = ("content_block_stop", "message_stop", "ping", "error")
_DELTAS = ("type", "text", "thinking", "signature", "partial_json", "citation")


def reply(events: list[Json]) -> list[Message] | None:
    if events[0].get("type") == "message" and "content" in events[0]:
        return joined(parts("assistant", events[0]["content"])) + _ending(events[0])
    if not any(event.get("type") in _EVENTS for event in events):
        return None
    turns = list(parts("assistant", member(events[0], "message.content")))
    of_blocks = (each for each in events if each.get("type") in _EVENTS[1:3])
    for pieces in by_index((each.get("index"), each) for each in of_blocks):
        turns += _block(pieces)
    for event in events:
        turns += unknown(event) if event.get("type") not in (*_EVENTS, *_SILENT) else []
    end = summed(each.get("delta") for each in events if each.get("type") == "message_delta")
    return joined(turns) + _ending(end)


def _block(pieces: list[Json]) -> list[Message]:
    block = dict(as_object(pieces[0].get("content_block"))) or {"type": "text"}
    deltas = [as_object(each.get("delta")) for each in pieces]
    added = summed([{name: block.get(name) for name in ("text", "thinking")}, *deltas])
    block |= {name: added[name] for name in ("text", "thinking") if name in added}
    if "partial_json" in added:
        block["input"] = added["partial_json"]
    if "citation" in added:
        block["citations"] = [each["citation"] for each in deltas if "citation" in each]
    return [*parts("assistant", block), *unknown(without(added, *_DELTAS))]


def _ending(message: Json) -> list[Message]:
    return ending(message.get("stop_reason"), message.get("stop_details"))
