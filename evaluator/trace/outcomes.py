"""Where each expected document and passage of a case appeared, and where it was lost."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ...traffic.content.chat import Message
from ...traffic.content.exchange import Conversation, Pages, Plain, Search, ToolUse
from ...traffic.content.search import Page
from ...traffic.text import count
from ...traffic.urls import identity
from ..matching.documents import Match
from ..matching.passages import Searchable
from ..metrics.ranking import judge
from ..present.layout import legible
from ..reports.model import Result
from .steps import TraceStep

Where = Literal["result", "page", "dead", "prompt", "reply", "tool", "answer"]

_WORDS: dict[Where, str] = {
    "result": "at rank {rank} of the search at step {step}",
    "page": "read at step {step}",
    "dead": "dead when it was read at step {step}",
    "prompt": "in the model's prompt at step {step}",
    "reply": "in the model's reply at step {step}",
    "tool": "in a tool's result at step {step}",
    "answer": "in the answer at step {step}",
}
_WORD = re.compile(r"""[^\s"'<>\[\]{}|`]+""")
_FILE_NAME = re.compile(r"\w\.[^\W\d]\w{1,4}$")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["/\\nrt])+')


@dataclass(frozen=True, slots=True)
class Occurrence:
    step: int  # counted from 1
    where: Where
    rank: int | None = None  # among a search's results
    document: str = ""  # the result or the page, as the step names it

    def __str__(self) -> str:
        return _WORDS[self.where].format(rank=self.rank, step=self.step)


@dataclass(frozen=True, slots=True)
class DocumentOutcome:
    """What became of one expected document or passage."""

    kind: Literal["document", "passage"]
    expected: str  # the document's name, or the passage's first wording
    rank: int | None  # in what the target returned
    sightings: list[Occurrence]  # in the order of the steps
    lost_at: int | None  # the last step that had it, if a scored case did not return it
    brief: str  # the sentence in a few words
    sentence: str

    @property
    def name(self) -> str:
        return f"“{self.expected}”" if self.kind == "passage" else legible(self.expected)


@dataclass(frozen=True, slots=True)
class _Spot:
    """A place where something may appear: a result, a page or a free text."""

    sighting: Occurrence
    text: str


def fates(result: Result, scenes: Sequence[TraceStep], match: Match) -> list[DocumentOutcome]:
    """Follow the expected documents, and then the expected passages, through a case's scenes."""
    spots = [spot for scene in scenes for spot in _spots(scene)]
    found = []
    seen = _documents_seen(result, spots, match)
    for name, rank in result.judgement(match).ranks.items():
        found.append(_fate("document", name, rank, seen.get(name, []), result, scenes))
    texts = [Searchable(spot.text) for spot in spots] if result.expected_text else []
    ranks = dict(enumerate(each.rank for each in result.text_matches))
    for number, wordings in enumerate(result.expected_text):
        holding = zip(spots, texts, strict=True)
        sightings = [spot.sighting for spot, text in holding if text.find(wordings)]
        passage = next(iter(wordings), "")
        found.append(_fate("passage", passage, ranks.get(number), sightings, result, scenes))
    return found


def _spots(scene: TraceStep) -> Iterator[_Spot]:
    step = scene.number
    match scene.content:
        case Search(results=results, answer=answer):
            for rank, page in enumerate(results, 1):
                text = "\n".join([page.title, page.snippet, page.text or ""])
                yield _Spot(Occurrence(step, "result", rank, page.url), text)
            if answer:
                yield _Spot(Occurrence(step, "answer"), answer)
        case Pages(pages=pages):
            for page in pages:
                where: Where = "dead" if page.text is None else "page"
                yield _Spot(Occurrence(step, where, document=page.url), page.text or "")
        case Conversation(reply=reply):
            yield _Spot(Occurrence(step, "prompt"), _said(scene.new_turns))
            yield _Spot(Occurrence(step, "reply"), _said(reply))
        case ToolUse(result=text):
            yield _Spot(Occurrence(step, "tool"), unescaped(text))
        case Plain(answer=text):
            yield _Spot(Occurrence(step, "answer"), unescaped(text))


def _said(turns: Sequence[Message]) -> str:
    return "\n".join(unescaped(turn.text) for turn in turns)


def unescaped(text: str) -> str:
    """Resolve JSON's escapes, which agents leave in when they hand results to a model."""
    return _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text)


def _documents_seen(
    result: Result, spots: list[_Spot], match: Match
) -> dict[str, list[Occurrence]]:
    """Match names as the score does. A free text has a document if it names it."""
    if not result.expected_documents:
        return {}
    listed = {spot.sighting.document for spot in spots} | set(result.retrieved_documents)
    with_spaces = [name for name in listed if " " in name]
    seen: dict[str, list[Occurrence]] = {}
    for spot in spots:
        names = [spot.sighting.document]
        if not spot.sighting.document:
            names = _names_in(spot.text) + [name for name in with_spaces if name in spot.text]
        ranks = judge(result.expected_documents, names, match, result.grades).ranks
        for name in filter(ranks.get, ranks):
            seen.setdefault(name, []).append(spot.sighting)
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


def _fate(
    kind: Literal["document", "passage"],
    expected: str,
    rank: int | None,
    sightings: list[Occurrence],
    result: Result,
    scenes: Sequence[TraceStep],
) -> DocumentOutcome:
    way = _way(sightings)
    unreadable = sum(scene.content is None for scene in scenes)
    brief, lost_at = "not returned", None
    if rank is not None:
        brief = "returned"
        sentence = f"Returned at rank {rank}" + (f"; it was {way}." if way else ".")
    elif result.error is not None:
        sentence = f"It was {way}, but the case errored." if way else "The case errored."
    elif unreadable:
        sentence = f"Not returned, though it was {way}." if way else "Not returned."
        sentence += f" Where it was lost is not known: {count(unreadable, 'step')} cannot be read."
    elif sightings:
        lost_at = sightings[-1].step
        brief, sentence = _lost(sightings, scenes)
    elif kind == "passage" and (unseen := _unseen_pages(scenes)):
        brief, pages = "not in what was read", count(unseen, "page was", "pages were")
        sentence = (
            f"Not in what was read: no step has it, but {pages} dead, or offered and not read."
        )
    elif scenes:
        brief, sentence = "never found", "Never found: no step has it."
    else:
        sentence = "Not returned, and the case has no steps that could say why."
    return DocumentOutcome(kind, expected, rank, sightings, lost_at, brief, sentence)


def _lost(sightings: Sequence[Occurrence], scenes: Sequence[TraceStep]) -> tuple[str, str]:
    """Say, briefly and in full, what became of something that a step had."""
    way, last = _way(sightings), sightings[-1].step
    places = {each.where for each in sightings}
    if "dead" in places and "page" not in places:
        return "dead page", f"Dead page: it was {way}."
    ending = "never read" if _was_passed_over(sightings, scenes) else "not returned"
    return f"lost after step {last}", f"Lost after step {last}: it was {way}, but {ending}."


def _way(sightings: Sequence[Occurrence]) -> str:
    """Tell the first sighting of each kind, and the last step that had it."""
    firsts: dict[Where, Occurrence] = {}
    for sighting in sightings:
        firsts.setdefault(sighting.where, sighting)
    told = list(firsts.values())
    if told and sightings[-1].step > told[-1].step:
        told.append(next(each for each in sightings if each.step == sightings[-1].step))
    return ", then ".join(map(str, told))


def _was_passed_over(sightings: Sequence[Occurrence], scenes: Sequence[TraceStep]) -> bool:
    """Say whether a search offered it, and the pipeline went on to read other pages only."""
    read = {identity(page.url) for page in _pages_read(scenes)}
    offered = {identity(each.document) for each in sightings if each.where == "result"}
    was_read = any(each.where == "page" for each in sightings) or offered & read
    return bool(offered and read and not was_read)


def _unseen_pages(scenes: Sequence[TraceStep]) -> int:
    """Count the pages, offered or asked for, whose text a pipeline that reads pages never got."""
    pages = _pages_read(scenes)
    if not pages:
        return 0
    for scene in scenes:
        if isinstance(scene.content, Search):
            pages += scene.content.results
    seen = {identity(page.url) for page in pages if page.text is not None}
    return len({identity(page.url) for page in pages} - seen)


def _pages_read(scenes: Sequence[TraceStep]) -> list[Page]:
    reads = (scene.content for scene in scenes if isinstance(scene.content, Pages))
    return [page for read in reads for page in read.pages]
