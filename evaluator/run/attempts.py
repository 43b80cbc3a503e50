"""Fires cases at versions.

Each attempt has a run of its own, so a miss is pinned on the case that met it.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...proxy.bypass import ConnectionWatch, watching
from ...proxy.child import ChildVariables
from ...proxy.receipt import Problem, Receipt, Step, UsedResponse
from ...proxy.runs import DEFAULT
from ...traffic.credentials.public import public_text
from ...traffic.errors import InputError, RagsnapError
from ...traffic.progress import Progress, no_progress
from ..cases.load import Case
from ..matching.documents import Match
from ..reports.model import JudgeUsed
from ..targets.base import CaseError, Retrieved, Surroundings, Target
from ..targets.factory import open_target
from ..targets.spec import Version
from .provenance import Provenance
from .proxy import OwnProxy, ProxyConnection
from .scorers import Scorer

_LOADING_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class Settings:
    cases_path: str = ""
    k: int = 10
    match: Match = "contains"
    repeats: int = 1
    timeout: float = 300.0
    concurrency: int = 4
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    scorers: Sequence[Scorer] = ()


@dataclass(frozen=True, slots=True)
class ModelGrades:
    """What the judge made of one attempt."""

    scores: Mapping[str, float] = field(default_factory=dict)
    reasons: Mapping[str, str] = field(default_factory=dict)
    text: Sequence[str] = ()  # what it read of the retrieved text
    is_shortened: bool = False
    declines: bool = False


@dataclass(frozen=True, slots=True)
class Attempt:
    """What became of one case, asked once of one version."""

    retrieved: Retrieved | None = None
    seconds: float = 0.0
    error: str | None = None
    problems: Sequence[Problem] = ()
    source_times: Sequence[int] = ()  # when the answers of its sources were recorded
    upstreams: Sequence[str] = ()  # those that it asked
    passed_hosts: Sequence[str] = ()  # those that a recording let through and did not store
    failures: Sequence[UsedResponse] = ()  # the provisional answers that it was given
    steps: Sequence[Step] | None = None  # None without a receipt
    grades: ModelGrades | None = None


@dataclass(slots=True)
class Trial:
    """All that became of one version."""

    version: Version
    attempts: dict[tuple[str, int], Attempt] = field(default_factory=dict)  # by case id and repeat
    provenance: Provenance = field(default_factory=Provenance)
    last_receipt: Receipt | None = None  # it states the modes and the snapshot's final id
    judge: JudgeUsed | None = None  # once it has graded the attempts


@dataclass(frozen=True, slots=True)
class _Job:
    trial: Trial
    case: Case
    repeat: int


class _Worker:
    """Takes one attempt at a time, and keeps a run and its targets between them."""

    def __init__(
        self,
        connection: ProxyConnection,
        settings: Settings,
        run: str,
        stack: AsyncExitStack,
        watch: ConnectionWatch,
    ) -> None:
        self._watch = watch
        self._connection = connection
        self._settings = settings
        self._run = run
        self._stack = stack
        self._targets: dict[int, Target] = {}  # by the id of their trial

    async def attempt(self, job: _Job) -> Attempt:
        """A case that met an expired id is recorded again, which then starts from the beginning."""
        attempt, receipt = await self._try(job)
        if receipt and any(problem.code == "expired" for problem in receipt.problems):
            attempt, receipt = await self._try(job)
        job.trial.provenance.attempts[job.case.id] += 1
        if receipt is not None:
            job.trial.provenance.add(job.case.id, receipt)
        return attempt

    async def _try(self, job: _Job) -> tuple[Attempt, Receipt | None]:
        version, limit = job.trial.version, self._settings.timeout
        await self._connection.restart(self._run, job.repeat, version, job.case.id)
        target = await self._target(job.trial)
        await self._prepare(target, version)
        retrieved, error, timed_out = None, None, False
        began = time.perf_counter()
        try:
            async with asyncio.timeout(limit):
                retrieved = await target.retrieve(job.case)
        except TimeoutError:
            error = f"no result within the time limit of {limit:g} s (--timeout, or `timeout`)"
            timed_out = True
        except CaseError as failure:
            error = str(failure)
        attempt = Attempt(retrieved, time.perf_counter() - began, error)
        await target.settle()

        receipt = await self._connection.receipt(self._run, settled=not timed_out, brief=True)
        if receipt is None:
            return attempt, None
        passed = tuple(host for host, verdict in receipt.hosts.items() if verdict == "passed")
        failures = tuple(item for item in receipt.items or () if item.provisional)
        attempt = replace(attempt, passed_hosts=passed, failures=failures, steps=receipt.steps)
        if timed_out:
            return attempt, receipt
        attempt = replace(
            attempt,
            error=_cause(error, receipt, version),
            problems=receipt.problems,
            source_times=_source_times(receipt, version),
            upstreams=tuple(receipt.upstreams),
        )
        return attempt, receipt

    async def _prepare(self, target: Target, version: Version) -> None:
        limit = max(self._settings.timeout, _LOADING_SECONDS)
        try:
            async with asyncio.timeout(limit):
                await target.prepare()
        except TimeoutError:
            raise InputError(
                f"{version.target} did not load within {limit:g} s. "
                "If importing it takes longer, raise --timeout, or `timeout` in an experiment."
            ) from None
        except InputError as error:
            known = version.secrets(self._settings.secrets)
            raise InputError(public_text(str(error), known)) from None

    async def _target(self, trial: Trial) -> Target:
        if id(trial) not in self._targets:
            target = open_target(trial.version.target, await self._surroundings(trial))
            self._stack.push_async_callback(target.close)
            self._targets[id(trial)] = target
        return self._targets[id(trial)]

    async def _surroundings(self, trial: Trial) -> Surroundings:
        connection, version = self._connection, trial.version
        headers = {}
        if connection.url is not None and version.target.is_recorded:
            headers["X-Ragsnap-Run"] = self._run
        if connection.access_key and not version.target.watch_proxy:
            headers["X-Ragsnap-Key"] = connection.access_key
        is_child = version.target.url is None
        around = Surroundings(
            session=connection.session,
            folder=version.folder,
            url=f"{connection.url}{version.proxy_path}"
            if version.proxy_path
            else version.target.url,
            headers=headers,
            secrets=self._settings.secrets,
            outcomes=trial.provenance.outcomes,
            variables=await connection.variables(self._run) if is_child else ChildVariables(),
        )
        if not is_child or connection.url is None:
            return around
        await self._watch.expect([connection.url, *around.variables.settings.values()])
        found = trial.provenance.bypasses
        return replace(
            around,
            watched=partial(self._watch.following, found=found),
            watched_here=partial(self._watch.following_here, found=found),
        )

    async def leave(self) -> None:
        if self._run != DEFAULT:
            with suppress(RagsnapError):
                await self._connection.end(self._run)


def _cause(error: str | None, receipt: Receipt, version: Version) -> str | None:
    """Say why an attempt failed, if it did.

    The proxy knows the cause, whether the pipeline raised something else or swallowed it.
    """
    if error is None and receipt.unfinished:
        error = "the pipeline returned without waiting for a request, which never finished"
    if not receipt.problems:
        return error
    first, *others = receipt.problems
    if error and first.code == "refused" and version.target.is_recorded:
        return error  # The target refused its key, and its own error says which key to mend.
    return f"{first.message} (and {len(others)} more)" if others else first.message


def _error_where_out_of_order(trial: Trial) -> None:
    """Error the attempts that used an upstream which gave nothing but failures.

    This catches the refusals that no preset knows, which a pipeline may swallow and score 0 on.
    """
    for name, example in trial.provenance.out_of_order().items():
        error = f"every answer from '{name}' was a failure, such as {example.message}"
        for place, attempt in trial.attempts.items():
            if attempt.error is None and name in attempt.upstreams:
                trial.attempts[place] = replace(attempt, error=error)


def _source_times(receipt: Receipt, version: Version) -> list[int]:
    """List when the answers were recorded, but for those of models and of the target itself."""
    return [
        item.recorded_at
        for item in receipt.items or ()
        if item.upstream not in receipt.models and not version.tests(item.upstream)
    ]


async def evaluate(
    cases: Sequence[Case],
    versions: Sequence[Version],
    connection: ProxyConnection,
    settings: Settings,
    progress: Progress = no_progress,
    *,
    stage: str = "Evaluating",
    go_on: Callable[[Attempt], bool] = lambda _: True,
) -> list[Trial]:
    """Ask every case of every version, until `go_on` says no.

    The versions take each case in turn, so that while recording they see the same day's sources.
    """
    trials = [Trial(version) for version in versions]
    waiting = deque(
        _Job(trial, case, repeat)
        for case in cases
        for repeat in range(settings.repeats)
        for trial in trials
    )
    done, total = 0, len(waiting)

    async def work(worker: _Worker) -> None:
        nonlocal done
        while waiting:
            job = waiting.popleft()
            attempt = await worker.attempt(job)
            job.trial.attempts[job.case.id, job.repeat] = attempt
            done += 1
            progress(stage, done, total)
            if not go_on(attempt):
                waiting.clear()

    if any(version.target.watch_proxy for version in versions):
        # A watched service cannot say which case a request is for, so its cases go one by one.
        runs = [DEFAULT]
    else:
        prefix = f"eval-{secrets.token_hex(4)}"
        runs = [f"{prefix}-{number}" for number in range(min(settings.concurrency, total))]
    progress(stage, 0, total)
    allow_hosts = connection.proxy.config.allow_hosts if isinstance(connection, OwnProxy) else ()
    # The watch ends first, so that its last look finds the functions' processes still running.
    async with AsyncExitStack() as stack, watching(allow_hosts) as watch:
        stack.push_async_callback(_note_strays, connection, trials)
        if isinstance(connection, OwnProxy):
            await watch.expect(connection.proxy.own_urls.values())
        workers = [_Worker(connection, settings, run, stack, watch) for run in runs]
        for worker in workers:
            stack.push_async_callback(worker.leave)
        await together([work(worker) for worker in workers])
        last_receipt = await connection.receipt(runs[0])
    for trial in trials:
        trial.last_receipt = last_receipt
        _error_where_out_of_order(trial)
    return trials


async def _note_strays(connection: ProxyConnection, trials: Sequence[Trial]) -> None:
    if strays := [str(each) for trial in trials for each in trial.provenance.bypasses.strays]:
        await connection.note_unrecorded(strays)


async def together(work: Sequence[Coroutine[Any, Any, None]]) -> None:
    """Run coroutines side by side. The first error stops the rest, and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in work:
                group.create_task(coroutine)
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
