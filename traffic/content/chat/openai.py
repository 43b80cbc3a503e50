"""Replies of OpenAI's chat and text completions, which most hosts speak too."""

import re

from .deltas import by_index, last, summed
from .parts import cited, message_turns
from .turns import Json, Message, as_object, ending, joined, objects, said, unknown, without

_SOURCES = ("citations", "search_results")  # Perplexity's
_BOOKKEEPING = re.compile(
    r"choices|error|timings|stats|x_groq|moderation|.*(usage|filter|metrics).*"
)


def reply(events: list[Json]) -> list[Message] | None:
    pieces = [each for event in events for each in objects(event.get("choices"))]
    choices = by_index((each.get("index"), each) for each in pieces)
    if not any({"message", "delta", "text"} & each.keys() for each in pieces):
        return None
    # Beside the choices, a service that only borrows this shape puts what it has retrieved.
    beside = {
        name: value
        for event in events
        for name, value in without(event).items()
        if isinstance(value, list | dict) and not _BOOKKEEPING.fullmatch(name)
    }
    turns = []
    for number, choice in enumerate(choices, 1):
        turns += said("choice", f"{number} of {len(choices)}" if len(choices) > 1 else "")
        turns += _choice(choice)
    turns += joined(turn for name in _SOURCES for turn in cited(beside.get(name)))
    return turns + unknown(without(beside, *_SOURCES))


def _choice(pieces: list[Json]) -> list[Message]:
    # Perplexity sends the message so far beside each delta.
    deltas = [as_object(each.get("delta")) for each in pieces]
    if not any(without(delta, "role") for delta in deltas):
        deltas = [
            as_object(each.get("message")) or {"content": each.get("text")} for each in pieces
        ]
    message = deltas[0] if len(deltas) == 1 else summed(deltas)
    calls, hosted = objects(message.get("tool_calls")), objects(message.get("executed_tools"))
    message = message | {
        "role": "assistant",
        "tool_calls": _calls(calls),
        # Groq sends a hosted call again, with its output.
        "executed_tools": [*{str(t.get("index", n)): t for n, t in enumerate(hosted)}.values()],
    }
    turns = message_turns(message, "assistant")
    return turns + ending(last(pieces, "finish_reason") or last(pieces, "stop_reason"))


def _calls(pieces: list[Json]) -> list[Json]:
    """Some hosts number no call, or give each the index 0. There, a name starts a new one."""
    calls: list[tuple[str, list[Json]]] = []
    current: dict[str, list[Json]] = {}
    for piece in pieces:
        index = f"{piece.get('index')!s:>9}"
        if index not in current or _is_another(piece, current[index][0]):
            current[index] = []
            calls.append((index, current[index]))
        current[index].append(piece)
    calls.sort(key=lambda call: call[0])
    return [call[0] if len(call) == 1 else summed(call) for _, call in calls]


def _is_another(piece: Json, first: Json) -> bool:
    if not as_object(piece.get("function") or piece.get("custom")).get("name"):
        return False
    return "index" not in piece or piece.get("id") not in (None, "", first.get("id"))
