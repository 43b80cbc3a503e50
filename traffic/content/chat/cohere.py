"""Replies of Cohere's chat, in its versions 2 and 1."""

from ...jsonpath import member
from .deltas import by_index, last, summed
from .parts import cited, message_turns
from .turns import Json, Message, as_object, ending, joined, objects, unknown, written


def reply(events: list[Json]) -> list[Message] | None:
    first = events[0]
    if isinstance(first.get("message"), dict) and "finish_reason" in first:
        return message_turns(first["message"], "assistant") + ending(first["finish_reason"])
    if first.get("type") == "message-start":
        return _streamed(events)
    if "generation_id" in first and "text" in first and "event_type" not in first:
        return _first_version(first)
    if first.get("event_type") in ("stream-start", "text-generation"):
        texts = (each.get("text") for each in events if each.get("event_type") == "text-generation")
        whole = as_object(last(events, "response")) or {"text": "".join(map(written, texts))}
        return _first_version(whole | {"finish_reason": last(events, "finish_reason")})
    return None


def _streamed(events: list[Json]) -> list[Message]:
    def each_of(name: str) -> list[Json]:
        pieces = ((each.get("index"), member(each, f"delta.message.{name}")) for each in events)
        return [summed(own) for own in by_index(piece for piece in pieces if piece[1])]

    message = {
        "role": "assistant",
        "tool_plan": "".join(written(member(each, "delta.message.tool_plan")) for each in events),
        "content": each_of("content"),
        "tool_calls": each_of("tool_calls"),
        "citations": objects([member(each, "delta.message.citations") for each in events]),
    }
    turns = message_turns(message, "assistant")
    for event in events:
        known = ("message-", "content-", "tool-plan-", "tool-call-", "citation-")
        turns += [] if written(event.get("type")).startswith(known) else unknown(event)
    end = summed(each.get("delta") for each in events if each.get("type") == "message-end")
    return turns + ending(end.get("finish_reason"), end.get("error"))


def _first_version(whole: Json) -> list[Message]:
    message = {"role": "assistant", "content": whole.get("text")}
    turns = message_turns(message | {"tool_calls": whole.get("tool_calls")}, "assistant")
    turns += unknown(whole.get("search_queries"))
    return joined(turns + cited(whole.get("documents"))) + ending(whole.get("finish_reason"))
