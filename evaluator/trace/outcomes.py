"""Where each expected document and passage of a case appeared, and where it was lost."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ...traffic.content.chat.turns import Message
from ...traffic.content.exchange import Conversation, Pages, Plain, Search, ToolUse
from ...traffic.content.search import WebPage
from ...traffic.urls import identity
from ..matching.documents import Match
from ..matching.passages import Searchable
from ..metrics.ranking import judge
from ..reports.model import Result
from .steps import TraceStep

Where = Literal["result", "page", "dead", "prompt", "reply", "tool", "answer"]

Status = Literal[
    "returned",
    "errored",
    "unknown",  # some steps cannot be read
    "dead page",
    "passed over",  # a search offered it, and only other pages were read
    "dropped",  # a step had it
    "not in what was read",  # a passage that may be on a page whose text no step has
    "never found",
    "no steps",
]

_WORD = re.compile(r"""[^\s"'<>\[\]{}|`]+""")
_FILE_NAME = re.compile(r"\w\.[^\W\d]\w{1,4}$")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["/\\nrt])+')


@dataclass(frozen=True, slots=True)
class Occurrence:
    step: int  # counted from 1
    where: Where
    rank: int | None = None  # among a search's results
    document: str = ""  # the result or the page, as the step names it


@dataclass(frozen=True, slots=True)
class DocumentOutcome:
    """What became of one expected document or passage."""

    kind: Literal["document", "passage"]
    expected: str  # the document's name, or the passage's first wording
    rank: int | None  # in what the target returned
    occurrences: list[Occurrence]  # in the order of the steps
    status: Status
    unread: int = 0  # the steps or pages that leave the status open

    @property
    def lost_at(self) -> int | None:
        """Return the last step that had it, if a scored case did not return it."""
        is_lost = self.status in ("dead page", "passed over", "dropped")
        return self.occurrences[-1].step if is_lost else None


@dataclass(frozen=True, slots=True)
class _Candidate:
    """A place where something may occur: a result, a page or a free text."""

    occurrence: Occurrence
    text: str


def outcomes_of(result: Result, steps: Sequence[TraceStep], match: Match) -> list[DocumentOutcome]:
    """Follow the expected documents, and then the expected passages, through a case's steps."""
    candidates = [candidate for step in steps for candidate in _candidates(step)]
    found = []
    seen = _documents_seen(result, candidates, match)
    for name, rank in result.judgement(match).ranks.items():
        found.append(_outcome("document", name, rank, seen.get(name, []), result, steps))
    texts = [Searchable(candidate.text) for candidate in candidates] if result.expected_text else []
    ranks = dict(enumerate(each.rank for each in result.text_matches))
    for number, wordings in enumerate(result.expected_text):
        holding = zip(candidates, texts, strict=True)
        occurrences = [candidate.occurrence for candidate, text in holding if text.find(wordings)]
        passage = next(iter(wordings), "")
        found.append(_outcome("passage", passage, ranks.get(number), occurrences, result, steps))
    return found


def _candidates(step: TraceStep) -> Iterator[_Candidate]:
    number = step.number
    match step.content:
        case Search(results=results, answer=answer):
            for rank, page in enumerate(results, 1):
                text = "\n".join([page.title, page.snippet, page.text or ""])
                yield _Candidate(Occurrence(number, "result", rank, page.url), text)
            if answer:
                yield _Candidate(Occurrence(number, "answer"), answer)
        case Pages(pages=pages):
            for page in pages:
                where: Where = "dead" if page.text is None else "page"
                yield _Candidate(Occurrence(number, where, document=page.url), page.text or "")
        case Conversation(reply=reply):
            yield _Candidate(Occurrence(number, "prompt"), _said(step.new_turns))
            yield _Candidate(Occurrence(number, "reply"), _said(reply))
        case ToolUse(result=text):
            yield _Candidate(Occurrence(number, "tool"), unescaped(text))
        case Plain(answer=text):
            yield _Candidate(Occurrence(number, "answer"), unescaped(text))


def _said(turns: Sequence[Message]) -> str:
    return "\n".join(unescaped(turn.text) for turn in turns)


def unescaped(text: str) -> str:
    """Resolve JSON's escapes, which agents leave in when they hand results to a model."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def _documents_seen(
    result: Result, candidates: list[_Candidate], match: Match
) -> dict[str, list[Occurrence]]:
    """Match names as the score does. A free text has a document if it names it."""
    if not result.expected_documents:
        return {}
    listed = {candidate.occurrence.document for candidate in candidates} | set(
        result.retrieved_documents
    )
    with_spaces = [name for name in listed if " " in name]
    seen: dict[str, list[Occurrence]] = {}
    for candidate in candidates:
        names = [candidate.occurrence.document]
        if not candidate.occurrence.document:
            names = _names_in(candidate.text) + [
                name for name in with_spaces if name in candidate.text
            ]
        ranks = judge(result.expected_documents, names, match, result.grades).ranks
        for name in filter(ranks.get, ranks):
            seen.setdefault(name, []).append(candidate.occurrence)
    return seen


def _names_in(text: str) -> list[str]:
    """Return the URLs and file names in a text, without the punctuation around them."""
    names = []
    for word in _WORD.findall(text):
        if start := re.search(r"https?://", word):
            word = word[start.start() :]
        word = word.lstrip("(").rstrip(".,;:!?")
        if word.count(")") > word.count("("):
            word = word.rpartition(")")[0]
        if start or _FILE_NAME.search(word):
            names.append(word)
    return list(dict.fromkeys(names))


def _outcome(
    kind: Literal["document", "passage"],
    expected: str,
    rank: int | None,
    occurrences: list[Occurrence],
    result: Result,
    steps: Sequence[TraceStep],
) -> DocumentOutcome:
    outcome = partial(DocumentOutcome, kind, expected, rank, occurrences)
    if rank is not None:
        return outcome("returned")
    if result.error is not None:
        return outcome("errored")
    if unreadable := sum(step.content is None for step in steps):
        return outcome("unknown", unreadable)
    if places := {each.where for each in occurrences}:
        if "dead" in places and "page" not in places:
            return outcome("dead page")
        return outcome("passed over" if _was_passed_over(occurrences, steps) else "dropped")
    if kind == "passage" and (unseen := _unseen_pages(steps)):
        return outcome("not in what was read", unseen)
    return outcome("never found" if steps else "no steps")


def _was_passed_over(occurrences: Sequence[Occurrence], steps: Sequence[TraceStep]) -> bool:
    """Say whether a search offered it, and the pipeline went on to read other pages only."""
    read = {identity(page.url) for page in _pages_read(steps)}
    offered = {identity(each.document) for each in occurrences if each.where == "result"}
    was_read = any(each.where == "page" for each in occurrences) or offered & read
    return bool(offered and read and not was_read)


def _unseen_pages(steps: Sequence[TraceStep]) -> int:
    """Count the pages, offered or asked for, whose text a pipeline that reads pages never got."""
    pages = _pages_read(steps)
    if not pages:
        return 0
    for step in steps:
        if isinstance(step.content, Search):
            pages += step.content.results
    seen = {identity(page.url) for page in pages if page.text is not None}
    return len({identity(page.url) for page in pages} - seen)


def _pages_read(steps: Sequence[TraceStep]) -> list[WebPage]:
    reads = (step.content for step in steps if isinstance(step.content, Pages))
    return [page for read in reads for page in read.pages]
