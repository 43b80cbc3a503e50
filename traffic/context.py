"""What an answer depended on, beyond its request. One request may have an answer for each."""

import json
import re
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Literal, get_args

Role = Literal["read", "sample", "poll", "write"]
Vary = tuple[tuple[str, str], ...]
"""The request headers that an answer's `Vary` names, each with the value that was sent."""

FINGERPRINT = re.compile(r"[0-9a-f]{1,64}")


@dataclass(frozen=True, slots=True)
class Context:
    role: Role = "read"
    nth: int = 0  # how many identical requests its run had made before, in the same state
    repeat: int = 0  # of the case, unless the request's key has it
    after: str = ""  # the state that the run's own writes had left the service in
    leaves: str = ""  # the state after this write, or that of the page which it redirects to
    # Once a write overlaps another request, the order of all is chance. The recording then has a
    # name of its own in place of states.
    race: str = ""
    writes: int = 0  # in a race, how many of the run's writes were done
    vary: Vary = ()
    index: str = ""  # a fingerprint of what the service held, if the client stated one

    @property
    def follows_writes(self) -> bool:
        return bool(self.after or self.race)

    def to_json(self) -> dict[str, Any]:
        """Leave out the defaults."""
        values = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        return {name: value for name, (value, default) in values.items() if value != default}

    def __str__(self) -> str:
        return json.dumps(self.to_json(), separators=(",", ":"), sort_keys=True)


PLAIN = Context()
"""That of an answer which depended on nothing but its request."""


def context_from(members: Any) -> Context:
    """Read what `to_json` gave. Raise ValueError for anything else."""
    try:
        vary = tuple((name, value) for name, value in members.get("vary", ()))
        context = Context(**members | {"vary": vary})
    except (TypeError, ValueError, AttributeError):
        context = None
    if context is None or not _is_valid(context):
        raise ValueError(f"{members!r:.60} is not the context of an answer")
    return context


@lru_cache(maxsize=1024)
def parse_context(text: str) -> Context:
    context = context_from(json.loads(text))
    if str(context) != text:  # The text counts for the id, so it has one spelling.
        raise ValueError(f"{text!r:.60} is not the context of an answer")
    return context


def _is_valid(context: Context) -> bool:
    numbers = context.nth, context.repeat, context.writes
    hashes = context.after, context.leaves, context.race, context.index
    return (
        context.role in get_args(Role)
        and all(type(each) is int and 0 <= each < 1 << 32 for each in numbers)
        and all(each == "" or FINGERPRINT.fullmatch(each) for each in hashes if type(each) is str)
        and all(type(each) is str for pair in (hashes, *context.vary) for each in pair)
    )
