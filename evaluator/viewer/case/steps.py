"""Highlights, in a step, what differs from the step that it is lined up with."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ....traffic.content.exchange import Search
from ....traffic.content.search import parameters
from ...present.step import StepPart, facts_of, heading_of, lack_of, parts_of, upstream_of
from ...reports.model import Excerpt
from ...trace.alignment import AlignedRow
from ...trace.steps import TraceStep
from .excerpts import differing, expected_in
from .frozen import FrozenDocument, Library, exchange_link
from .rankings import ShownRanking, ranking
from .sides import CaseSide

_MOST_TEXTS = 12
_TURNS = ("messages", "input", "prompt", "system", "instructions")  # are shown as turns


@dataclass(frozen=True, slots=True)
class ShownText:
    label: str
    excerpt: Excerpt
    is_changed: bool  # its highlight is on what differs, and not on an expected passage
    link: str = ""


@dataclass(frozen=True, slots=True)
class StepCell:
    step: TraceStep
    verb: str
    subject: Excerpt
    lack: str
    facts: list[str]
    link: str  # empty if the snapshot does not have it
    has_expected: bool
    is_last_seen: bool  # something expected is lost after this step
    ranking: ShownRanking | None
    settings: list[ShownText]  # those that differ from the other side's
    texts: list[ShownText]
    left_out: int  # of the texts


class _SideStep:
    """One side's step, with its parts sorted by how they are shown."""

    def __init__(self, side: CaseSide, step: TraceStep) -> None:
        self.side, self.step = side, step
        self.heading = heading_of(step.content, step.listed)
        parts = parts_of(step.content, step.known_turns)
        self.results = [part for part in parts if part.rank]
        texts = [part for part in parts if not part.rank and not part.is_in_heading]
        # Of a conversation, the last turns matter most.
        self.texts = texts[-_MOST_TEXTS:] if self.heading.verb == "model" else texts[:_MOST_TEXTS]
        self.left_out = len(texts) - len(self.texts)

    @property
    def ranking(self) -> list[str] | None:
        content = self.step.content
        return [page.url for page in content.results] if isinstance(content, Search) else None

    @property
    def result_texts(self) -> dict[str, str]:
        texts: dict[str, str] = defaultdict(str)
        for part in self.results:
            snippet = part.page.snippet if part.page else ""
            # A snippet may have changed though the text that it is taken from has not.
            own = "" if part.text.startswith(snippet) else f" {snippet}"
            texts[part.caption] += f"{part.title}{own} {part.text} "
        return texts

    @property
    def settings(self) -> dict[str, str]:
        """Return the request's parameters that are not shown in another way."""
        if self.heading.verb not in ("search", "model"):
            return {}
        return {
            name: json.dumps(value, ensure_ascii=False, default=str)
            for name, value in parameters(self.step.exchanges[0].request).items()
            if name not in _TURNS and value != self.heading.subject
        }

    def link_to(self, part: StepPart) -> str:
        return FrozenDocument(self.side, self.step, part.page).link if part.page else ""


def cells(
    row: AlignedRow, sides: Sequence[CaseSide], libraries: Sequence[Library]
) -> list[StepCell | None]:
    """Return a cell for each side, or None for a side that has no step in this row."""
    calls = zip(sides, (row.a, row.b), strict=False)
    first, *rest = (_SideStep(side, side.step_of(call)) if call else None for side, call in calls)
    if not rest:
        return [_cell(first, libraries[0]) if first else None]
    (second,) = rest
    return [
        _cell(first, libraries[0], after=second) if first else None,
        _cell(second, libraries[1], before=first) if second else None,
    ]


def _cell(
    ours: _SideStep,
    library: Library,
    *,
    before: _SideStep | None = None,
    after: _SideStep | None = None,
) -> StepCell:
    side, step, other = ours.side, ours.step, before or after
    seen = [
        each for each in side.outcomes if any(at.step == step.number for at in each.occurrences)
    ]
    ranked = None
    if (results := ours.ranking) is not None:
        earlier, later = (each.ranking if each else None for each in (before, after))
        ranked = ranking(results, side, library, before=earlier, after=later)
    return StepCell(
        step=step,
        verb=ours.heading.verb,
        subject=differing(ours.heading.subject, other.heading.subject if other else None),
        lack=lack_of(step),
        facts=[upstream_of(step.listed), *facts_of(step)],
        link=exchange_link(side, step.exchanges[0]) if step.exchanges else "",
        has_expected=bool(seen),
        is_last_seen=any(each.lost_at == step.number for each in seen),
        ranking=ranked,
        settings=_other_settings(ours, other) if other else [],
        texts=_excerpts(ours, other) + (_changed_results(ours, other) if other else []),
        left_out=ours.left_out,
    )


def _other_settings(step: _SideStep, other: _SideStep) -> list[ShownText]:
    if step.heading.verb != other.heading.verb:
        return []
    ours, theirs = step.settings, other.settings
    return [
        ShownText(name, differing(ours.get(name, "not set"), theirs.get(name, "")), True)
        for name in sorted(ours | theirs)
        if ours.get(name) != theirs.get(name)
    ]


def _excerpts(step: _SideStep, other: _SideStep | None) -> list[ShownText]:
    """Show where a text differs from its counterpart, or else where it has what is expected."""
    counterparts = defaultdict(list)
    # Two different pages differ everywhere, and highlighting that would say nothing.
    if other and not (step.heading.verb == "read" and step.heading != other.heading):
        for part in other.texts:
            counterparts[part.caption].append(_text(part))
    shown = []
    for part in step.texts:
        text, waiting = _text(part), counterparts[part.caption]
        theirs = waiting.pop(0) if waiting else text
        passages = step.side.result.expected_text
        excerpt = differing(text, theirs) if theirs != text else expected_in(text, passages)
        if part.page and part.caption == step.heading.subject:
            shown.append(ShownText("", excerpt, theirs != text))
        else:
            shown.append(ShownText(part.caption, excerpt, theirs != text, step.link_to(part)))
    return shown


def _changed_results(step: _SideStep, other: _SideStep) -> list[ShownText]:
    """Return the results of one request whose texts changed, which no ranking would show."""
    if step.step.listed.key != other.step.listed.key:
        return []
    ours, theirs = step.result_texts, other.result_texts
    changed = sorted(url for url, text in ours.items() if theirs.get(url, text) != text)
    return [
        ShownText(url, differing(ours[url], theirs[url]), True) for url in changed[:_MOST_TEXTS]
    ]


def _text(part: StepPart) -> str:
    return part.inline or (f"({part.note})" if part.note else "")
