"""Draws a trajectory as lines of text. Every line is safe to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap
from typing import Literal

from ...traffic.text import count, printable
from ..matching.passages import Searchable
from ..metrics.table import METRICS, RANKING_METRICS
from ..reports.measures import in_words
from ..reports.model import Result
from ..reports.numbers import score
from ..trace.outcomes import unescaped
from ..trace.steps import TraceStep
from ..trace.trajectory import Trajectory
from .layout import legible
from .outcomes import expectations_of, name_of
from .reasons import reasons_of
from .step import StepPart, facts_of, heading_of, lack_of, parts_of, upstream_of

Tone = Literal["plain", "heading", "quiet", "found", "lost"]

_MOST_RESULTS = 10  # beyond these, only the expected ones are listed
_SNIPPET = 160  # characters
_TURN = 400
_AROUND = 60
_NARROWEST = 30


@dataclass(frozen=True, slots=True)
class TraceLine:
    text: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class TraceText:
    trajectory: Trajectory
    width: int = 100
    full: bool = False  # no text is cut

    def lines(self) -> Iterator[TraceLine]:
        result = self.trajectory.result
        yield from self._text(f"{result.id}: {result.prompt}", 0, "heading")
        for turn in result.history:
            yield from self._text(f"earlier, {turn.get('role')}: {turn.get('content')}", 2, "quiet")
        for step in self.trajectory.steps:
            yield TraceLine()
            yield from self._step(step)
        yield TraceLine()
        yield from self._returned(result)
        yield from self._expected(result)
        yield from self._judged(result)
        yield from self._figures(result)

    def _text(
        self, text: str, indent: int, tone: Tone = "plain", most: int | None = None
    ) -> Iterator[TraceLine]:
        """Wrap a text. Only one that is shown in full keeps its own line breaks."""
        paragraphs = text.splitlines() if self.full else [" ".join(text.split())]
        if most and not self.full and len(paragraphs[0]) > most + _AROUND:
            paragraphs = [f"{paragraphs[0][:most].rstrip()}… ({count(len(text), 'character')})"]
        for paragraph in paragraphs:
            for line in wrap(
                printable(paragraph.expandtabs(4)),
                max(self.width - indent, _NARROWEST),
                subsequent_indent="  ",
                break_long_words=False,  # An address can then be clicked or copied.
                break_on_hyphens=False,
            ):
                yield TraceLine(" " * indent + line, tone)

    def _step(self, step: TraceStep) -> Iterator[TraceLine]:
        listed = step.listed
        # The key is the one that `ragsnap snapshot cat` takes.
        key = [f"key {listed.key[:12]}"] if listed.is_stored and not listed.items else []
        yield from self._text(f"{step.number}. {_title(step)}", 0, "heading")
        yield from self._text(" · ".join([*facts_of(step), *key]), 4, "quiet")
        yield from self._text(lack_of(step), 4, "plain" if listed.is_stored else "lost")
        if step.known_turns:
            yield from self._text(f"{count(step.known_turns, 'turn')} as before", 4, "quiet")
        parts = [
            part for part in parts_of(step.content, step.known_turns) if not part.is_in_heading
        ]
        yield from self._documents(step, [part for part in parts if part.page])
        texts = (part for part in parts if not part.page)
        for _, group in groupby(texts, key=lambda part: part.kind):
            yield from self._messages(step, list(group))

    def _documents(self, step: TraceStep, parts: Sequence[StepPart]) -> Iterator[TraceLine]:
        left_out = 0
        for part in parts:
            text = "\n".join(filter(None, [part.title if part.rank else "", part.text]))
            expected = list(self._expected_in(step, part, text, indent=7))
            if (part.rank or 0) > _MOST_RESULTS and not expected and not self.full:
                left_out += 1
                continue
            name = f"#{part.rank:<2} {part.caption}" if part.rank else part.caption
            name += f" ({part.note})" if part.note else ""
            yield from self._text(name, 4, "lost" if part.kind == "dead" else "plain")
            if part.rank and part.page and not self.full:
                text = " · ".join(filter(None, [part.title, part.page.snippet or part.text]))
            yield from self._text(text, 7, "quiet", _SNIPPET)
            yield from expected
        if left_out:
            yield from self._text(f"and {left_out:,} more, with nothing expected", 4, "quiet")

    def _messages(self, step: TraceStep, parts: Sequence[StepPart]) -> Iterator[TraceLine]:
        """Draw the parts of one kind, such as the turns of a prompt."""
        for part in parts:
            if part.text or not part.is_code:
                arrow, said = (
                    "→" if part.is_asked else "←",
                    part.inline or f"({part.note or 'empty'})",
                )
                most = len(part.title) + (_SNIPPET if part.is_code else _TURN)
                line = f"{arrow} {part.caption}: {said}"
                yield from self._text(line, 4, "lost" if part.failed else "plain", most)
        text = unescaped("\n".join(part.text for part in parts))
        yield from self._expected_in(step, parts[0], text, indent=6)

    def _expected_in(
        self, step: TraceStep, part: StepPart, text: str, indent: int
    ) -> Iterator[TraceLine]:
        """Point out what is expected in one result, page or text."""
        place = step.number, part.kind, part.rank, part.page.url if part.page else ""
        passages = iter(self.trajectory.result.expected_text)
        for outcome in self.trajectory.outcomes:
            wordings = next(passages) if outcome.kind == "passage" else None
            if not any(
                (at.step, at.where, at.rank, at.document) == place for at in outcome.occurrences
            ):
                continue
            if wordings is not None:
                words = f"expected text: {_excerpt(text, wordings)}"
            elif part.page:
                words = "expected document"
            else:
                words = f"names the expected {name_of(outcome)}"
            if outcome.lost_at == step.number:
                yield from self._text(f"★ {words} (last seen here)", indent, "lost")
            else:
                yield from self._text(f"★ {words}", indent, "found")

    def _returned(self, result: Result) -> Iterator[TraceLine]:
        if result.error is not None:
            yield TraceLine("Errored", "heading")
            yield from self._text(result.error, 4, "lost")
            return
        yield TraceLine("Returned", "heading")
        ranks = {each.rank for each in self.trajectory.outcomes if each.kind == "document"}
        for rank, name in enumerate(map(legible, result.retrieved_documents), 1):
            if rank in ranks:
                yield from self._text(f"#{rank:<2} {name} ★", 4, "found")
            else:
                yield from self._text(f"#{rank:<2} {name}", 4)
        if not result.retrieved_documents:
            yield from self._text("no documents", 4, "quiet")
        if result.answer is not None:
            yield from self._text(f"answer: {result.answer}", 4, most=_TURN)

    def _expected(self, result: Result) -> Iterator[TraceLine]:
        expectations = expectations_of(self.trajectory)
        if expectations or result.expect_nothing:
            yield TraceLine("Expected", "heading")
        if result.expect_nothing:
            yield from self._text("nothing", 4)
        for each in expectations:
            line = f"{'✓' if each.is_met else '✗'} {each.name}"
            yield from self._text(line, 4, "found" if each.is_met else "lost")
            yield from self._text(each.sentence, 6)

    def _judged(self, result: Result) -> Iterator[TraceLine]:
        if reasons := reasons_of(result):
            labelled = self.trajectory.report.label_of(reasons[0].metric)
            yield from self._text(f"The judge's grades, {labelled}", 0, "heading")
        for each in reasons:
            line = f"{'✓' if each.is_met else '✗'} {each.grade}"
            yield from self._text(line, 4, "found" if each.is_met else "lost")
            yield from self._text(each.reason, 6)

    def _figures(self, result: Result) -> Iterator[TraceLine]:
        scored = self.trajectory.scored
        had = list(scored.scores)
        if had:
            which = f" in the first of {len(result.repeats)} repeats" if result.repeats else ""
            yield TraceLine(f"Scored{which}", "heading")
            for _, group in groupby(had, key=lambda metric: metric in RANKING_METRICS):
                figures = (
                    f"{METRICS[metric].title} {score(scored.of(metric))}" for metric in group
                )
                yield from self._text(", ".join(figures), 4)
            yield from self._text(self.trajectory.report.labels_in_words(had), 4, "quiet")
        if usage := self.trajectory.usage:
            yield TraceLine("Took", "heading")
            yield from self._text(in_words(usage), 4)
            yield from self._text(" ".join(usage.gaps), 4, "quiet")


def _title(step: TraceStep) -> str:
    heading, upstream = heading_of(step.content, step.listed), upstream_of(step.listed)
    if heading.verb == "request":
        return heading.subject or upstream
    if heading.verb == "read" or not heading.subject:  # Its pages are listed below it.
        return f"{heading.verb} ({upstream})"
    return f"{heading.verb} ({upstream}): {heading.subject}"


def _excerpt(text: str, wordings: Sequence[str]) -> str:
    span = Searchable(text).find(wordings)
    if span is None:
        return f"«{wordings[0]}»"
    start, end = max(span.start - _AROUND, 0), span.end + _AROUND
    before = ("…" if start else "") + text[start : span.start]
    after = text[span.end : end] + ("…" if end < len(text) else "")
    return f"{before}«{text[span.start : span.end]}»{after}"
