"""What every target is given, and what it gives back."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import aiohttp

from ...proxy.child import child_settings
from ..cases import Case

_NAME_FIELDS = ("url", "file_path", "source", "link", "path", "name", "id")


class CaseError(Exception):
    """The target gave no ranking. The case is errored, and never scored."""


@dataclass(frozen=True, slots=True)
class Retrieved:
    documents: list[str]
    entity_count: int = 0
    relationship_count: int = 0
    chunk_count: int = 0
    high_level_keywords: tuple[str, ...] = ()
    low_level_keywords: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Surroundings:
    session: aiohttp.ClientSession
    folder: Path  # where commands run and modules are found
    url: str | None  # where a service is reached, which may be the proxy
    headers: Mapping[str, str]
    secrets: Mapping[str, str]  # variables for keys, which reach no report
    outcomes: list[str]  # the X-Ragsnap header of each reply
    variables: Mapping[str, Any] = field(default_factory=dict)  # from the proxy's control API

    def environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "PYTHONIOENCODING": "utf-8",
            **child_settings(self.variables, self.secrets),
        }


class Target:
    """One instance serves one case at a time."""

    async def prepare(self) -> None:
        """Called before each case, outside its time limit. Raises InputError if the target can never work."""

    async def retrieve(self, case: Case) -> Retrieved:
        raise NotImplementedError

    async def close(self) -> None:
        pass


def document_names(value: object) -> list[str]:
    """From a list of names, or of objects that have one."""
    if not isinstance(value, list):
        raise CaseError(
            f"expected a list of documents, and got {'nothing' if value is None else repr(value)[:80]}"
        )
    names = []
    for item in value:
        name = (
            next((item[key] for key in _NAME_FIELDS if key in item), None)
            if isinstance(item, dict)
            else item
        )
        if not isinstance(name, str | int) or isinstance(name, bool):
            raise CaseError(
                f"a document is a name, or an object with {', '.join(_NAME_FIELDS)}; got {item!r:.80}"
            )
        names.append(str(name))
    return names
