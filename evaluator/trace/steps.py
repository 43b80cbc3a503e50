"""A case's steps, each with the exchange that the snapshot holds for it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from ...store.digests import Spellings
from ...store.documents import content_of
from ...store.rows import stored_form
from ...store.snapshot import Snapshot
from ...traffic.content.chat import Message
from ...traffic.content.exchange import Content, Conversation, Pages
from ...traffic.messages import Exchange
from ...traffic.rules import Rules
from ...traffic.upstream import Upstream, rules_for
from ..reports.model import Report, Result
from ..reports.steps import ReportStep

_NOT_STORED = {
    "live": "It was answered live, so its answer was not stored.",
    "approximate": "It got an approximate answer, which is not stored.",
    "miss": "It was a miss: the snapshot has no answer to it.",
    "error": "It failed, and nothing was stored.",
}
_NO_SNAPSHOT = "Its answer is in a snapshot that is not here."
_CHANGED = "The snapshot does not hold the answer that this case was given."


@dataclass(frozen=True, slots=True)
class TraceStep:
    number: int  # counted from 1
    step: ReportStep
    exchanges: list[Exchange] = field(default_factory=list)  # one, or one for each item of a batch
    content: Content | None = None
    lack: str = ""  # why there is no content
    # Of a conversation: the turns that were asked, without those that an earlier step has shown.
    new_turns: list[Message] = field(default_factory=list)


class Scenes:
    """Reads the cases of one report. Without a snapshot, each scene says what it lacks."""

    def __init__(
        self, report: Report, snapshot: Snapshot | None, local: Mapping[str, Upstream]
    ) -> None:
        self._snapshot = snapshot
        self._sources = report.sources.upstreams if report.sources else {}
        stored = snapshot.upstreams() if snapshot else {}
        self._rules: dict[str, Rules] = {name: rules_for(stored[name], local) for name in stored}

    def of(self, result: Result) -> list[TraceStep]:
        scenes: list[TraceStep] = []
        histories: list[list[Message]] = []
        stored = [self._scene(number, step) for number, step in enumerate(result.steps or (), 1)]
        spellings = Spellings(_texts_of(result, stored))
        for scene in stored:
            if exchanges := list(map(spellings.exchange, scene.exchanges)):
                scene = replace(scene, content=self._content(exchanges))
            if isinstance(talk := scene.content, Conversation):
                scene = replace(scene, new_turns=_unseen(talk.asked, histories))
                histories.append(talk.asked + talk.reply)
            scenes.append(scene)
        return scenes

    def _scene(self, number: int, step: ReportStep) -> TraceStep:
        if not step.is_stored:
            return TraceStep(number, step, lack=_NOT_STORED[step.outcome])
        if self._snapshot is None:
            return TraceStep(number, step, lack=_NO_SNAPSHOT)
        exchanges = []
        for key in step.items or [step.key]:
            found = self._snapshot.exchanges(bytes.fromhex(key))
            exchange = next((each for each in found if each.position == step.position), None)
            if exchange is None or not self._was_given(exchange):
                return TraceStep(number, step, lack=_CHANGED)
            exchanges.append(exchange)
        return TraceStep(number, step, exchanges)

    def _was_given(self, exchange: Exchange) -> bool:
        """A snapshot of the same name may have been recorded anew, or a dead page revived."""
        upstream = self._sources.get(exchange.request.upstream)
        request = f"{exchange.key.hex()[:16]}.{exchange.position}"
        mark = upstream.answers.get(request) if upstream else None
        if mark is None or exchange.request.upstream not in self._rules:
            return False
        return stored_form(exchange).digest.hex().startswith(mark)

    def _content(self, exchanges: list[Exchange]) -> Content:
        """Join the pages of a batch. Of any other batch, the first item stands for all."""
        rules = self._rules[exchanges[0].request.upstream]
        first = content_of(exchanges[0], rules)
        if not isinstance(first, Pages):
            return first
        parts = [first, *(content_of(each, rules) for each in exchanges[1:])]
        pages = [page for part in parts if isinstance(part, Pages) for page in part.pages]
        return replace(first, pages=pages)


def _texts_of(result: Result, scenes: list[TraceStep]) -> Iterator[bytes]:
    """Yield what a trace shows in any case, so that a digest turned back gives nothing away."""
    wordings = [wording for passage in result.expected_text for wording in passage]
    for text in (result.prompt, *result.expected_documents, *result.retrieved_documents, *wordings):
        yield text.encode("utf-8", "replace")
    yield from (exchange.answer.body for scene in scenes for exchange in scene.exchanges)


def _unseen(asked: list[Message], histories: list[list[Message]]) -> list[Message]:
    """Drop the longest start that the turns share with any earlier conversation."""
    return asked[max((_shared(asked, each) for each in histories), default=0) :]


def _shared(one: list[Message], other: list[Message]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((number for number, (a, b) in pairs if a != b), min(len(one), len(other)))
