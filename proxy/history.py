"""What a run has done so far, as far as the answers to its next requests depend on it."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import PurePath
from typing import NamedTuple, Protocol

from ..traffic import vary
from ..traffic.bodies import as_bytes
from ..traffic.context import Context, Vary
from .receipt import Problem

MARK_PART = 8


def run_mark(work: str, worker: str) -> str:
    """Name a run for the snapshot, by what it works on (a case) and who does so (a version).

    Where runs got different answers to one request, replay goes by the mark that is most alike.
    """
    return "".join(sha256(as_bytes(part)).hexdigest()[:MARK_PART] for part in (work, worker))


def command_mark(argv: Sequence[str]) -> str:
    """A teammate's program lies in another folder, so only its name counts."""
    return run_mark(repr(list(argv[1:])), PurePath(*argv[:1]).stem)


class Client(Protocol):
    """Whoever sent a request."""

    def header(self, name: str) -> str: ...

    @property
    def connection(self) -> object: ...

    @property
    def gave_up(self) -> bool:
        """Whether it has left before its reply began."""


@dataclass(slots=True, eq=False)
class Turn:
    """A run's nth asking of one request."""

    nth: int
    vary: Vary = ()
    waiting: Client | None = None  # until it has its answer


class Served(NamedTuple):
    """A stored answer that a recording was given, and the context that it has in a race."""

    key: bytes
    position: int
    context: Context


@dataclass(slots=True, eq=False)
class ServiceState:
    """What a run has made of one service. `Context` explains the first three."""

    after: str = ""
    race: str = ""
    writes: int = 0
    # For each target that a POST redirected to: the POST's connection, and the state that it left.
    redirects: dict[str, list[tuple[object, str]]] = field(default_factory=dict)
    # A recording keeps these in case a race begins, since that takes in all that came before.
    asked: Counter[bytes] = field(default_factory=Counter)
    served: list[Served] = field(default_factory=list)

    def next_in_race(self, key: bytes) -> int:
        self.asked[key] += 1
        return self.asked[key] - 1

    def note_write(self, context: Context) -> None:
        self.writes += 1
        self.redirects.clear()
        if not self.race:
            self.after = context.leaves

    def note_redirect(self, target: str, connection: object, state: str) -> None:
        waiting = [each for each in self.redirects.get(target, ()) if each[0] is not None]
        self.redirects[target] = [*waiting, (connection, state)]

    def redirected_to(self, target: str, connection: object) -> str | None:
        """Return the state of the POST that sent a client here. A reload stays with the last."""
        if not (posts := self.redirects.get(target)):
            return None
        post = next((each for each in posts if each[0] is connection), posts[0])
        posts.remove(post)
        if not posts:
            posts.append((None, post[1]))
        return post[1]


class Debt(NamedTuple):
    """An answer came out of its order, in trust that the run does all that its recording did."""

    state: ServiceState
    writes: int
    turns: int  # of the request
    problem: Problem


class History:
    def __init__(self) -> None:
        self.states: dict[str, ServiceState] = defaultdict(ServiceState)  # by service, or by site
        # For each recorded request that was used, the key of the request that used it.
        self.claims: dict[bytes, bytes] = {}
        self.debts: dict[tuple[bytes, str], Debt] = {}  # by key and state
        self.has_state = False  # whether any answer so far bears on later ones
        self.writing: list[ServiceState] = []  # for each write in flight
        self._turns: dict[tuple[bytes, str], list[Turn]] = {}

    def taken(self, key: bytes, after: str, client: Client | None) -> set[int]:
        """Return the turns that are taken. A client that gave up and asks again keeps its turn."""
        return {
            turn.nth
            for turn in self._turns.get((key, after), ())
            if not (turn.waiting and turn.waiting.gave_up)
            and (client is None or vary.fits(turn.vary, client.header))
        }

    def take(self, key: bytes, after: str, turn: Turn) -> None:
        self._turns.setdefault((key, after), []).append(turn)

    def give_back(self, key: bytes, after: str, turn: Turn) -> None:
        self._turns[key, after].remove(turn)

    def start_over(self, key: bytes, after: str) -> None:
        del self._turns[key, after]

    @contextmanager
    def in_write(self, state: ServiceState, *, alone: bool) -> Iterator[None]:
        self.writing.append(state)
        self.has_state = True
        if not alone:
            self.note_overlap()
        try:
            yield
        finally:
            self.writing.remove(state)

    def note_overlap(self) -> None:
        """Two requests are in flight. If one is a write, the run's order is chance."""
        for state in self.writing:
            state.race, state.after = state.race or secrets.token_hex(8), ""

    def unpaid(self) -> list[Problem]:
        return [
            debt.problem
            for place, debt in self.debts.items()
            if debt.state.writes < debt.writes or len(self._turns.get(place, ())) < debt.turns
        ]
