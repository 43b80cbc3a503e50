"""Replies of OpenAI's Responses API."""

from ...jsonpath import member
from .deltas import by_index
from .parts import message_turns
from .turns import NO_END, Json, Message, as_object, ending, objects, said, tool_call, written

_ENDS = ("response.completed", "response.incomplete", "response.failed")


def reply(events: list[Json]) -> list[Message] | None:
    if any(written(event.get("type")).startswith("response.") for event in events):
        return _streamed(events)
    whole, items = events[0], objects(events[0].get("output"))
    if written(whole.get("object")).startswith("response") and "output" in whole:
        return _items(items) + _ending(whole)
    is_like_one = any(item.get("type") in ("message", "function_call") for item in items)
    return _items(items) + _ending(whole) if is_like_one else None


def _streamed(events: list[Json]) -> list[Message]:
    """The last event holds the whole reply, unless the stream is cut or a gateway leaves it out."""
    ends = [as_object(each.get("response")) for each in events if each.get("type") in _ENDS]
    turns = _items(objects(ends[-1].get("output"))) if ends else []
    if not turns:
        of_items = (each for each in events if "item" in each or "delta" in each)
        for pieces in by_index((each.get("output_index"), each) for each in of_items):
            turns += _item(pieces)
    return turns + (_ending(ends[-1]) if ends else [NO_END])


def _item(pieces: list[Json]) -> list[Message]:
    item = as_object(pieces[0].get("item"))
    if pieces[-1].get("type") == "response.output_item.done":
        return message_turns(pieces[-1].get("item"), "assistant")
    text, kind = "".join(written(each.get("delta")) for each in pieces), written(item.get("type"))
    if kind.endswith("_call"):
        return [
            tool_call(item.get("name") or kind.removesuffix("_call"), text, item.get("call_id"))
        ]
    if pieces[-1].get("type") == "response.refusal.delta":
        return said("refusal", text)
    return said("thinking" if kind == "reasoning" else "assistant", text)


def _items(items: list[Json]) -> list[Message]:
    return [turn for item in items for turn in message_turns(item, "assistant")]


def _ending(response: Json) -> list[Message]:
    reason = member(response, "incomplete_details.reason") or response.get("status")
    return ending(reason or "completed", member(response, "error.message"))
