"""Replies of Bedrock's Converse. Through `invoke`, each model answers in its maker's shape."""

from ...jsonpath import member
from .deltas import by_index, last, summed
from .parts import cited, message_turns, parts
from .turns import Json, Message, ending, joined, objects, unknown, without

_BLOCKS = ("contentBlockStart", "contentBlockDelta")
_OTHERS = ("messageStart", "contentBlockStop", "messageStop", "metadata", "error")


def reply(events: list[Json]) -> list[Message] | None:
    if isinstance(message := member(events[0], "output.message"), dict):
        return message_turns(message, "assistant") + ending(events[0].get("stopReason"))
    of_blocks = objects([event.get(name) for event in events for name in _BLOCKS])
    if not of_blocks and "messageStart" not in events[0]:
        return None
    turns: list[Message] = []
    for pieces in by_index((each.get("contentBlockIndex"), each) for each in of_blocks):
        deltas = objects([each.get("start") or each.get("delta") for each in pieces])
        block = summed(deltas)
        if isinstance(result := block.get("toolResult"), list):  # Its start, and then its content.
            block["toolResult"] = summed(result[:1]) | {"content": result[1:]}
        turns += parts("assistant", [{k: v} for k, v in block.items() if k != "citation"])
        turns += cited([each["citation"] for each in deltas if "citation" in each])
    for event in events:
        turns += unknown(without(event, *_BLOCKS, *_OTHERS, "amazon-bedrock-invocationMetrics"))
    return joined(turns) + ending(member(last(events, "messageStop"), "stopReason"))
