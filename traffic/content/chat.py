"""A model's conversation as turns, from OpenAI's, Anthropic's and Ollama's shapes.

This is for showing an exchange to people. What it does not know stays visible as JSON.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..jsonpath import member
from ..messages import Response
from ..quality import documents


@dataclass(frozen=True, slots=True)
class Message:
    role: str  # system, user, assistant, "tool call" or "tool result"
    text: str
    tool: str = ""  # the name of the tool that is called


def asked_turns(asked: dict[str, Any]) -> list[Message]:
    """Return the turns among a request's parameters, which are none if it is no conversation."""
    messages = asked.get("messages") or asked.get("input") or asked.get("prompt")
    if not messages:
        return []
    turns = list(_parts("system", asked.get("system") or asked.get("instructions")))
    for message in messages if isinstance(messages, list) else [messages]:
        turns += _message(message, "user")
    return turns


def reply_turns(answer: Response) -> list[Message]:
    """Return what the model said and called, whether it was streamed or not."""
    events = [each for each in documents(answer) if isinstance(each, dict)]
    for event in reversed(events):
        # The last event of a streamed response holds all of it.
        if isinstance(output := event.get("output") or member(event, "response.output"), list):
            return [turn for item in output for turn in _message(item, "assistant")]
        if event.get("type") == "message":
            return list(_message(event, "assistant"))
    return _joined(piece for event in events for piece in _pieces(event))


def _message(message: Any, usual_role: str) -> Iterator[Message]:
    match message:
        case {"role": str(role)}:
            yield from _parts("tool result" if role == "tool" else role, message.get("content"))
            yield from map(_tool_call, _objects(message.get("tool_calls")))
        case _:
            yield from _parts(usual_role, message)


def _parts(role: str, content: Any) -> Iterator[Message]:
    match content:
        case None | "":
            pass
        case list(parts):
            for part in parts:
                yield from _parts(role, part)
        case str(text) | {"text": str(text)}:
            yield Message(role, text)
        case {"type": "tool_use" | "server_tool_use" | "function_call"}:
            yield _tool_call(content)
        case {"type": "tool_result" | "function_call_output"}:
            yield from _parts("tool result", content.get("content") or content.get("output"))
        case {"type": "thinking" | "reasoning"}:
            yield from _parts("thinking", content.get("thinking") or content.get("summary"))
        case {"type": "image" | "image_url" | "input_image" | "input_audio" | "input_file" as kind}:
            yield Message(role, f"[{kind}]")
        case _:
            yield Message(role, _written(content))


def _tool_call(call: dict[str, Any]) -> Message:
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = function.get("arguments", function.get("input"))
    return Message("tool call", _written(arguments), _written(function.get("name")))


def _pieces(event: dict[str, Any]) -> Iterator[tuple[object, Message]]:
    """Yield the pieces in one event, each with the id of the turn that it belongs to."""
    for choice in _objects(event.get("choices")):
        number = _written(choice.get("index"))
        message = choice.get("delta") or choice.get("message") or {"content": choice.get("text")}
        yield from _message_pieces(number, message)
    block = _written(event.get("index"))
    match event:
        case {"content_block": {"name": name}}:
            yield block, Message("tool call", "", _written(name))
        case {"delta": {"partial_json": str(text)}}:
            yield block, Message("tool call", text)
        case {"delta": {"text": str(text)}}:
            yield block, Message("assistant", text)
        case {"delta": {"thinking": str(text)}}:
            yield block, Message("thinking", text)
        case {"message": message, "done": _}:
            yield from _message_pieces("", message)
        case {"response": str(text), "done": _}:
            yield "", Message("assistant", text)


def _message_pieces(number: str, message: Any) -> Iterator[tuple[object, Message]]:
    if not isinstance(message, dict):
        return
    for turn in _parts("assistant", message.get("content")):
        yield (number, turn.role), turn
    for call in _objects(message.get("tool_calls")):
        # Only a call that comes in pieces has an index.
        turn_id = (number, _written(call["index"])) if "index" in call else object()
        yield turn_id, _tool_call(call)


def _joined(pieces: Iterable[tuple[object, Message]]) -> list[Message]:
    by_turn: dict[object, list[Message]] = {}
    for turn_id, piece in pieces:
        by_turn.setdefault(turn_id, []).append(piece)
    return [
        Message(parts[0].role, "".join(part.text for part in parts), parts[0].tool)
        for parts in by_turn.values()
    ]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _written(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
