"""Explains a miss by the nearest recorded request."""

import json
import re
from collections import Counter, defaultdict
from weakref import WeakKeyDictionary

from ...store.served.snapshot import ServedSnapshot
from ...store.snapshot import Snapshot, key_ranges
from ...traffic.difference import differences
from ...traffic.errors import suggestion
from ...traffic.key import Matcher
from ...traffic.messages import Request, describe
from ..receipt import Nearest
from .call import Call

# The search is a courtesy, so its memory is bounded.
_MAX_REQUESTS = 50_000
_MAX_POSTINGS = 2_000_000
_MAX_CHARACTERS = 20_000
_WORD = re.compile(r"\w+")


def _words(request: Request) -> set[str]:
    body = request.body[:_MAX_CHARACTERS].decode("utf-8", "replace")
    if "\\u" in body:
        body = re.sub(r"(\\u[0-9a-fA-F]{4})+", lambda escapes: json.loads(f'"{escapes[0]}"'), body)
    return set(_WORD.findall(f"{request.target} {body}".lower()))


class _Index:
    """The recorded requests of one upstream, by the words in them."""

    def __init__(self, snapshot: Snapshot, upstream: str) -> None:
        self._requests: list[
            tuple[bytes, int, int]
        ] = []  # key, hash of method and path, number of words
        self._postings: dict[int, list[int]] = defaultdict(list)
        self.complete = True
        size = 0
        for keys in key_ranges():
            if len(self._requests) > _MAX_REQUESTS or size > _MAX_POSTINGS:
                self.complete = False
                break
            for entry in snapshot.entries(upstream, among=keys):
                if entry.position == 0:
                    words = _words(entry.request)
                    number = len(self._requests)
                    for word in words:
                        self._postings[hash(word)].append(number)
                    self._requests.append(
                        (entry.key, hash((entry.request.method, entry.request.path)), len(words))
                    )
                    size += len(words)

    def nearest(self, request: Request) -> bytes | None:
        words, route = _words(request), hash((request.method, request.path))
        shared: Counter[int] = Counter()
        for word in words:
            shared.update(self._postings.get(hash(word), ()))

        def likeness(number: int) -> float:
            _, its_route, its_words = self._requests[number]
            overlap = shared[number] / max(1, len(words) + its_words - shared[number])
            return overlap + 0.3 * (its_route == route)

        return self._requests[max(shared or [0], key=likeness)][0] if self._requests else None


class MissExplainer:
    def __init__(self) -> None:
        self._indexes: WeakKeyDictionary[ServedSnapshot, dict[str, tuple[int, _Index]]] = (
            WeakKeyDictionary()
        )

    async def explain(self, call: Call) -> None:
        """Sets the call's problem."""
        call.outcome = "miss"
        snapshot, name = call.run.snapshot, call.identity.request.upstream
        call.problem = call.run.ledger.problem(call.identity.key)
        if call.problem is not None and call.problem.code == "miss":
            return
        if not call.service.known:
            hint = suggestion(name, call.run.services)
            call.trouble(
                "miss",
                f"miss: there is no upstream '{name}'. A base URL ends in its name. {hint}".strip(),
            )
            return
        if snapshot is None:
            mend = "Choose one with `ragsnap mode replay --snapshot NAME`, or record with `ragsnap mode record`."
            call.trouble(
                "miss", f"miss: {call.describe()} cannot be replayed: no snapshot is chosen. {mend}"
            )
            return

        version = await snapshot.version()
        indexes = self._indexes.setdefault(snapshot, {})

        def search(file: Snapshot) -> tuple[Nearest | None, bool]:
            if name not in indexes or indexes[name][0] != version:
                indexes[name] = version, _Index(file, name)
            index = indexes[name][1]
            return _nearest(
                file, index, call.service.matcher, call.identity.request
            ), index.complete

        nearest, complete = await snapshot.scan(search)
        message = f"miss: {call.describe()} is not in snapshot '{snapshot.name}'."
        if nearest is None:
            message += f" Nothing is recorded there for '{name}'."
        else:
            among = "" if complete else " (of a sample)"
            differing = "; ".join(map(str, nearest.differences))
            message += f" The nearest recorded request{among} is {nearest.key[:12]}, and differs in {differing}."
        if call.run.plan.approximate:
            message += (
                " It cannot be approximated: a search needs the other parameters of a recorded one, a count up to 100"
                " and plain domain names; a read needs a frozen URL and a smaller length."
            )
        call.trouble("miss", f"{message} Record it in mode `record`.", nearest)


def _nearest(file: Snapshot, index: _Index, matcher: Matcher, request: Request) -> Nearest | None:
    key = index.nearest(request)
    for entry in list(file.entries(among=(key, key + b"\0")))[:1] if key else ():
        # Redacted again: the config may know a credential that the file's rules did not.
        recorded = matcher.identify(entry.request).request
        return Nearest(
            entry.key.hex(),
            describe(recorded),
            differences(matcher.view(recorded), matcher.view(request)),
        )
    return None
