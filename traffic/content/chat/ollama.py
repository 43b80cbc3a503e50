"""Replies of Ollama's `chat` and `generate`."""

from .deltas import last, summed
from .parts import message_turns
from .turns import Json, Message, ending


def reply(events: list[Json]) -> list[Message] | None:
    if "done" not in events[0] or not {"message", "response"} & events[0].keys():
        return None
    message = summed(
        each.get("message") or {"content": each.get("response"), "thinking": each.get("thinking")}
        for each in events
    )
    reason = last(events, "done_reason") or ("stop" if last(events, "done") else None)
    return message_turns(message | {"role": "assistant"}, "assistant") + ending(reason)
