"""What every target is given, and what it gives back."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from threading import Thread

import aiohttp

from ...proxy.child import ChildVariables
from ...proxy.process import inherited_environment
from ..cases.load import Case


class CaseError(Exception):
    """The target gave no ranking. The case is errored, and never scored."""


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of retrieved text. Several may come from one document."""

    document: str
    text: str


@dataclass(frozen=True, slots=True)
class OtherName:
    """A further name that the target gave for a document. It is not scored."""

    document: str
    member: str  # such as `id`
    name: str


@dataclass(frozen=True, slots=True)
class Retrieved:
    documents: list[str]
    passages: tuple[Passage, ...] = ()
    answer: str | None = None
    lists_documents: bool = True  # false for an answer alone, which is not "nothing was found"
    entity_count: int = 0
    relationship_count: int = 0
    chunk_count: int = 0
    high_level_keywords: tuple[str, ...] = ()
    low_level_keywords: tuple[str, ...] = ()
    chunk_documents: list[str] | None = None  # those of the chunks, where `documents` has all files
    all_documents: list[str] | None = None  # all files, where `documents` has those of the chunks
    other_names: tuple[OtherName, ...] = ()

    @property
    def lacks_text(self) -> bool:
        """Tell whether text was left out. A file that only an entity names has none to give."""
        with_text = self.documents if self.chunk_documents is None else self.chunk_documents
        return not self.passages and (bool(with_text) or not self.lists_documents)


@dataclass(frozen=True, slots=True)
class Surroundings:
    session: aiohttp.ClientSession
    folder: Path  # where commands run and modules are found
    url: str | None  # where a service is reached, which may be the proxy
    headers: Mapping[str, str]
    secrets: Mapping[str, str]  # variables for keys, which reach no report
    outcomes: list[str]  # the X-Ragsnap header of each reply
    variables: ChildVariables = field(default_factory=ChildVariables)
    # Given a process's id, this watches it for connections that go around the proxy.
    watched: Callable[[int], AbstractContextManager[object]] = nullcontext
    # The same for this process, given the thread whose connections are ragsnap's own.
    watched_here: Callable[[Thread], AbstractContextManager[object]] = nullcontext

    def environment(self) -> dict[str, str]:
        """Return the environment for a process of the target's."""
        own = {"PYTHONIOENCODING": "utf-8", **self.variables.with_keys(self.secrets)}
        return inherited_environment() | own


class Target:
    """One instance serves one case at a time."""

    async def prepare(self) -> None:
        """Get ready for a case, outside its time limit.

        This raises InputError if the target can never work.
        """

    async def retrieve(self, case: Case) -> Retrieved:
        raise NotImplementedError

    async def settle(self) -> None:
        """Wait for what is left of a case that ran out of time."""

    async def close(self) -> None:
        pass
