"""What can be asked of the control API, and how each reply is read. Nothing here is sent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote, urlencode

from ...store.reference import Reference
from ..child import ChildVariables
from ..receipt import Outcome, Problem, Receipt, Rule

T = TypeVar("T")

KEPT_REQUESTS = 1000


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
    stamp: str  # as in `Overview`

    def to_json(self) -> dict[str, Any]:
        ended = asdict(self.ended) if self.ended else None
        return self.receipt.to_json() | {
            "notes": list(self.notes),
            "ended": ended,
            "stamp": self.stamp,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        ended = None
        if before := data["ended"]:
            ended = EndedRun(before["mode"], before["counts"])
        return cls(Receipt.from_json(data), tuple(data["notes"]), ended, data.get("stamp", ""))


@dataclass(frozen=True, slots=True, kw_only=True)
class Finished:
    """One request that the proxy has answered."""

    number: int  # from 1, over all runs
    time: str
    run: str
    upstream: str
    request: str
    outcome: Outcome
    match: Rule | None
    status: int | None  # None if the connection was cut
    ms: float  # how long the client waited
    file: str | None  # of the run's snapshot
    key: str | None  # under which the answer is stored, or the first item's of a batch
    position: int | None
    stored: int  # how many stored answers the reply was made of
    problem: Problem | None

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        known: dict[str, Any] = {each.name: data[each.name] for each in fields(cls)}
        known["problem"] = Problem.from_json(data["problem"]) if data["problem"] else None
        return cls(**known)


@dataclass(frozen=True, slots=True)
class Latest:
    """The requests that finished after a cursor."""

    requests: tuple[Finished, ...]  # the newest first
    cursor: str
    total: int  # how many finished, including those that are not listed or no longer kept

    @property
    def life(self) -> str:
        """This differs after a restart of the proxy."""
        return self.cursor.partition("-")[0]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(tuple(map(Finished.from_json, data["requests"])), data["cursor"], data["total"])


@dataclass(frozen=True, slots=True)
class Directions:
    base_urls: dict[str, list[str]]  # by upstream; the pages of `sites` have none
    export: str  # the shell's line for clients with hard-coded addresses, if they are intercepted


@dataclass(frozen=True, slots=True)
class OtherRun:
    name: str
    modes: list[str]  # of its upstreams, each once
    snapshot: str | None

    @property
    def spends(self) -> bool:
        return self.modes != ["replay"]


@dataclass(frozen=True, slots=True)
class Overview:
    """A receipt that is cheap enough to be asked for every second."""

    receipt: Receipt  # without the snapshot's id, and with some of the problems, the newest first
    problem_count: int
    file: str | None  # of the snapshot
    directions: Directions
    stamp: str  # differs after each switch of this run
    others: tuple[OtherRun, ...]  # some of the runs that go on beside it, those that spend first
    other_count: int
    restart: tuple[str, ...]  # the commands that would bring the proxy back as it is

    def to_json(self) -> dict[str, Any]:
        return self.receipt.to_json() | {
            "problem_count": self.problem_count,
            "file": self.file,
            "directions": asdict(self.directions),
            "stamp": self.stamp,
            "others": [asdict(run) for run in self.others],
            "other_count": self.other_count,
            "restart": self.restart,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            Receipt.from_json(data),
            data["problem_count"],
            data["file"],
            Directions(**data["directions"]),
            data["stamp"],
            tuple(OtherRun(**run) for run in data["others"]),
            data["other_count"],
            tuple(data["restart"]),
        )


def latest(after: str = "", *, skip: int = 0, limit: int = 50) -> ControlCall[Latest]:
    """List the latest requests of all runs. `after` is the cursor of an earlier reply."""
    query = urlencode({"after": after, "skip": skip, "limit": limit})
    return ControlCall("GET", f"/_ragsnap/requests?{query}", Latest.from_json)


def unanswered(*, skip: int = 0, limit: int = 50) -> ControlCall[Latest]:
    """List the requests of named runs, ended or not, that still lack a proper answer."""
    query = urlencode({"skip": skip, "limit": limit})
    return ControlCall("GET", f"/_ragsnap/requests/unanswered?{query}", Latest.from_json)


def note_unrecorded(run: str, places: list[str]) -> ControlCall[None]:
    """Tell the snapshot that a run records into which places were reached around the proxy."""
    return ControlCall("POST", _path(run, "/unrecorded"), lambda _: None, {"places": places})


def overview(run: str, *, skip: int = 0, limit: int = 50) -> ControlCall[Overview]:
    """Get a run's receipt with one page of its problems."""
    query = urlencode({"skip": skip, "limit": limit})
    return ControlCall("GET", _path(run, f"/overview?{query}"), Overview.from_json)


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
    run: str, repeat: int, aliases: Mapping[str, str], version: str, mark: str | None = None
) -> ControlCall[Switched]:
    """Restart a run in the same modes, with a receipt that lists each answer."""
    body = {"repeat": repeat, "aliases": dict(aliases), "version": version, "itemised": True}
    return ControlCall("PUT", _path(run, brief=True), Switched.from_json, body | {"run_mark": mark})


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
