"""A step as people read it: a heading, facts and parts. `trace` and the viewer draw these."""

from dataclasses import dataclass
from typing import Literal

from ...traffic.content.chat.turns import CALL, RESULT, Message
from ...traffic.content.exchange import (
    Content,
    Conversation,
    Pages,
    Plain,
    Search,
    ToolUse,
    readable,
)
from ...traffic.content.search import WebPage
from ...traffic.protocols.pages import SITES
from ...traffic.text import count, shorten
from ..reports.measures import duration
from ..reports.steps import ReportStep
from ..trace.outcomes import Where, unescaped
from ..trace.steps import TraceStep
from .layout import legible

PartKind = Where | Literal["query", "arguments", "request"]

_LACKS = {
    "live": "It was answered live, so its answer was not stored.",
    "approximate": "It got an approximate answer, which is not stored.",
    "miss": "It was a miss: the snapshot has no answer to it.",
    "error": "It failed, and nothing was stored.",
    "no snapshot": "Its answer is in a snapshot that is not here.",
    "changed": "The snapshot does not hold the answer that this case was given.",
}


@dataclass(frozen=True, slots=True)
class StepHeading:
    verb: Literal["search", "read", "model", "tool", "request"]
    subject: str
    title: str  # of a page that shows nothing else


@dataclass(frozen=True, slots=True)
class StepPart:
    """One text of an exchange: a query, a result, a page, a turn or a body."""

    kind: PartKind
    label: str
    text: str
    title: str = ""  # a page's, the tool that a turn calls, or the call that it answers
    note: str = ""  # why there is no text
    page: WebPage | None = None
    rank: int | None = None  # among a search's results
    is_code: bool = False
    failed: bool = False  # a tool's result that is an error, or a reply that did not end well

    @property
    def is_asked(self) -> bool:
        return self.kind in ("query", "arguments", "request", "prompt")

    @property
    def is_in_heading(self) -> bool:
        return self.kind in ("query", "arguments")

    @property
    def caption(self) -> str:
        if self.page:
            return legible(self.page.url)
        if self.label == CALL:
            return f"calls {self.title}"
        return f"{self.label} of {self.title}" if self.title else self.label

    @property
    def inline(self) -> str:
        """Return the text for a line or an excerpt."""
        return unescaped(self.text) if self.kind in ("prompt", "reply", "tool") else self.text

    @property
    def indented(self) -> str:
        """Return the text for a block of its own, where a tool's JSON has room to be laid out."""
        of_tool = self.kind in ("arguments", "tool") or self.label.startswith("tool")
        return readable((), self.text.encode("utf-8", "replace")) if of_tool else self.text


def heading_of(content: Content | None, step: ReportStep | None = None) -> StepHeading:
    match content:
        case Search(query):
            return StepHeading("search", query, "Search")
        case Pages([page]):
            return StepHeading("read", legible(page.url), "Page")
        case Pages(pages):
            return StepHeading("read", count(len(pages), "page"), count(len(pages), "page"))
        case Conversation(model):
            title = f"Conversation with {model}" if model else "Conversation"
            return StepHeading("model", model, title)
        case ToolUse(name, arguments):
            return StepHeading("tool", f"{name} {arguments}", f"Call of the tool {name}")
    return StepHeading("request", request_of(step) if step else "", "Exchange")


def parts_of(content: Content | None, known_turns: int = 0) -> list[StepPart]:
    """Return the texts in order, without the first turns if an earlier step has shown them."""
    match content:
        case Search(query, results, answer):
            return [
                StepPart("query", "query", query, note="" if results else "no results"),
                *(_result(rank, page) for rank, page in enumerate(results, 1)),
                *([StepPart("answer", "answer", answer)] if answer else []),
            ]
        case Pages(pages, note):
            return [_page(page, note) for page in pages]
        case Conversation(_, asked, reply):
            return [
                *(_turn("prompt", turn) for turn in asked[known_turns:]),
                *(_turn("reply", turn) for turn in reply),
            ]
        case ToolUse(_, arguments, result):
            return [
                StepPart("arguments", "arguments", arguments, is_code=True),
                StepPart("tool", "result", result),
            ]
        case Plain(request, answer):
            return [_body("request", request), _body("answer", answer)]
    return []


def _body(side: Literal["request", "answer"], text: str) -> StepPart:
    return StepPart(side, side, text, note="" if text else "no body", is_code=True)


def _result(rank: int, page: WebPage) -> StepPart:
    texts = [page.text] if page.text and page.snippet in page.text else [page.snippet, page.text]
    text = "\n\n".join(filter(None, texts))
    note = "" if text or page.title else "listed without text"
    return StepPart("result", str(rank), text, page.title, note, page, rank)


def _page(page: WebPage, why_empty: str) -> StepPart:
    if page.text is None:
        return StepPart("dead", "page", "", page.title, "dead", page)
    note = "" if page.text else why_empty or "empty"
    return StepPart("page", "page", page.text, page.title, note, page)


def _turn(kind: PartKind, turn: Message) -> StepPart:
    label, title = turn.role, turn.tool
    if turn.role == RESULT:
        label = "tool error" if turn.failed else RESULT
        title = f"{turn.tool} {shorten(turn.call, 120)}".strip() or turn.id
    failed = turn.failed or turn.role in ("ending", "error", "refusal")
    return StepPart(kind, label, turn.text, title, "" if turn.text else "empty", failed=failed)


def facts_of(step: TraceStep) -> list[str]:
    """Say what a step got, what it took, and how it was answered."""
    listed, facts = step.listed, []
    if isinstance(step.content, Search):
        facts.append(count(len(step.content.results), "result"))
    if len(listed.items) > 1 and isinstance(step.content, Plain):
        facts.append(f"shown: the first of {len(listed.items):,} items")
    if listed.status and listed.status >= 300:
        facts.append(f"HTTP {listed.status}")
    if listed.input_tokens is not None and listed.output_tokens is not None:
        facts.append(f"{count(listed.input_tokens, 'token')} in, {listed.output_tokens:,} out")
    if listed.ms is not None:
        facts.append(duration(listed.ms))
    outcome = "replayed" if listed.outcome == "hit" else listed.outcome  # Hit is also a metric.
    return [*facts, f"{outcome} by the rule `{listed.match}`" if listed.match else outcome]


def lack_of(step: TraceStep) -> str:
    """Say why a step has no content, if it has none."""
    if step.lack is None:
        return ""
    return _LACKS[step.listed.outcome if step.lack == "not stored" else step.lack]


def upstream_of(step: ReportStep) -> str:
    """The pages of `sites` are stored under a name that no user has chosen."""
    return "the web" if step.upstream == SITES else step.upstream


def request_of(step: ReportStep) -> str:
    return legible(step.request.replace(f" {SITES}/", " ", 1))
