"""Explains a miss by the nearest recorded request."""

import json
import re
from collections import Counter, defaultdict
from typing import NamedTuple

from ...store.snapshot import Snapshot, key_ranges
from ...traffic.difference import differences
from ...traffic.errors import suggestion
from ...traffic.key import Matcher
from ...traffic.messages import Request, describe
from ..receipt import Nearest, Problem
from .call import Call

# The search is a courtesy, so its memory is bounded.
_MAX_REQUESTS = 50_000
_MAX_POSTINGS = 2_000_000
_MAX_CHARACTERS = 20_000
_WORD = re.compile(r"\w+")
_SAME_ROUTE = 0.3  # what the same method and path add to the share of common words

_NO_SNAPSHOT = (
    "cannot be replayed: no snapshot is chosen. Choose one with "
    "`ragsnap mode replay --snapshot NAME`, or record with `ragsnap mode record`."
)
_NOT_APPROXIMATED = (
    "It cannot be approximated: a search needs the other parameters of a recorded one, a count "
    "up to 100 and plain domain names; a read needs a frozen URL and a smaller length."
)


def _words(request: Request) -> set[str]:
    body = request.body[:_MAX_CHARACTERS].decode("utf-8", "replace")
    if "\\u" in body:
        body = re.sub(r"(\\u[0-9a-fA-F]{4})+", lambda escapes: json.loads(f'"{escapes[0]}"'), body)
    return set(_WORD.findall(f"{request.target} {body}".lower()))


class _Indexed(NamedTuple):
    key: bytes
    route: int  # a hash of the method and path
    words: int


class _Index:
    """The recorded requests of one upstream, by the words in them."""

    def __init__(self, snapshot: Snapshot, upstream: str) -> None:
        self._requests: list[_Indexed] = []
        self._postings: dict[int, list[int]] = defaultdict(list)
        self.complete = True
        size = 0
        for keys in key_ranges():
            if len(self._requests) > _MAX_REQUESTS or size > _MAX_POSTINGS:
                self.complete = False
                break
            for entry in snapshot.requests(upstream, among=keys):
                words = _words(entry.request)
                for word in words:
                    self._postings[hash(word)].append(len(self._requests))
                self._requests.append(_Indexed(entry.key, _route(entry.request), len(words)))
                size += len(words)

    def nearest(self, request: Request) -> bytes | None:
        if not self._requests:
            return None
        words, route = _words(request), _route(request)
        shared: Counter[int] = Counter()
        for word in words:
            shared.update(self._postings.get(hash(word), ()))

        def likeness(number: int) -> float:
            other = self._requests[number]
            overlap = shared[number] / max(1, len(words) + other.words - shared[number])
            return overlap + (_SAME_ROUTE if other.route == route else 0)

        return self._requests[max(shared or [0], key=likeness)].key


def _route(request: Request) -> int:
    return hash((request.method, request.path))


class _Finder:
    """Finds the nearest request in one state of a snapshot. It indexes each upstream on demand."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._indexes: dict[str, _Index] = {}

    def nearest(self, request: Request, matcher: Matcher) -> tuple[Nearest | None, bool]:
        """Return the nearest request, and whether every recorded request was considered."""
        if request.upstream not in self._indexes:
            self._indexes[request.upstream] = _Index(self._snapshot, request.upstream)
        index = self._indexes[request.upstream]
        key = index.nearest(request)
        if key is None:
            return None, index.complete
        # Redacted again: the config may know a credential that the file's rules did not.
        recorded = matcher.identify(self._snapshot.last(key).request).request
        differing = differences(matcher.view(recorded), matcher.view(request))
        return Nearest(key.hex(), describe(recorded), differing), index.complete


async def explain_miss(call: Call) -> Problem:
    snapshot, request = call.run.snapshot, call.keyed.request
    earlier = call.run.ledger.problem(call.keyed.key)
    if earlier is not None and earlier.code == "miss":
        return earlier
    if not call.service.known:
        hint = suggestion(request.upstream, call.run.services)
        message = f"miss: there is no upstream '{request.upstream}'. A base URL ends in its name."
        return call.problem("miss", f"{message} {hint}".strip())
    if snapshot is None:
        return call.problem("miss", f"miss: {call.describe()} {_NO_SNAPSHOT}")

    nearest, complete = await snapshot.derived(
        _Finder, lambda finder: finder.nearest(request, call.service.matcher)
    )
    sentences = [f"miss: {call.describe()} is not in snapshot '{snapshot.name}'."]
    if nearest is None:
        sentences.append(f"Nothing is recorded there for '{request.upstream}'.")
    else:
        among = "" if complete else " (of a sample)"
        sentences.append(
            f"The nearest recorded request{among} is {nearest.key[:12]}, "
            f"and differs in {'; '.join(map(str, nearest.differences))}."
        )
    if call.run.plan.approximate:
        sentences.append(_NOT_APPROXIMATED)
    sentences.append("Record it in mode `record`.")
    return call.problem("miss", " ".join(sentences), nearest)
