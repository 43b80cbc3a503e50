"""`ragsnap judge`: a model fills in the blank grades of a pool."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypeGuard

from pydantic import BaseModel, Field

from ...proxy.config import Config
from ...store.lock import editing
from ...traffic.errors import InputError
from ...traffic.progress import Progress, no_progress
from ...traffic.text import count, printable
from ..cases.cells import is_blank
from ..judgements.cells import guarded, one_line
from ..judgements.grades import model_of
from ..judgements.sheet import Sheet, SheetRow, read_entries
from ..judgements.texts import has_text, is_glimpse
from ..reports.base import Record
from .client import Budget, Judge, Question, Unanswered, prompt_hash

_log = logging.getLogger("ragsnap")

RUBRIC = """\
Grade how relevant a document is to a question, by its `text` alone. The text may be an excerpt, \
and in any language. If there is a `history`, the question follows that conversation.

3: it answers the question fully.
2: it answers a part of the question.
1: it does not answer, but states a fact that an answer would use.
0: it is not relevant. Sharing its topic, or some words, with the question is not enough."""
# A user's rubric says what the grades mean. What they do to the scores is not its to change.
_SCALE = (
    "Give the `reason` in one short sentence, and then a `grade` from 0 to 3. "
    "0 counts as not relevant, and all others as relevant."
)
_OF_A_GLIMPSE = (
    "`text` is only a snippet or the start of the document. Set `needs_rest` if it is not relevant "
    "by itself, but the rest of the document may well be."
)


class Relevance(BaseModel):
    reason: str
    grade: Literal[0, 1, 2, 3]


class RelevanceOfAStart(Relevance):
    needs_rest: bool = False


class LeftBlank(Record):
    place: str
    case: str
    document: str
    reason: str


class JudgedPages(Record):
    path: str
    model: str
    dry_run: bool
    filled: int  # rows; in a dry run, those that recorded answers would fill
    relevant: int  # of those
    calls: int
    replayed: int
    needed: int  # the calls that the unanswered rows still take
    unanswered: list[LeftBlank]
    for_people: list[LeftBlank]  # the judge cannot grade these
    spending: str = Field(exclude=True)


_Shown = tuple[str, str, str, str]


def _shown(row: SheetRow) -> _Shown:
    """Return all that the judge sees of a row, which is nothing that tells of a version."""
    return row.prompt, row.history, row.document, row.text


def _question(instructions: str, shown: _Shown) -> Question[Relevance]:
    named = zip(("question", "history", "document", "text"), shown, strict=True)
    data = {name: text for name, text in named if text}
    if is_glimpse(data["text"]):
        return Question(f"{instructions}\n{_OF_A_GLIMPSE}", data, RelevanceOfAStart)
    return Question(instructions, data, Relevance)


def _is_grade(reply: Relevance | Unanswered | None) -> TypeGuard[Relevance]:
    """A page is not irrelevant just because its first lines are."""
    if isinstance(reply, RelevanceOfAStart):
        return reply.grade > 0 or not reply.needs_rest
    return isinstance(reply, Relevance)


def _hindrance(row: SheetRow) -> str | None:
    if row.grade:
        return "its grade is marked as left out"
    if not row.case or not row.document:
        return "it has no case or no document"
    if is_blank(row.prompt):
        return "it has no prompt"
    return None if has_text(row.text) else "it has no text of the page"


def _blank_rows(rows: Sequence[SheetRow]) -> list[SheetRow]:
    """A page that is there twice must not get a second grade."""
    graded = {row.key for row in rows if not is_blank(row.grade)}
    return [row for row in rows if row.key not in graded]


def _to_ask(rows: Sequence[SheetRow]) -> dict[tuple[str, str], SheetRow]:
    first: dict[tuple[str, str], SheetRow] = {}
    for row in _blank_rows(rows):
        if not _hindrance(row):
            first.setdefault(row.key, row)
    return first


def _read(path: Path) -> list[SheetRow]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. `ragsnap pool` writes one from reports.")
    if path.suffix.lower() != ".csv":
        raise InputError(f"The judge writes into a CSV file. Save {path} as one, ending in .csv.")
    sheet = Sheet.open(path)
    if sheet.has("check", "seed"):
        raise InputError(
            f"{path} is a sample in which people check the judge, so the judge must not fill it "
            "in. Name the file that `ragsnap pool` wrote."
        )
    for column in ("prompt", "text"):
        if not sheet.has(column):
            raise InputError(
                f"{path} has no column '{column}', so the judge would grade blind. "
                "Name the file that `ragsnap pool` wrote, with its columns."
            )
    return list(read_entries(path))


def _fill(
    path: Path, replies: Mapping[_Shown, Relevance | Unanswered], model: str, prompt: str
) -> list[Relevance]:
    """Read the file anew: people may have graded in it while the judge was at work."""
    with editing(path):
        sheet = Sheet.open(path)
        rows, filled = sheet.entries(), []
        asked = _to_ask(rows)
        for number, row in enumerate(rows):
            reply = replies.get(_shown(row)) if asked.get(row.key) is row else None
            if _is_grade(reply):
                sheet.write(
                    number,
                    grade=str(reply.grade),
                    graded_by=guarded(model),
                    model_grade=str(reply.grade),
                    model_reason=guarded(one_line(reply.reason)),
                    model_prompt=guarded(prompt),
                )
                filled.append(reply)
            elif row.model_grade and row.graded_by and not model_of(row):
                sheet.write(number, graded_by="")
        if sheet.entries() != rows:
            sheet.save()
    return filled


def _warn_of_mixed_grades(rows: Sequence[SheetRow], model: str, prompt: str) -> None:
    others = defaultdict(list)
    for row in rows:
        if (name := model_of(row)) and (name != model or row.model_prompt not in ("", prompt)):
            others[name if name != model else f"{name} with another rubric"].append(row)
    for name, theirs in others.items():
        _log.warning(
            "%s: graded by %s (%s in all). Such a grade stays; empty it to have it graded anew.",
            theirs[0].place,
            printable(name),
            count(len(theirs), "row"),
        )


def _left(row: SheetRow, reason: str) -> LeftBlank:
    return LeftBlank(place=row.place, case=row.case, document=row.document, reason=reason)


async def judge_pages(
    path: Path, config: Config, budget: Budget, progress: Progress = no_progress
) -> JudgedPages:
    """Grade the blank rows from the top, which is where `pool` puts the most decisive."""
    rows, judge = _read(path), Judge(config, budget)
    instructions = f"{judge.rubric('relevance', RUBRIC)}\n\n{_SCALE}"
    prompt = prompt_hash(f"{instructions}\n{_OF_A_GLIMPSE}", RelevanceOfAStart)
    _warn_of_mixed_grades(rows, judge.model, prompt)
    asked = _to_ask(rows)
    shown = list(map(_shown, asked.values()))
    questions = [_question(instructions, each) for each in shown]
    try:
        replies = await judge.ask(questions, progress, "Grading pages")
    except asyncio.CancelledError:  # What has been paid for goes into the file.
        replies = await Judge(config, Budget(dry_run=True)).ask(questions)
        _fill(path, dict(zip(shown, replies, strict=True)), judge.model, prompt)
        raise
    if budget.dry_run:
        filled = [reply for reply in replies if _is_grade(reply)]
    else:
        filled = _fill(path, dict(zip(shown, replies, strict=True)), judge.model, prompt)
    if glimpsed := [row for row in asked.values() if is_glimpse(row.text)]:
        _log.warning(
            "%s: the judge sees only a snippet or the start of the text (%s in all). To show it "
            "more, pool into a new file, with a --snapshot that holds the pages or from reports "
            "that were made with --judge.",
            glimpsed[0].place,
            count(len(glimpsed), "row"),
        )
    pairs = list(zip(asked.values(), replies, strict=True))
    unasked = [row for row in _blank_rows(rows) if row.key not in asked]
    undecided = [row for row, got in pairs if isinstance(got, Relevance) and not _is_grade(got)]
    return JudgedPages(
        path=str(path),
        model=judge.model,
        dry_run=budget.dry_run,
        filled=len(filled),
        relevant=sum(reply.grade > 0 for reply in filled),
        calls=judge.spent.calls,
        replayed=judge.spent.replayed,
        needed=judge.spent.needed,
        unanswered=[_left(row, got.reason) for row, got in pairs if isinstance(got, Unanswered)],
        for_people=[
            _left(row, _hindrance(row) or "the judge cannot tell from so little of the text")
            for row in unasked + undecided
        ],
        spending=str(judge.spent),
    )
