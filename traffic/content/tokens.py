"""The tokens that a model's answer says it took, in OpenAI's, Anthropic's and Ollama's words."""

from typing import Any, NamedTuple

from ..jsonpath import member
from ..messages import Response
from ..quality import documents

# Ollama has its counts at the top. A stream has them inside the event that starts or ends it.
_PLACES = ("usage", "message.usage", "response.usage")
_INPUT = ("prompt_tokens", "input_tokens", "prompt_eval_count")
_OUTPUT = ("completion_tokens", "output_tokens", "eval_count")
# Anthropic counts these beside `input_tokens`. The others count them within it.
_CACHED = ("cache_creation_input_tokens", "cache_read_input_tokens")


class Tokens(NamedTuple):
    input: int
    output: int


def tokens_of(answer: Response) -> Tokens | None:
    """Return None if the answer has no count. In a stream, a later count replaces an earlier."""
    counts: dict[str, int] = {}
    for document in documents(answer):
        for place in (document, *(member(document, path) for path in _PLACES)):
            counts |= _counts(place)
    taken = next((counts[name] for name in _INPUT if name in counts), None)
    given = next((counts[name] for name in _OUTPUT if name in counts), None)
    if taken is None and given is None:
        return None
    if "prompt_tokens" not in counts:
        taken = (taken or 0) + sum(counts.get(name, 0) for name in _CACHED)
    return Tokens(taken or 0, given or 0)


def _counts(place: Any) -> dict[str, int]:
    if not isinstance(place, dict):
        return {}
    names = (*_INPUT, *_OUTPUT, *_CACHED)
    return {name: place[name] for name in names if type(place.get(name)) is int}
