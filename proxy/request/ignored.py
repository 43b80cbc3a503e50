"""What a request holds beyond its key. Requests that differ only in this share an answer."""

from collections.abc import Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

from ...traffic import exact_json
from ...traffic.key import Matcher
from ...traffic.messages import Request
from ...traffic.text import shorten
from ...traffic.upstream import Service, unaddressed

_ABSENT = object()


def ignored_fields(service: Service, redacted: Request) -> dict[str, str]:
    """Map each field that the user's own rules keep out of the key to a hash of its value.

    The fields come from comparing two views of the request, so every kind of rule is covered.
    """
    strict = _strict_matcher(service)
    if strict is None:
        return {}
    keyed = service.matcher.view(redacted)
    fields: dict[str, str] = {}
    for part, whole in strict.view(redacted).items():
        # A form that loses its every field has no part in the view.
        rest = keyed.get(part, {})
        fields.update(_left_out("$" if part == "json" else part, whole, rest))
    return fields


@lru_cache(maxsize=256)
def _strict_matcher(service: Service) -> Matcher | None:
    """Return a matcher that ignores only what the preset does, which cannot change an answer."""
    rules = service.matcher.rules
    harmless = unaddressed(service.stored.preset).matching().ignore
    if rules.ignore == harmless:
        return None
    return Matcher(rules.model_copy(update={"ignore": harmless}))


def _left_out(field: str, whole: Any, keyed: Any) -> Iterator[tuple[str, str]]:
    if whole == keyed:
        return
    if isinstance(whole, dict) and isinstance(keyed, dict):
        for name, value in whole.items():
            yield from _left_out(f"{field}.{shorten(name, 60)}", value, keyed.get(name, _ABSENT))
    elif isinstance(whole, list) and isinstance(keyed, list):
        for index, item in enumerate(whole):
            place = f"{field}[{index}]" if field.startswith("$") or len(whole) > 1 else field
            if len(whole) == len(keyed):
                yield from _left_out(place, item, keyed[index])
            elif whole.count(item) > keyed.count(item):
                yield from _left_out(place, item, _ABSENT)
    else:
        yield field, sha256(exact_json.dumps(whole).encode()).hexdigest()[:16]
