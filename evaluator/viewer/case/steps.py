"""What is shown of a step, beside the step that it is lined up with."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ....traffic.content.exchange import Conversation, Pages, Plain, Search, ToolUse
from ....traffic.content.search import Page, parameters
from ....traffic.text import count
from ...present.layout import legible
from ...present.step import facts_of, request_of, speaker, upstream_of
from ...reports.model import Excerpt
from ...trace.alignment import AlignedRow
from ...trace.outcomes import unescaped
from ...trace.steps import TraceStep
from .excerpts import differing, expected_in
from .frozen import FrozenDocument, Library, exchange_link
from .rankings import ShownRanking, ranking
from .sides import CaseSide

_MOST_TEXTS = 12
_TURNS = ("messages", "input", "prompt", "system", "instructions")  # are shown as turns


@dataclass(frozen=True, slots=True)
class ShownText:
    """A page, a turn of a conversation or a body."""

    label: str
    text: str
    page: FrozenDocument | None = None


@dataclass(frozen=True, slots=True)
class Shown:
    label: str
    excerpt: Excerpt
    is_changed: bool  # its mark is on what differs, and not on an expected passage
    link: str


@dataclass(frozen=True, slots=True)
class Cell:
    scene: TraceStep
    verb: str
    subject: Excerpt
    facts: list[str]
    link: str  # empty if the snapshot does not have it
    has_expected: bool
    is_last_seen: bool  # something expected is lost after this step
    ranking: ShownRanking | None
    settings: list[Shown]  # those that differ from the other side's
    texts: list[Shown]
    left_out: int  # of the texts


@dataclass(frozen=True, slots=True)
class _Step:
    side: CaseSide
    scene: TraceStep

    @property
    def title(self) -> tuple[str, str]:
        """Return what the step does, and to what."""
        match self.scene.content:
            case Search(query):
                return "search", query
            case Pages([page]):
                return "read", legible(page.url)
            case Pages(pages):
                return "read", count(len(pages), "page")
            case Conversation(model):
                return "model", model
            case ToolUse(name, arguments):
                return "tool", f"{name} {arguments}"
        return "request", request_of(self.scene.step)

    @property
    def results(self) -> list[str] | None:
        content = self.scene.content
        return [page.url for page in content.results] if isinstance(content, Search) else None

    @property
    def result_texts(self) -> dict[str, str]:
        texts: dict[str, str] = defaultdict(str)
        if isinstance(self.scene.content, Search):
            for page in self.scene.content.results:
                texts[page.url] += f"{page.title} {page.snippet} {page.text or ''} "
        return texts

    @property
    def settings(self) -> dict[str, str]:
        """Return the request's parameters that are not shown in another way."""
        if not isinstance(self.scene.content, Search | Conversation):
            return {}
        return {
            name: json.dumps(value, ensure_ascii=False, default=str)
            for name, value in parameters(self.scene.exchanges[0].request).items()
            if name not in _TURNS and value != self.title[1]
        }

    @property
    def texts(self) -> list[ShownText]:
        match self.scene.content:
            case Search(answer=str(answer)):
                return [ShownText("answer", answer)]
            case Pages([page], note):
                return [ShownText("", _page_text(page, note))]
            case Pages(pages, note):
                found = [
                    FrozenDocument(self.side, self.scene, page) for page in pages[:_MOST_TEXTS]
                ]
                return [
                    ShownText(each.page.url, _page_text(each.page, note), each) for each in found
                ]
            case Conversation(reply=reply):
                turns = [*self.scene.new_turns, *reply][-_MOST_TEXTS:]
                return [ShownText(speaker(turn), unescaped(turn.text)) for turn in turns]
            case ToolUse(result=result):
                return [ShownText("result", unescaped(result))]
            case Plain(request, answer):
                return [ShownText("request", request), ShownText("answer", answer)]
        return []

    @property
    def texts_left_out(self) -> int:
        match self.scene.content:
            case Pages(pages):
                return max(len(pages) - _MOST_TEXTS, 0)
            case Conversation(reply=reply):
                return max(len(self.scene.new_turns) + len(reply) - _MOST_TEXTS, 0)
        return 0


def cells(
    row: AlignedRow, sides: Sequence[CaseSide], libraries: Sequence[Library]
) -> list[Cell | None]:
    """Return a cell for each side, or None for a side that has no step in this row."""
    calls = zip(sides, (row.a, row.b), strict=False)
    first, *rest = (_Step(side, side.scene(call)) if call else None for side, call in calls)
    if not rest:
        return [_cell(first, libraries[0]) if first else None]
    (second,) = rest
    return [
        _cell(first, libraries[0], after=second) if first else None,
        _cell(second, libraries[1], before=first) if second else None,
    ]


def _cell(
    step: _Step, library: Library, *, before: _Step | None = None, after: _Step | None = None
) -> Cell:
    side, scene, other = step.side, step.scene, before or after
    seen = [fate for fate in side.fates if any(at.step == scene.number for at in fate.sightings)]
    verb, subject = step.title
    ranked = None
    if (results := step.results) is not None:
        earlier, later = (each.results if each else None for each in (before, after))
        ranked = ranking(results, side, library, before=earlier, after=later)
    return Cell(
        scene=scene,
        verb=verb,
        subject=differing(subject, other.title[1] if other else None),
        facts=_facts(scene),
        link=exchange_link(side, scene.exchanges[0]) if scene.exchanges else "",
        has_expected=bool(seen),
        is_last_seen=any(fate.lost_at == scene.number for fate in seen),
        ranking=ranked,
        settings=_other_settings(step, other) if other else [],
        texts=_excerpts(step, other),
        left_out=step.texts_left_out,
    )


def _other_settings(step: _Step, other: _Step) -> list[Shown]:
    if step.title[0] != other.title[0]:
        return []
    ours, theirs = step.settings, other.settings
    return [
        Shown(name, differing(ours.get(name, "not set"), theirs.get(name, "")), True, "")
        for name in sorted(ours | theirs)
        if ours.get(name) != theirs.get(name)
    ]


def _excerpts(step: _Step, other: _Step | None) -> list[Shown]:
    """Show where a text differs from its counterpart, or else where it has what is expected."""
    counterparts = defaultdict(list)
    # Two different pages differ everywhere, and marking that would say nothing.
    if other and not (step.title[0] == "read" and step.title != other.title):
        for each in other.texts + _changed_results(other, step):
            counterparts[each.label].append(each.text)
    shown = []
    for each in step.texts + (_changed_results(step, other) if other else []):
        waiting = counterparts[each.label]
        theirs = waiting.pop(0) if waiting else each.text
        is_changed = theirs != each.text
        if is_changed:
            excerpt = differing(each.text, theirs)
        else:
            excerpt = expected_in(each.text, step.side.result.expected_text)
        shown.append(Shown(each.label, excerpt, is_changed, each.page.link if each.page else ""))
    return shown


def _changed_results(step: _Step, other: _Step) -> list[ShownText]:
    """Return the results of one request whose texts changed, which no ranking would show."""
    if step.scene.step.key != other.scene.step.key:
        return []
    ours, theirs = step.result_texts, other.result_texts
    changed = [ShownText(url, text) for url, text in ours.items() if theirs.get(url, text) != text]
    return sorted(changed, key=lambda each: each.label)[:_MOST_TEXTS]


def _page_text(page: Page, note: str) -> str:
    return "[The page is dead.]" if page.text is None else page.text or f"[{note or 'empty'}]"


def _facts(scene: TraceStep) -> list[str]:
    step = scene.step
    facts = [upstream_of(step), *facts_of(step)]
    if step.match:
        facts.append(f"matched by the rule {step.match}")
    return facts
