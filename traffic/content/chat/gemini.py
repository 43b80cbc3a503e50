"""Replies of Gemini and Vertex. Each event of a stream has the shape of a whole reply."""

from collections.abc import Iterator

from ...jsonpath import member
from .deltas import by_index, last
from .parts import cited, parts
from .turns import Json, Message, ending, joined, objects, said, tool_call, tool_result, written


def reply(events: list[Json]) -> list[Message] | None:
    if blocked := member(last(events, "promptFeedback"), "blockReason"):
        return said("refusal", f"the prompt was blocked: {written(blocked)}")
    pieces = [each for event in events for each in objects(event.get("candidates"))]
    if not any("finishReason" in each or member(each, "content.parts") for each in pieces):
        return None
    candidates = by_index((each.get("index"), each) for each in pieces)
    turns = []
    for number, own in enumerate(candidates, 1):
        turns += said("choice", f"{number} of {len(candidates)}" if len(candidates) > 1 else "")
        content = [member(each, "content.parts") for each in own]
        turns += joined([*_hosted(own), *parts("assistant", content)])
        turns += ending(last(own, "finishReason"), last(own, "finishMessage"))
    return turns


def _hosted(pieces: list[Json]) -> Iterator[Message]:
    """What Google searched for and fetched is told beside the text."""
    grounds = objects([each.get("groundingMetadata") for each in pieces])
    chunks = [chunk for each in grounds for chunk in objects(each.get("groundingChunks"))]
    found = cited([source for chunk in chunks for source in chunk.values()])
    if queries := last(grounds, "webSearchQueries"):
        yield tool_call("google_search", {"queries": queries})
        yield tool_result("\n".join(dict.fromkeys(turn.text for turn in found)))
    else:
        yield from found
    for page in objects(member(last(pieces, "urlContextMetadata"), "urlMetadata")):
        status = written(page.get("urlRetrievalStatus"))
        yield tool_call("url_context", {"url": page.get("retrievedUrl")})
        yield tool_result(status, failed=not status.endswith("SUCCESS"))
    for each in pieces:
        yield from cited(member(each, "citationMetadata.citationSources"))
        yield from cited(member(each, "citationMetadata.citations"))
