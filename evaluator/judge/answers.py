"""`--judge`: a model holds each answer against the expected one, and against what was retrieved."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue

from ...proxy.config import Config
from ...traffic.progress import Progress
from ...traffic.text import count, shorten
from ..cases.load import Case
from ..metrics.table import JUDGE_METRICS, METRICS
from ..reports.model import JudgeUsed
from ..run.attempts import Attempt, ModelGrades, Settings, Trial
from ..run.hidden import Hidden
from ..run.scoring import unscorable
from .client import Budget, Judge, Question, Spent, Unanswered, prompt_hash
from .evidence import MOST_CHARACTERS, within_limit

_log = logging.getLogger("ragsnap")
_LONGEST_REASON = 600
_REASON = "One or two sentences, in the language of the question."
_EMPTY = "The answer is empty, so the judge was not asked."
_RUBRICS = {
    "answer_judged": """\
Decide whether `answer` agrees with the expected answer to `question`.
Each entry of `expected_answer` is right, and agreeing with one of them is enough.
It agrees if it states the same fact, in any words, language or format. It may add detail.
It does not agree if it denies or contradicts the expected answer, even while it mentions its words;
if it leaves out an essential part; if it offers several answers without choosing;
or if it declines to answer, unless the expected answer declines too.
Go by the expected answer, not by your own knowledge. Length and style do not count.""",
    "grounded": """\
Decide whether `retrieved_text` supports `answer`, which was given to `question`.
"supported": every factual claim of the answer is stated in the text, or plainly follows from it.
"unsupported": a claim is missing from the text or contradicts it, even if the claim is true.
"declines": the answer only says that it does not know, or that the text does not say.
Use no knowledge of your own. The languages may differ. Courtesies, citation marks and a list of
references need no support. Length and style do not count.""",
}


class AnswerJudged(BaseModel):
    reason: str = Field(description=_REASON)  # It comes first, so that the model thinks first.
    agrees: bool


class Grounded(BaseModel):
    reason: str = Field(description=_REASON)
    verdict: Literal["supported", "unsupported", "declines"]


_REPLIES: dict[str, type[BaseModel]] = {"answer_judged": AnswerJudged, "grounded": Grounded}
# Nothing agrees with the expected answer, and claims nothing.
_OF_NO_ANSWER = {
    "answer_judged": AnswerJudged(reason=_EMPTY, agrees=False),
    "grounded": Grounded(reason=_EMPTY, verdict="declines"),
}


class AtMost(Spent):
    """A dry run that does not know the answers, since asking for them would spend quota."""

    def __str__(self) -> str:
        return (
            f"Judge {self.model}: at most {count(self.needed, 'call')} needed. The pipeline was "
            "not asked; a dry run that only replays a snapshot gives the exact number."
        )


@dataclass(frozen=True, slots=True)
class _Task:
    """What there is to grade in one attempt."""

    trial: Trial
    place: tuple[str, int]
    questions: dict[str, Question[Any]]  # by metric
    is_empty: bool
    shown: ModelGrades  # with the text that the judge reads, and no grade yet


class AnswerJudge:
    def __init__(
        self, config: Config, budget: Budget, metrics: Collection[str] = JUDGE_METRICS
    ) -> None:
        self._budget = budget
        self._judge = Judge(config, budget)
        self._rubrics = {name: self._judge.rubric(name, _RUBRICS[name]) for name in metrics}
        # How much text the judge reads bears on a grade as the rubric does.
        limits = {"grounded": f"\n{MOST_CHARACTERS}"}
        prompts = {
            name: prompt_hash(rubric + limits.get(name, ""), _REPLIES[name])
            for name, rubric in self._rubrics.items()
        }
        self.used = JudgeUsed(model=self._judge.model, prompts=prompts)
        self.spent = self._judge.spent
        self.keep_apart_from = self._judge.keep_apart_from

    def allow(self, calls: int | None) -> None:
        """Set how many more calls may be made, where others draw on the same limit."""
        if calls is not None:
            self._judge.allow(calls)

    def at_most(self, cases: Sequence[Case], attempts: int) -> AtMost:
        """Count the calls for so many attempts at each case, if no two answers are the same."""
        grades = sum(METRICS[name].applies_to(case) for case in cases for name in self._rubrics)
        return AtMost(self.used.model, dry_run=True, needed=grades * attempts)

    async def grade(
        self,
        trials: Sequence[Trial],
        cases: Sequence[Case],
        settings: Settings,
        progress: Progress,
        *,
        expects_traffic: bool = True,
        unanswered: str | None = None,
    ) -> None:
        """Give each attempt its grades, or an error. `unanswered` words why a grade is lacking."""
        # Case by case, so that a short budget leaves whole cases that every version has.
        tasks = [
            task
            for case in cases
            for trial in trials
            if trial.provenance.saw_traffic or not expects_traffic
            for task in self._tasks(trial, case, settings)
        ]
        asked = [each for task in tasks if not task.is_empty for each in task.questions.values()]
        replies = iter(await self._judge.ask(asked, progress, "Judging"))
        for task in tasks:
            found = {
                name: _OF_NO_ANSWER[name] if task.is_empty else next(replies)
                for name in task.questions
            }
            attempts = task.trial.attempts
            attempts[task.place] = _graded(attempts[task.place], task.shown, found, unanswered)
        for trial in trials:
            trial.judge = self.used
        left_out = len(cases) * len(trials) * settings.repeats - len(tasks)
        if left_out and self._budget.dry_run and unanswered is None:
            _log.warning("Not counted: %s at cases that errored.", count(left_out, "attempt"))

    def _tasks(self, trial: Trial, case: Case, settings: Settings) -> Iterator[_Task]:
        """A case that errors in any repeat gets no score, so no grade is paid for."""
        places = [(case.id, repeat) for repeat in range(settings.repeats)]
        attempts = [trial.attempts.get(place, Attempt()) for place in places]
        outputs = [each.retrieved for each in attempts if each.retrieved and not each.error]
        if len(outputs) < len(places) or any(
            unscorable(case, each, settings.scorers) for each in outputs
        ):
            return
        hidden = Hidden(trial.version.secrets(settings.secrets)).scrub_text
        for place, output in zip(places, outputs, strict=True):
            answer = hidden(output.answer or "").strip()
            # Neither the version nor the names of documents, which could give it away.
            asked: dict[str, JsonValue] = {"question": case.prompt}
            if case.history:
                asked = {"earlier_turns": [{**turn} for turn in case.turns], **asked}
            data: dict[str, dict[str, JsonValue]] = {}
            shown = ModelGrades()
            if case.expected_answer:
                data["answer_judged"] = {"expected_answer": [*case.expected_answer]}
            if "grounded" in self._rubrics and output.answer is not None and not output.lacks_text:
                whole = list(dict.fromkeys(hidden(each.text) for each in output.passages))
                text = within_limit(whole, f"{case.prompt}\n{answer}")
                data["grounded"] = {"retrieved_text": [*text]}
                shown = ModelGrades(text=text, is_shortened=text != whole)
            questions = {
                name: Question(rubric, asked | data[name] | {"answer": answer}, _REPLIES[name])
                for name, rubric in self._rubrics.items()
                if name in data
            }
            yield _Task(trial, place, questions, not answer, shown)


def _graded(
    attempt: Attempt, shown: ModelGrades, replies: dict[str, Any], unanswered: str | None
) -> Attempt:
    scores, reasons, declines = {}, {}, False
    for metric, reply in replies.items():
        match reply:
            case Unanswered(reason):
                return replace(attempt, error=f"no grade for {metric}: {unanswered or reason}")
            case AnswerJudged():
                scores[metric] = float(reply.agrees)
            case Grounded():
                scores[metric] = float(reply.verdict != "unsupported")
                declines = reply.verdict == "declines"
        said = " ".join(reply.reason.split())
        reasons[metric] = shorten(said, _LONGEST_REASON) or "The judge gave no reason."
    grades = replace(shown, scores=scores, reasons=reasons, declines=declines)
    return replace(attempt, grades=grades)
