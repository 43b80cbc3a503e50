"""Reads a request or a reply, in whichever shape it has."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from typing import Any
from urllib.parse import unquote

from ... import jsonpath
from ...messages import Response
from ...quality import documents, is_event_stream
from . import anthropic, bedrock, cohere, completions, gemini, ollama, openai, responses
from .parts import message_turns, parts
from .turns import (
    CALL,
    NO_END,
    Json,
    Message,
    as_object,
    objects,
    paired,
    said,
    tool_result,
    written,
)

_READERS = (openai, responses, anthropic, gemini, bedrock, cohere, ollama, completions)
_SYSTEM = ("system", "instructions", "systemInstruction", "system_instruction", "preamble")
_MESSAGES = ("messages", "contents", "input", "prompt", "inputText", "message")
_MODEL_IN_PATH = re.compile(r"/models/([^/:]+):|/model/(.+)/[^/]+$|/deployments/([^/]+)/")


def model_of(asked: Json, path: str) -> str:
    in_path = _MODEL_IN_PATH.search(path)
    return written(asked.get("model")) or (unquote("".join(in_path.groups(""))) if in_path else "")


def asked_turns(asked: Json) -> list[Message]:
    """Return the turns among a request's parameters, which are none if it is no conversation."""
    messages = next(filter(None, map(asked.get, _MESSAGES)), None)
    results = objects(asked.get("tool_results"))  # Cohere's first version
    if not messages and not results:
        return []
    system = next(filter(None, map(asked.get, _SYSTEM)), None)
    turns = list(parts("system", as_object(system).get("parts", system)))
    turns += [Message("document", written(each)) for each in _listed(asked.get("documents"))]
    for message in [*objects(asked.get("chat_history")), *_listed(messages)]:
        turns += message_turns(message, "user")
    for result in results:
        name = as_object(result.get("call")).get("name")
        turns.append(tool_result(written(result.get("outputs")), name=name))
    return list(paired(turns))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def reply_turns(answer: Response) -> list[Message]:
    """Return what the model said and called, or nothing if this is no model's reply."""
    return _turns(answer, documents(answer))


def compared(answer: Response, volatile: Iterable[str]) -> Json | None:
    """Return what counts of a model's reply. Its chunks, ids, signatures and usage do not."""
    found = documents(answer)
    for path, document in product(volatile, found):
        jsonpath.remove(path, document)
    if not (turns := _turns(answer, found)):
        return None
    places = ("model", "modelVersion", "message.model", "response.model")
    models = (jsonpath.member(document, place) for document in found for place in places)
    return {
        "model": next(filter(None, models), None),
        "reply": [_compared(turn) for turn in turns],
        # A reranker may ask for nothing else.
        "logprobs": written(list(jsonpath.find("$[*].choices[*].logprobs..logprob", found))),
    }


def _compared(turn: Message) -> Json:
    text = turn.text
    if turn.role == CALL:
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), ensure_ascii=False, sort_keys=True)
    return {"role": turn.role, "text": text, "tool": turn.tool, "failed": turn.failed}


def _turns(answer: Response, found: list[Any]) -> list[Message]:
    # Gemini also streams as one JSON list.
    events = [e for each in found for e in objects(each if isinstance(each, list) else [each])]
    turns = _read(events)
    if turns is None:
        return []
    if not is_event_stream(answer.headers) or answer.body[-20:].rstrip().endswith(b"[DONE]"):
        turns = [turn for turn in turns if turn != NO_END]
    for event in events:
        turns += said("error", event.get("error") or (event.get("type") == "error" and event))
    return list(paired(turns)) or [Message("assistant", "")]


def _read(events: list[Json]) -> list[Message] | None:
    with suppress(RecursionError):
        for reader in _READERS if events else ():
            turns: list[Message] | None = reader.reply(events)
            if turns is not None:
                return turns
    return None
