"""A case's steps, each with the exchange that the snapshot holds for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ...store.digests import Spellings
from ...store.documents import content_of
from ...store.rows import stored_form
from ...store.snapshot import Snapshot
from ...traffic.content.chat.turns import RESULT, Message, paired
from ...traffic.content.exchange import Content, Conversation, Pages
from ...traffic.messages import Exchange
from ...traffic.rules import Rules
from ...traffic.upstream import Upstream, rules_for
from ..reports.model import Report, Result
from ..reports.steps import ReportStep


@dataclass(frozen=True, slots=True)
class TraceStep:
    number: int  # counted from 1
    listed: ReportStep  # as the report has it
    exchanges: list[Exchange] = field(default_factory=list)  # one, or one for each item of a batch
    content: Content | None = None
    lack: Literal["not stored", "no snapshot", "changed"] | None = None  # why there is no content
    # Of a conversation: the turns that were asked, without those that an earlier step has shown.
    new_turns: list[Message] = field(default_factory=list)

    @property
    def known_turns(self) -> int:
        """Return how many of a conversation's first turns an earlier step has shown."""
        asked = self.content.asked if isinstance(self.content, Conversation) else []
        return len(asked) - len(self.new_turns)


class StepReader:
    """Reads the cases of one report. Without a snapshot, each step says what it lacks."""

    def __init__(
        self, report: Report, snapshot: Snapshot | None, local: Mapping[str, Upstream]
    ) -> None:
        self._snapshot = snapshot
        self._sources = report.sources.upstreams if report.sources else {}
        stored = snapshot.upstreams() if snapshot else {}
        self._rules: dict[str, Rules] = {name: rules_for(stored[name], local) for name in stored}

    def of(self, result: Result) -> list[TraceStep]:
        steps: list[TraceStep] = []
        histories: list[list[Message]] = []
        stored = [self._stored(number, step) for number, step in enumerate(result.steps or (), 1)]
        spellings = Spellings(_texts_of(result, stored))
        for step in stored:
            if exchanges := list(map(spellings.exchange, step.exchanges)):
                step = replace(step, content=self._content(exchanges))
            if isinstance(talk := step.content, Conversation):
                earlier = (turn for history in histories for turn in history)
                if any(turn.role == RESULT and not turn.call for turn in talk.asked):
                    talk = replace(talk, asked=list(paired(talk.asked, earlier)))
                step = replace(step, content=talk, new_turns=_unseen(talk.asked, histories))
                histories.append(talk.asked + talk.reply)
            steps.append(step)
        return steps

    def _stored(self, number: int, step: ReportStep) -> TraceStep:
        if not step.is_stored:
            return TraceStep(number, step, lack="not stored")
        if self._snapshot is None:
            return TraceStep(number, step, lack="no snapshot")
        exchanges = []
        for key in step.items or [step.key]:
            found = self._snapshot.exchanges(bytes.fromhex(key))
            exchange = next((each for each in found if each.position == step.position), None)
            if exchange is None or not self._was_given(exchange):
                return TraceStep(number, step, lack="changed")
            exchanges.append(exchange)
        return TraceStep(number, step, exchanges)

    def _was_given(self, exchange: Exchange) -> bool:
        """A snapshot of the same name may have been recorded anew, or a dead page revived."""
        upstream = self._sources.get(exchange.request.upstream)
        request = f"{exchange.key.hex()[:16]}.{exchange.position}"
        digest = upstream.answers.get(request) if upstream else None
        if digest is None or exchange.request.upstream not in self._rules:
            return False
        return stored_form(exchange).digest.hex().startswith(digest)

    def _content(self, exchanges: list[Exchange]) -> Content:
        """Join the pages of a batch. Of any other batch, the first item stands for all."""
        rules = self._rules[exchanges[0].request.upstream]
        first = content_of(exchanges[0], rules)
        if not isinstance(first, Pages):
            return first
        parts = [first, *(content_of(each, rules) for each in exchanges[1:])]
        pages = [page for part in parts if isinstance(part, Pages) for page in part.pages]
        return replace(first, pages=pages)


def _texts_of(result: Result, steps: list[TraceStep]) -> Iterator[bytes]:
    """Yield what a trace shows in any case, so that a digest turned back gives nothing away."""
    wordings = [wording for passage in result.expected_text for wording in passage]
    for text in (result.prompt, *result.expected_documents, *result.retrieved_documents, *wordings):
        yield text.encode("utf-8", "replace")
    yield from (exchange.answer.body for step in steps for exchange in step.exchanges)


def _unseen(asked: list[Message], histories: list[list[Message]]) -> list[Message]:
    """Drop the longest start that the turns share with any earlier conversation."""
    return asked[max((_repeated(asked, each) for each in histories), default=0) :]


def _repeated(asked: list[Message], history: list[Message]) -> int:
    shown = 0
    for turn in history:
        if asked[shown : shown + 1] == [turn]:
            shown += 1
        elif not turn.is_aside:
            break
    return shown


def shared_start(one: Sequence[object], other: Sequence[object]) -> int:
    """Return how many items at their start two sequences share."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (a, b) in pairs if a != b), min(len(one), len(other)))
