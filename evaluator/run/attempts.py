"""Fires cases at versions. Each attempt has a run of its own, so a miss is pinned on the case that met it."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from ...proxy.runs import DEFAULT
from ...traffic.errors import RagsnapError
from ...traffic.progress import Progress, no_progress
from ..cases import Case
from ..metrics import Match
from ..reports.sources import Tally
from ..targets.base import CaseError, Retrieved, Surroundings, Target
from ..targets.factory import open_target
from ..targets.spec import Version
from .proxy import Link


@dataclass(frozen=True, slots=True)
class Settings:
    cases_path: str = ""
    k: int = 10
    match: Match = "contains"
    repeats: int = 1
    timeout: float = 300.0
    concurrency: int = 4
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Attempt:
    retrieved: Retrieved | None = None
    seconds: float = 0.0
    error: str | None = None
    problems: Sequence[dict[str, Any]] = ()
    source_times: Sequence[int] = ()  # when the answers of its sources were recorded


@dataclass(slots=True)
class Trial:
    """All that became of one version."""

    version: Version
    attempts: dict[tuple[str, int], Attempt] = field(default_factory=dict)  # by case id and repeat
    tally: Tally = field(default_factory=Tally)
    status: dict[str, Any] | None = None  # the proxy's, at the end


_Job = tuple[Trial, Case, int]


class _Lane:
    """Takes one attempt at a time, and keeps a run and its targets between them."""

    def __init__(self, link: Link, settings: Settings, run: str, stack: AsyncExitStack) -> None:
        self._link, self._settings, self.run, self._stack = link, settings, run, stack
        self._targets: dict[int, Target] = {}

    async def attempt(self, trial: Trial, case: Case, repeat: int) -> Attempt:
        link = self._link
        if link.url is not None:
            switch = {"repeat": repeat, "aliases": dict(trial.version.aliases), "itemised": True}
            await link.control("PUT", f"{self.run}?brief", switch)
        target = await self._target(trial)
        await target.prepare()
        began = time.perf_counter()
        retrieved, error, late = None, None, False
        try:
            async with asyncio.timeout(self._settings.timeout):
                retrieved = await target.retrieve(case)
        except TimeoutError:
            error, late = (
                f"no result within the time limit of {self._settings.timeout:g} s (--timeout)",
                True,
            )
        except CaseError as failure:
            error = str(failure)
        seconds = time.perf_counter() - began
        if link.url is None:
            return Attempt(retrieved, seconds, error)

        receipt = await link.control("GET", f"{self.run}{'' if late else '/settled'}?brief")
        trial.tally.add(receipt)
        problems = receipt.get("problems", [])
        if receipt.get("unfinished"):
            error = (
                error or "the pipeline returned without waiting for a request, which never finished"
            )
        if problems:
            # The proxy knows the cause, whether the pipeline raised something else or swallowed it.
            more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
            refused_key = (
                error and problems[0]["code"] == "refused" and trial.version.target.is_recorded
            )
            error = error if refused_key else problems[0]["message"] + more
        sources = {name for name in receipt["upstreams"] if not trial.version.tests(name)} - set(
            receipt["models"]
        )
        times = [item["recorded_at"] for item in receipt["items"] if item["upstream"] in sources]
        return Attempt(retrieved, seconds, error, problems, times)

    async def _target(self, trial: Trial) -> Target:
        if id(trial) not in self._targets:
            link, version = self._link, trial.version
            through = link.url is not None and version.target.is_recorded
            headers = {"X-Ragsnap-Run": self.run} if through else {}
            if link.access_key and not version.target.watch_proxy:
                headers["X-Ragsnap-Key"] = link.access_key
            is_child = link.url is not None and version.target.url is None
            around = Surroundings(
                session=link.session,
                folder=version.folder,
                url=f"{link.url}{version.proxy_path}" if version.proxy_path else version.target.url,
                headers=headers,
                secrets=self._settings.secrets,
                outcomes=trial.tally.outcomes,
                variables=await link.control("GET", f"{self.run}/variables") if is_child else {},
            )
            self._targets[id(trial)] = target = open_target(version.target, around)
            self._stack.push_async_callback(target.close)
        return self._targets[id(trial)]

    async def leave(self) -> None:
        if self._link.url is not None and self.run != DEFAULT:
            with suppress(RagsnapError):
                await self._link.control("DELETE", f"{self.run}?brief")


async def evaluate(
    cases: Sequence[Case],
    versions: Sequence[Version],
    link: Link,
    settings: Settings,
    progress: Progress = no_progress,
    *,
    stage: str = "Evaluating",
    go_on: Callable[[Attempt], bool] = lambda _: True,
) -> list[Trial]:
    """The versions take each case in turn, so that while recording they all see the same day's sources."""
    trials = [Trial(version) for version in versions]
    jobs = [
        (trial, case, repeat)
        for case in cases
        for repeat in range(settings.repeats)
        for trial in trials
    ]
    waiting: Iterator[_Job] = iter(jobs)
    done = 0

    async def work(lane: _Lane) -> None:
        nonlocal done, waiting
        while job := next(waiting, None):
            trial, case, repeat = job
            trial.attempts[case.id, repeat] = attempt = await lane.attempt(trial, case, repeat)
            done += 1
            progress(stage, done, len(jobs))
            if not go_on(attempt):
                waiting = iter(())

    # A watched service cannot say which case a request is for, so its cases go one by one.
    watched = any(version.target.watch_proxy for version in versions)
    prefix = f"eval-{secrets.token_hex(4)}"
    names = (
        [DEFAULT]
        if watched
        else [f"{prefix}-{n}" for n in range(min(settings.concurrency, len(jobs)))]
    )
    progress(stage, 0, len(jobs))
    async with AsyncExitStack() as stack:
        lanes = [_Lane(link, settings, name, stack) for name in names]
        for lane in lanes:
            stack.push_async_callback(lane.leave)
        await together([work(lane) for lane in lanes])
        status = await link.control("GET", names[0]) if link.url is not None else None
    for trial in trials:
        trial.status = status
    return trials


async def together(work: Sequence[Coroutine[Any, Any, None]]) -> None:
    """The first error stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in work:
                group.create_task(coroutine)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
