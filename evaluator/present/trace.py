"""Tells a trajectory as lines of text. Every line is safe to print."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from textwrap import wrap
from typing import Literal

from ...traffic.content.chat import Message
from ...traffic.content.exchange import Conversation, Pages, Plain, Search, ToolUse
from ...traffic.content.search import Page
from ...traffic.text import count, printable
from ..matching.passages import Searchable
from ..metrics.table import METRICS, RANKING_METRICS
from ..reports.measures import in_words
from ..reports.model import Result
from ..reports.numbers import score
from ..reports.scores import Scores
from ..trace.outcomes import Where, unescaped
from ..trace.steps import TraceStep
from ..trace.traced import Trajectory
from .layout import legible
from .step import facts_of, request_of, speaker, upstream_of

Tone = Literal["plain", "heading", "quiet", "found", "lost"]

_MOST_RESULTS = 10  # beyond these, only the expected ones are listed
_SNIPPET = 160  # characters
_TURN = 400
_AROUND = 60
_NARROWEST = 30


@dataclass(frozen=True, slots=True)
class Line:
    text: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True, slots=True)
class Story:
    trajectory: Trajectory
    width: int = 100
    full: bool = False  # no text is cut

    def lines(self) -> Iterator[Line]:
        result = self.trajectory.result
        yield from self._text(f"{result.id}: {result.prompt}", 0, "heading")
        for turn in result.history:
            yield from self._text(f"earlier, {turn.get('role')}: {turn.get('content')}", 2, "quiet")
        for scene in self.trajectory.scenes:
            yield Line()
            yield from self._scene(scene)
        yield Line()
        yield from self._returned(result)
        yield from self._expected(result)
        yield from self._figures(result)

    def _text(
        self, text: str, indent: int, tone: Tone = "plain", most: int | None = None
    ) -> Iterator[Line]:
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
                yield Line(" " * indent + line, tone)

    def _scene(self, scene: TraceStep) -> Iterator[Line]:
        yield from self._text(f"{scene.number}. {_title(scene)}", 0, "heading")
        yield from self._text(_facts(scene), 4, "quiet")
        match scene.content:
            case None:
                yield from self._text(scene.lack, 4, "plain" if scene.step.is_stored else "lost")
            case Search(results=results, answer=answer):
                yield from self._results(scene, results)
                if answer:
                    yield from self._text(f"answer: {answer}", 4, most=_TURN)
                    yield from self._marks(scene, "answer", answer)
            case Pages(pages=pages, note=note):
                for page in pages:
                    yield from self._page(scene, page, note)
            case Conversation(asked=asked, reply=reply):
                if known := len(asked) - len(scene.new_turns):
                    yield from self._text(f"{count(known, 'turn')} as before", 4, "quiet")
                yield from self._turns(scene, "prompt", "→", scene.new_turns)
                yield from self._turns(scene, "reply", "←", reply)
            case ToolUse(result=text):
                yield from self._text(f"← {unescaped(text)}", 4, most=_TURN)
                yield from self._marks(scene, "tool", unescaped(text))
            case Plain(request=request, answer=answer):
                if request:
                    yield from self._text(f"→ {request}", 4, most=_SNIPPET)
                yield from self._text(f"← {answer}", 4, most=_SNIPPET)
                yield from self._marks(scene, "answer", unescaped(answer))

    def _results(self, scene: TraceStep, results: Sequence[Page]) -> Iterator[Line]:
        left_out = 0
        for rank, page in enumerate(results, 1):
            text = "\n".join(filter(None, [page.title, page.snippet, page.text]))
            marks = list(self._marks(scene, "result", text, rank=rank, indent=7))
            if rank > _MOST_RESULTS and not marks and not self.full:
                left_out += 1
                continue
            yield from self._text(f"#{rank:<2} {legible(page.url)}", 4)
            shown = " · ".join(filter(None, [page.title, page.snippet or page.text]))
            if not text:
                yield from self._text("listed without text", 7, "quiet")
            yield from self._text(text if self.full else shown, 7, "quiet", _SNIPPET)
            yield from marks
        if left_out:
            yield from self._text(f"and {left_out:,} more, with nothing expected", 4, "quiet")

    def _page(self, scene: TraceStep, page: Page, note: str) -> Iterator[Line]:
        is_dead = page.text is None
        state = "dead" if is_dead else note or ("" if page.text else "empty")
        name = legible(page.url) + (f" ({state})" if state else "")
        yield from self._text(name, 4, "lost" if is_dead else "plain")
        yield from self._text(page.text or "", 7, "quiet", _SNIPPET)
        where: Where = "dead" if is_dead else "page"
        yield from self._marks(scene, where, page.text or "", document=page.url, indent=7)

    def _turns(
        self, scene: TraceStep, where: Where, arrow: str, turns: Sequence[Message]
    ) -> Iterator[Line]:
        texts = [unescaped(turn.text) for turn in turns]
        for turn, text in zip(turns, texts, strict=True):
            yield from self._text(f"{arrow} {speaker(turn)}: {text}", 4, most=_TURN)
        yield from self._marks(scene, where, "\n".join(texts))

    def _marks(
        self,
        scene: TraceStep,
        where: Where,
        text: str,
        *,
        rank: int | None = None,
        document: str | None = None,
        indent: int = 6,
    ) -> Iterator[Line]:
        """Point out what is expected in one result, page or text."""
        passages = iter(self.trajectory.result.expected_text)
        for fate in self.trajectory.fates:
            wordings = next(passages) if fate.kind == "passage" else None
            if not any(
                (each.step, each.where, each.rank) == (scene.number, where, rank)
                and document in (None, each.document)
                for each in fate.sightings
            ):
                continue
            if wordings is not None:
                words = f"expected text: {_excerpt(text, wordings)}"
            elif rank or document:
                words = "expected document"
            else:
                words = f"names the expected {fate.name}"
            if fate.lost_at == scene.number:
                yield from self._text(f"★ {words} (last seen here)", indent, "lost")
            else:
                yield from self._text(f"★ {words}", indent, "found")

    def _returned(self, result: Result) -> Iterator[Line]:
        if result.error is not None:
            yield Line("Errored", "heading")
            yield from self._text(result.error, 4, "lost")
            return
        yield Line("Returned", "heading")
        ranks = {fate.rank for fate in self.trajectory.fates if fate.kind == "document"}
        for rank, name in enumerate(map(legible, result.retrieved_documents), 1):
            if rank in ranks:
                yield from self._text(f"#{rank:<2} {name} ★", 4, "found")
            else:
                yield from self._text(f"#{rank:<2} {name}", 4)
        if not result.retrieved_documents:
            yield from self._text("no documents", 4, "quiet")
        if result.answer is not None:
            yield from self._text(f"answer: {result.answer}", 4, most=_TURN)

    def _expected(self, result: Result) -> Iterator[Line]:
        if self.trajectory.fates or result.expected_answer or result.expect_nothing:
            yield Line("Expected", "heading")
        if result.expect_nothing:
            yield from self._text("nothing", 4)
        for fate in self.trajectory.fates:
            yield from self._verdict(fate.name, fate.sentence, is_met=fate.rank is not None)
        if result.expected_answer and result.error is None:
            wordings = " or ".join(f"“{each}”" for each in result.expected_answer)
            is_met = result.answer_match is not None
            sentence = "The answer has it." if is_met else "The answer lacks it."
            yield from self._verdict(wordings, sentence, is_met=is_met)

    def _verdict(self, name: str, sentence: str, *, is_met: bool) -> Iterator[Line]:
        yield from self._text(f"{'✓' if is_met else '✗'} {name}", 4, "found" if is_met else "lost")
        yield from self._text(sentence, 6)

    def _figures(self, result: Result) -> Iterator[Line]:
        scored: Scores = result.repeats[0] if result.repeats else result
        had = list(scored.scores)
        if had:
            which = f" in the first of {len(result.repeats)} repeats" if result.repeats else ""
            yield Line(f"Scored{which}", "heading")
            for _, group in groupby(had, key=lambda metric: metric in RANKING_METRICS):
                figures = (
                    f"{METRICS[metric].title} {score(scored.of(metric))}" for metric in group
                )
                yield from self._text(", ".join(figures), 4)
        if usage := self.trajectory.usage:
            yield Line("Took", "heading")
            yield from self._text(in_words(usage), 4)
            yield from self._text(" ".join(usage.gaps), 4, "quiet")


def _title(scene: TraceStep) -> str:
    upstream = upstream_of(scene.step)
    match scene.content:
        case Search(query=query):
            return f"search ({upstream}): {query}"
        case Pages():
            return f"read ({upstream})"
        case Conversation(model=model):
            return f"model ({upstream}): {model}" if model else f"model ({upstream})"
        case ToolUse(name=name, arguments=arguments):
            return f"tool ({upstream}): {name} {arguments}"
    return request_of(scene.step) or upstream


def _facts(scene: TraceStep) -> str:
    """The key is the one that `ragsnap snapshot cat` takes."""
    step, facts = scene.step, []
    if isinstance(scene.content, Search):
        facts.append(count(len(scene.content.results), "result"))
    facts += facts_of(step)
    outcome = "replayed" if step.outcome == "hit" else step.outcome  # Hit is also a metric.
    facts.append(f"{outcome} by the rule `{step.match}`" if step.match else outcome)
    if step.is_stored and not step.items:
        facts.append(f"key {step.key[:12]}")
    return " · ".join(facts)


def _excerpt(text: str, wordings: Sequence[str]) -> str:
    span = Searchable(text).find(wordings)
    if span is None:
        return f"«{wordings[0]}»"
    start, end = max(span.start - _AROUND, 0), span.end + _AROUND
    before = ("…" if start else "") + text[start : span.start]
    after = text[span.end : end] + ("…" if end < len(text) else "")
    return f"{before}«{text[span.start : span.end]}»{after}"
