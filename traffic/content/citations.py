"""The pages and files that a model names in an answer for which it has searched by itself."""

from .. import jsonpath
from ..messages import Response
from ..quality import documents

_PLACES = (
    "$..url",
    "$..filename",
    "$..citations[*]",
    # Gemini's links are redirects that are new in each answer. The title is the site's name.
    "$..groundingChunks[*].*.title",
    "$..retrievedUrl",
)


def cited(answer: Response) -> list[str]:
    found = documents(answer)
    named = (each for place in _PLACES for each in jsonpath.find(place, found))
    return [each for each in named if isinstance(each, str)]
