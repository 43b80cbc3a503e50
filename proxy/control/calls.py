"""What can be asked of the control API, and how each reply is read. Nothing here is sent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

from ...store.reference import Reference
from ..child import ChildVariables
from ..receipt import Problem, Receipt

T = TypeVar("T")


@dataclass(frozen=True)
class ControlCall(Generic[T]):
    method: str
    path: str
    read: Callable[[Mapping[str, Any]], T]
    body: Mapping[str, object] | None = None


@dataclass(frozen=True, slots=True)
class EndedRun:
    mode: str
    counts: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Switched:
    """The reply to a switch."""

    receipt: Receipt  # of the new run
    notes: tuple[str, ...]  # what the user should know about it
    ended: EndedRun | None  # the run that it replaced

    def to_json(self) -> dict[str, Any]:
        ended = asdict(self.ended) if self.ended else None
        return self.receipt.to_json() | {"notes": list(self.notes), "ended": ended}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        ended = None
        if before := data["ended"]:
            ended = EndedRun(before["mode"], before["counts"])
        return cls(Receipt.from_json(data), tuple(data["notes"]), ended)


def receipt(run: str, *, settled: bool = False, brief: bool = False) -> ControlCall[Receipt]:
    """Get a run's receipt. `Run.receipt` explains the options."""
    path = _path(run, "/settled" if settled else "", brief=brief)
    return ControlCall("GET", path, Receipt.from_json)


def problems(run: str) -> ControlCall[list[Problem]]:
    """List the requests of a run that got no proper answer."""

    def read(data: Mapping[str, Any]) -> list[Problem]:
        return [Problem.from_json(problem) for problem in data["problems"]]

    return ControlCall("GET", _path(run, "/problems"), read)


def variables(run: str) -> ControlCall[ChildVariables]:
    """Get the variables that point a process at a run."""
    return ControlCall("GET", _path(run, "/variables"), ChildVariables.from_json)


def switch(
    run: str, mode: str, snapshot: str | None = None, only: Sequence[str] = ()
) -> ControlCall[Switched]:
    """Restart a run in a mode, which holds for the upstreams in `only` or else for all."""
    body: dict[str, object] = {"only": dict.fromkeys(only, mode)} if only else {"mode": mode}
    if snapshot is not None:
        body |= _snapshot_field(snapshot)
    return ControlCall("PUT", _path(run), Switched.from_json, body)


def restart_itemised(
    run: str, repeat: int, aliases: Mapping[str, str], version: str
) -> ControlCall[Switched]:
    """Restart a run in the same modes, with a receipt that lists each answer."""
    body = {"repeat": repeat, "aliases": dict(aliases), "version": version, "itemised": True}
    return ControlCall("PUT", _path(run, brief=True), Switched.from_json, body)


def end(run: str) -> ControlCall[Receipt]:
    """End a run, and get its last receipt without the snapshot's id."""
    return ControlCall("DELETE", _path(run, brief=True), Receipt.from_json)


def _path(run: str, below: str = "", *, brief: bool = False) -> str:
    path = f"/_ragsnap/runs/{quote(run, safe='')}{below}"
    return f"{path}?brief" if brief else path


def _snapshot_field(snapshot: str) -> dict[str, str]:
    """Name a snapshot to the proxy, which may run in another folder."""
    reference = Reference.parse(snapshot)
    if not reference.is_path:
        return {"snapshot": snapshot}
    path = Path(reference.where).expanduser()
    if path.name == reference.where and not path.exists():
        return {"path": snapshot}  # It is a file in the proxy's snapshots folder.
    return {"path": str(reference._replace(where=str(path.absolute())))}
