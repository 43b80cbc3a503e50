"""Reads messages and their parts, in requests and replies alike."""

from collections.abc import Iterator
from typing import Any

from ...jsonpath import member
from .turns import (
    Json,
    Message,
    abridged,
    as_object,
    joined,
    objects,
    said,
    tool_call,
    tool_result,
    unknown,
    without,
    written,
)

_ROLES = {"model": "assistant", "chatbot": "assistant"}
_HIDDEN = Message("thinking", "[encrypted]")
_THINKING = ("reasoning_content", "reasoning", "thinking", "tool_plan")
_READ = (
    *("role", "content", "parts", "message", "tool_calls", "function_call", "executed_tools"),
    *("refusal", "annotations", "citations", "reasoning_details", *_THINKING),
    *("id", "type", "status", "phase", "name", "index", "prefix", "channel", "cache_control"),
)
_FILES = {
    *("image", "image_url", "input_image", "input_audio", "input_file", "file", "audio", "video"),
    *("document", "document_url", "container_upload", "inlineData", "fileData"),
}
_CAMEL = {
    "function_call": "functionCall",
    "function_response": "functionResponse",
    "inline_data": "inlineData",
    "file_data": "fileData",
    "executable_code": "executableCode",
    "code_execution_result": "codeExecutionResult",
}
_OF_AN_ITEM = ("type", "id", "call_id", "status", "execution")


def message_turns(message: Any, usual_role: str) -> list[Message]:
    if not (isinstance(message, dict) and ("role" in message or "parts" in message)):
        return list(parts(usual_role, message))
    role = written(message.get("role")).lower() or usual_role
    role = _ROLES.get(role, role)
    content = message.get("content") or message.get("parts") or message.get("message")
    if role in ("tool", "function") and "parts" not in message:
        name = message.get("name") or message.get("tool_name")
        content = content or message.get("tool_results")
        return [tool_result(text_of(content), message.get("tool_call_id"), name)]
    calls = objects(message.get("tool_calls")) + objects([message.get("function_call")])
    turns = [
        *_thinking(message),
        *(turn for tool in objects(message.get("executed_tools")) for turn in _executed(tool)),
        *parts(role, content),
        *said("refusal", message.get("refusal")),
        *map(function_call, calls),
        *cited(message.get("annotations")),
        *cited(message.get("citations")),
        *unknown(without(message, *_READ)),
    ]
    return joined(turns) if role == "assistant" else turns


def function_call(call: Json) -> Message:
    function = as_object(call.get("function") or call.get("custom")) or call
    names = ("arguments", "input", "args", "parameters")
    arguments = next((function[name] for name in names if name in function), None)
    call_id = call.get("call_id") or call.get("toolUseId") or call.get("id")
    name = function.get("name") or call.get("toolType") or call.get("tool_type")
    return tool_call(name, arguments, call_id)


def text_of(content: Any) -> str:
    return "\n".join(turn.text for turn in parts("", content))


def cited(sources: Any) -> list[Message]:
    """Name each source by its title and address, with the words that are quoted from it."""
    turns = []
    for source in sources if isinstance(sources, list) else []:
        if isinstance(source, dict):
            source = source.get(written(source.get("type"))) or source
        turns += said("sources", _source(source))
    return turns


def _source(source: Any) -> str:
    names = ("title", "document_title", "filename", "url", "uri", "cited_text", "snippet")
    if not any(as_object(source).get(name) for name in names):
        return abridged(source)
    named = (source.get(name) for name in (*names, "text", "content"))
    return " · ".join(written(each) for each in named if each)


def _thinking(message: Json) -> list[Message]:
    """OpenRouter says it twice: as text, and in its details."""
    details = objects(message.get("reasoning_details"))
    texts = dict.fromkeys(written(message.get(name)) for name in _THINKING)
    text = "".join(texts) or "".join(written(d.get("text") or d.get("summary")) for d in details)
    return said("thinking", text) or ([_HIDDEN] if details else [])


def _executed(tool: Json) -> Iterator[Message]:
    """Groq's hosted tools."""
    yield tool_call(tool.get("name") or tool.get("type"), tool.get("arguments"))
    yield tool_result(written(tool.get("output")))
    yield from cited(member(tool, "search_results.results"))


def parts(role: str, content: Any) -> Iterator[Message]:
    match content:
        case None | "":
            pass
        case list():
            for part in content:
                yield from parts(role, part)
        case {"type": str(kind)}:
            yield from _typed(role, kind, content)
        case dict():
            yield from _keyed(role, {_CAMEL.get(k) or k: v for k, v in content.items()})
        case _:
            yield Message(role, written(content))


def _typed(role: str, kind: str, part: Json) -> Iterator[Message]:
    """The parts of OpenAI, Anthropic and Cohere have a type."""
    if kind in ("thinking", "reasoning", "redacted_thinking"):
        texts = (text_of(part.get(name)) for name in ("summary", "content", "text"))
        own = "".join(turn.text for turn in parts("", part.get("thinking")))
        yield from said("thinking", "\n".join(filter(None, [own, *texts]))) or [_HIDDEN]
    elif kind == "refusal":
        yield Message("refusal", written(part.get("refusal")))
    elif kind.endswith("tool_use") or kind in ("function_call", "custom_tool_call"):
        yield function_call(part)
    elif kind.endswith("tool_result"):
        failed = part.get("is_error") or written(member(part, "content.type")).endswith("_error")
        yield tool_result(text_of(part.get("content")), part.get("tool_use_id"), failed=failed)
    elif kind.endswith("_output") and "call_id" in part:
        output = part["output"] if "output" in part else without(part, *_OF_AN_ITEM)
        yield tool_result(text_of(output), part["call_id"])
    elif kind.endswith("_call"):
        yield from _hosted(kind.removesuffix("_call"), part)
    elif kind == "web_search_result":
        yield Message(role, _source(part))
    elif kind in ("web_fetch_result", "search_result"):
        yield Message(role, text_of([part.get(n) for n in ("title", "url", "source", "content")]))
    elif kind == "document" and member(part, "source.type") == "text":
        yield Message(role, text_of([part.get("title"), member(part, "source.data")]))
    elif kind in _FILES:
        yield _file(role, kind, without(part, "type", "cache_control"))
    elif kind.endswith("text") or (kind == "advisor_result" and "text" in part):
        yield from said(role, part.get("text"))
        yield from cited(part.get("annotations") or part.get("citations"))
    else:
        yield from unknown({name: value for name, value in part.items() if name != "id"})


def _hosted(name: str, item: Json) -> Iterator[Message]:
    """One item of OpenAI's holds a hosted tool's call, and its result if that was asked for."""
    outcomes, action = ("error", "output", "outputs", "results", "result"), item.get("action")
    asked = without(item, *_OF_AN_ITEM, *outcomes, "name", "server_label", "container_id")
    if len(asked) == 1 and (action or "arguments" in asked):
        asked = without(action, "sources") if isinstance(action, dict) else asked.popitem()[1]
    call = tool_call(item.get("name") or name, asked, item.get("call_id") or item.get("id"))
    yield call
    stated = [*(item.get(each) for each in outcomes), member(action, "sources")]
    failed = item.get("error") or item.get("status") in ("failed", "incomplete")
    if failed or any(each is not None for each in stated):
        texts = (
            "\n".join(turn.text for turn in cited(each)) if objects(each) else abridged(each)
            for each in filter(None, stated)
        )
        yield tool_result("\n".join(texts), call.id, failed=failed)


def _keyed(role: str, part: Json) -> Iterator[Message]:
    """The parts of Gemini and Bedrock are named by their one member."""
    match part:
        case {"text": str(text)}:
            yield from said("thinking" if part.get("thought") else role, text)
        case {"functionCall": dict(call)} | {"toolCall": dict(call)} | {"toolUse": dict(call)}:
            yield function_call(call)
        case {"functionResponse": dict(result)} | {"toolResponse": dict(result)}:
            answer = result.get("response")
            text = "\n".join(filter(None, [written(answer), text_of(result.get("parts"))]))
            yield tool_result(text, result.get("id"), result.get("name"), member(answer, "error"))
        case {"toolResult": dict(result)}:
            failed = result.get("status") == "error"
            yield tool_result(text_of(result.get("content")), result.get("toolUseId"), "", failed)
        case {"executableCode": dict(code)}:
            yield tool_call("code_execution", without(code, "id"), code.get("id"))
        case {"codeExecutionResult": dict(result)}:
            failed = result.get("outcome") not in (None, "OUTCOME_OK")
            yield tool_result(
                written(result.get("output")), result.get("id"), "code_execution", failed
            )
        case {"reasoningContent": dict(thought)}:
            plain = member(thought, "reasoningText.text") or thought.get("text")
            yield from said("thinking", plain) or [_HIDDEN]
        case {"citationsContent": dict(quoting)}:
            yield from parts(role, quoting.get("content"))
            yield from cited(quoting.get("citations"))
        case {"json": value}:
            yield Message(role, written(value))
        case _ if kinds := sorted(_FILES & part.keys()):
            yield _file(role, kinds[0], part[kinds[0]])
        case _:
            yield from unknown(without(part, "cachePoint", "thoughtSignature", "thought_signature"))


def _file(role: str, kind: str, described: Any) -> Message:
    return Message(role, f"[{kind}: {abridged(as_object(described).get(kind, described))}]")
