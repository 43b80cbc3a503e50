"""Asks the judge, through a proxy and into its own snapshot, what it has not answered before."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from pydantic import BaseModel

from ...proxy.config import CONFIG_FILE, Config
from ...store.lock import Locked
from ...store.reference import Reference
from ...store.userfiles.environment import variables
from ...store.userfiles.text import read_text
from ...traffic.errors import InputError
from ...traffic.messages import Request, Response
from ...traffic.progress import Progress, no_progress
from ...traffic.text import count
from ..sources.caller import Caller, recording
from .chat import (
    Question,
    R,
    Try,
    Unanswered,
    chat_request,
    chat_upstream,
    prompt_hash,
    rejects_temperature,
)
from .recorded import JudgeSnapshots, Lacking

__all__ = ["Budget", "Judge", "Question", "Spent", "Unanswered", "prompt_hash"]

_FAILURES_IN_A_ROW = 8  # after this many, it is the model or its address that is wrong


@dataclass(frozen=True)
class Budget:
    max_calls: int | None = None
    dry_run: bool = False


@dataclass
class Spent:
    """What a judge has done so far. Equal questions count once."""

    model: str
    dry_run: bool = False
    calls: int = 0
    replayed: int = 0
    needed: int = 0  # questions that still have no answer
    stopped: str | None = None  # why the judge was asked no further

    def __str__(self) -> str:
        if self.dry_run:
            needed = count(self.needed, "call")
            return f"Judge {self.model}: {needed} needed, {self.replayed:,} already recorded."
        left = f", {count(self.needed, 'question')} unanswered" if self.needed else ""
        made = count(self.calls, "call")
        return f"Judge {self.model}: {made} made, {self.replayed:,} replayed{left}."


class Judge:
    def __init__(self, config: Config, budget: Budget = Budget()) -> None:
        if config.judge is None:
            raise InputError(
                f"No judge is set. Name a chat model in {CONFIG_FILE}, as in "
                "`judge: {upstream: ollama, model: qwen3:8b}`, where `ollama` is one of its "
                "`upstreams`."
            )
        self._settings = settings = config.judge
        self._upstream = chat_upstream(config.upstream(settings.upstream))
        upstreams = config.upstreams | {settings.upstream: self._upstream}
        self._config = config.model_copy(update={"upstreams": upstreams, "sites": ()})
        self._snapshots = JudgeSnapshots(self._config, settings)
        self._rubrics = {str(name): path for name, path in settings.rubrics.items()}
        self._budget = budget
        self._known: dict[Request, BaseModel | Unanswered] = {}
        self._asking = asyncio.Lock()
        self._starts: deque[float] = deque(maxlen=(self._upstream.rate or (1, 0))[0])
        self._greedy = True
        self.model = settings.model
        self.snapshot = self._snapshots.path
        self.spent = Spent(self.model, budget.dry_run)
        if config.snapshot:
            self.keep_apart_from(config.snapshot)

    def keep_apart_from(self, sources: str) -> None:
        """Refuse to record into the snapshot of the sources, whose id must stay."""
        reference = Reference.parse(sources)
        if reference.is_url:
            return
        if self._config.folder.place(reference.where).resolve() == self.snapshot.resolve():
            raise InputError(
                f"The snapshot '{sources}' is the judge's, and the sources need one of their own. "
                "Name another, or set `judge.snapshot` in the config."
            )

    def allow(self, calls: int) -> None:
        """Set how many more calls may be made, where others draw on the same limit."""
        self._budget = replace(self._budget, max_calls=self.spent.calls + calls)

    def rubric(self, name: str, default: str) -> str:
        """Return the user's rubric of this name, or else the default."""
        if name not in self._rubrics:
            return default
        path = self._rubrics[name]
        if not (text := read_text(path).strip() if path.is_file() else ""):
            raise InputError(
                f"The rubric {path} is {'empty' if path.is_file() else 'not there'}. Write in it "
                f"how to grade, or remove `judge.rubrics.{name}` from the config."
            )
        return text

    async def ask(
        self,
        questions: Sequence[Question[R]],
        progress: Progress = no_progress,
        stage: str = "Judging",
    ) -> list[R | Unanswered]:
        """Answer each question. If the budget is short, it goes to the first ones."""
        keys = [self._request(question, Try(), greedy=True) for question in questions]
        async with self._asking:
            pairs = zip(keys, questions, strict=True)
            await self._learn({k: q for k, q in pairs if k not in self._known}, progress, stage)
        return [cast("R | Unanswered", self._known[key]) for key in keys]

    def _request(self, question: Question[Any], attempt: Try, *, greedy: bool) -> Request:
        return chat_request(self._settings.upstream, self.model, question, attempt, greedy=greedy)

    def _look_up(self, questions: dict[Request, Question[Any]]) -> dict[Request, Lacking]:
        """Note the answers that are recorded, and return what is not."""
        lacking = {}
        with self._snapshots.opened() as recorded:
            for key, question in questions.items():
                if isinstance(found := recorded.find(question), Lacking):
                    lacking[key] = found
                else:
                    self._known[key] = found
        return lacking

    async def _learn(
        self, questions: dict[Request, Question[Any]], progress: Progress, stage: str
    ) -> None:
        before = self._look_up(questions)
        self.spent.replayed += len(questions) - len(before)
        # What has failed before comes last, so that it cannot use up every budget.
        order = sorted(before, key=lambda key: before[key].next_try.number)
        lacking, barred = before, self._barred()
        if order and not barred:
            tries = [(questions[key], before[key].next_try) for key in order]
            try:
                barred = await self._call(tries, lambda done: progress(stage, done, len(tries)))
            except Locked:  # What is recorded still counts, and so does the caller's other work.
                barred = f"another process is recording into {self.snapshot}. Wait until it ends"
            # Answers are read from the file, so that this run sees just what the next will.
            lacking = self._look_up({key: questions[key] for key in order})
        for key, now in lacking.items():
            last = now.last if now.next_try != before[key].next_try else None
            self._known[key] = last or Unanswered(
                barred or "the judge gave no whole answer in time"
            )
        self.spent.needed += len(lacking)

    def _calls_left(self) -> int | None:
        most = self._budget.max_calls
        return None if most is None else max(most - self.spent.calls, 0)

    def _barred(self) -> str | None:
        """Say why no call may be made, if none may."""
        if self._budget.dry_run:
            return "the judge was not asked in a dry run"
        if self._snapshots.is_read_only:
            return (
                f"the judge's snapshot {self.snapshot.name} lacks this question, and is sealed or "
                "pinned. Make a working copy with `ragsnap snapshot import`, and name that in "
                "`judge.snapshot`."
            )
        if self._calls_left() == 0:
            self.spent.stopped = f"the limit of --max-calls {self._budget.max_calls} is reached"
        return self.spent.stopped

    async def _call(
        self, tries: Sequence[tuple[Question[Any], Try]], progress: Callable[[int], None]
    ) -> str | None:
        """Record an answer for each try. Return why some were not made, if they were not."""
        done = failures = answered = 0
        given_up, left = None, self._calls_left()
        async with recording(self._config, self.snapshot, variables(), left) as caller:

            async def work(item: tuple[Question[Any], Try]) -> None:
                nonlocal done, failures, answered, given_up
                answer = await self._send(caller, *item)
                failures = failures + 1 if answer is not None and answer.status >= 300 else 0
                if answer is not None and failures >= _FAILURES_IN_A_ROW and not caller.stopped:
                    caller.stopped = given_up = (
                        f"the judge was not asked, after HTTP {answer.status} {failures} times in "
                        f"a row from {self._upstream.url}. Check that URL and `judge.model`."
                    )
                answered += answer is not None
                done += 1
                progress(done)

            progress(0)
            try:
                await caller.each(tries[:left], work, self._settings.concurrency)
            finally:
                self.spent.calls += caller.spending().calls
        if given_up is None:  # Other questions may fare better than those that failed.
            self.spent.stopped = caller.stopped
            if caller.stopped and not answered and not self.spent.replayed:
                self.spent.stopped = caller.stopped + self._snapshots.how_to_share
        is_cut_short = caller.stopped or (left is not None and left < len(tries))
        return given_up or (self._barred() if is_cut_short else None)

    async def _send(self, caller: Caller, question: Question[Any], attempt: Try) -> Response | None:
        await self._turn()
        greedy = self._greedy
        answer = await caller.send(self._request(question, attempt, greedy=greedy))
        if greedy and answer is not None and rejects_temperature(answer):
            self._greedy = False
            return await self._send(caller, question, attempt)
        return answer

    async def _turn(self) -> None:
        """Keep to `rate` from one `ask` to the next: each has a new proxy, with a new count."""
        if self._upstream.rate is not None:
            calls, period = self._upstream.rate
            start = now = time.monotonic()
            if len(self._starts) == calls:
                start = max(now, self._starts[0] + period + min(0.05 * period, 0.5))
            self._starts.append(start)
            await asyncio.sleep(start - now)
