"""The turns of a conversation, and how a tool's result finds its call."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import groupby
from typing import Any

Json = dict[str, Any]

CALL, RESULT = "tool call", "tool result"

_BASE_64 = re.compile(r"(?:data:[\w/+.-]+;base64,)[\w+/=-]++|[\w+/=-]{400,}+", re.ASCII)
# Only the vendor can read these, and they are new in each reply.
_SEALED = re.compile(r"encrypted_\w+|(?:thought_?)?signature", re.IGNORECASE)
_USUAL_ENDS = {"stop", "end_turn", "stop_sequence", "tool_calls", "tool_call", "tool_use"}
_USUAL_ENDS |= {"function_call", "complete", "completed", "finish", "eos", "eos_token"}


@dataclass(frozen=True, slots=True)
class Message:
    # A speaker, or thinking, refusal, CALL, RESULT, sources, choice, ending, error or unknown.
    role: str
    text: str
    tool: str = ""  # the name of the tool that is called, or that answers
    call: str = ""  # of a result, the arguments of its call
    failed: bool = False  # of a result
    id: str = field(default="", compare=False)  # of the call

    @property
    def is_aside(self) -> bool:
        """Whether a client may leave it out when it sends a reply back."""
        return self.role in ("thinking", "sources", "choice", "ending", "unknown") or not self.text


NO_END = Message("ending", "cut off: the stream has no end")


def tool_call(name: Any, arguments: Any, call_id: Any = None) -> Message:
    text = written(arguments) or "{}"
    with suppress(ValueError, RecursionError):  # A stream spaces its JSON as it likes.
        text = json.dumps(json.loads(text), ensure_ascii=False).encode().decode()
    return Message(CALL, text, written(name), id=written(call_id))


def tool_result(text: str, call_id: Any = None, name: Any = None, failed: Any = False) -> Message:
    return Message(RESULT, text, written(name), failed=bool(failed), id=written(call_id))


def said(role: str, text: Any) -> list[Message]:
    return [Message(role, written(text))] if text else []


def unknown(value: Any) -> list[Message]:
    return [Message("unknown", abridged(value))] if value else []


def ending(reason: Any, detail: Any = None) -> list[Message]:
    """Say why a reply ended, unless the model had simply finished."""
    word = written(reason)
    if not word:
        return [NO_END]
    if word.lower() in _USUAL_ENDS:
        return []
    if re.search("length|max_.*tokens|context_window", word, re.IGNORECASE):
        word = f"cut off at the limit of tokens ({word})"
    return [Message("ending", f"{word}: {written(detail)}" if detail else word)]


def joined(turns: Iterable[Message]) -> list[Message]:
    """Join the pieces of one reply's text, and gather its sources after it."""
    turns, found = list(turns), []
    sources = dict.fromkeys(turn.text for turn in turns if turn.role == "sources")
    for role, group in groupby((t for t in turns if t.role != "sources"), lambda turn: turn.role):
        if role in ("assistant", "thinking"):
            found.append(Message(role, "".join(turn.text for turn in group)))
        else:
            found += group
    return found + said("sources", "\n".join(sources))


def paired(turns: Iterable[Message], earlier: Iterable[Message] = ()) -> Iterator[Message]:
    """Give each result its call. That may be an `earlier` turn, which the vendor has kept."""
    by_id = {turn.id: turn for turn in earlier if turn.role == CALL and turn.id}
    waiting: list[Message] = []
    is_answered = False
    for turn in turns:
        if turn.role == CALL:
            if is_answered:  # Ids and names may repeat in the next round of calls.
                waiting, is_answered = [], False
            waiting.append(turn)
            by_id[turn.id] = turn
        elif turn.role == RESULT:
            is_answered = True
            if call := _take(waiting, turn) or (by_id.get(turn.id) if turn.id else None):
                turn = replace(turn, tool=call.tool, call=call.text)
        yield turn


def _take(waiting: list[Message], result: Message) -> Message | None:
    """Without ids, results come in the order of the calls of their name."""
    for number, call in enumerate(waiting):
        if call.id == result.id if call.id and result.id else result.tool in ("", call.tool):
            return waiting.pop(number)
    return None


def objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def without(value: Json, *names: str) -> Json:
    """Return the other members that hold something."""
    return {k: v for k, v in value.items() if k not in names and v not in (None, "", [], {})}


def written(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def abridged(value: Any) -> str:
    """Write a vendor's own structure. A file in it becomes its size and the start of its hash."""
    return written(_abridged(value))


def _abridged(value: Any) -> Any:
    match value:
        case dict():
            return {k: _abridged(v) for k, v in value.items() if not _SEALED.fullmatch(k)}
        case list():
            return [_abridged(each) for each in value]
        case str() if _BASE_64.fullmatch(value):
            return (
                f"({len(value):,} characters of Base64, {sha256(value.encode()).hexdigest()[:8]})"
            )
    return value
