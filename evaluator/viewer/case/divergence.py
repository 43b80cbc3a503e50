"""Lines up two sides' steps, and says in plain words where and why they diverge."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ....traffic.protocols.pages import SITES
from ....traffic.text import count
from ...comparison.pairs import case_difference
from ...present.step import upstream_of
from ...sources.diff import other_change
from ...sources.page_changes import content_change
from ...trace.alignment import AlignedRow, AnsweredStep, align, first_divergence
from .sides import CaseSide


@dataclass(frozen=True, slots=True)
class Divergence:
    row: int | None  # counted from 0
    headline: str
    sentences: list[str]


def aligned(a: CaseSide, b: CaseSide) -> list[AlignedRow]:
    return align(a.calls, b.calls, partial(_are_alike, a, b))


def _are_alike(a: CaseSide, b: CaseSide, first: AnsweredStep, second: AnsweredStep) -> bool:
    """Answers are alike if they differ only in what `snapshot diff` passes over too."""
    old, new = a.step_of(first), b.step_of(second)
    if old.content is None or new.content is None:
        return False
    if first.step.upstream == SITES:
        pages = old.exchanges[-1].answer, new.exchanges[-1].answer
        return old.content == new.content and content_change("", *pages) is None
    rules = a.rules[first.step.upstream]
    batches = (sorted(step.exchanges, key=lambda each: each.key) for step in (old, new))
    return not any(other_change(then, now, rules) for then, now in zip(*batches, strict=True))


def divergence_of(a: CaseSide, b: CaseSide, rows: Sequence[AlignedRow]) -> Divergence:
    index = first_divergence(rows)
    if index is None:
        headline, sentences = _never(a, b, rows)
    else:
        headline, sentence = _at(a, b, rows[index])
        sentences = [sentence, *_besides(rows, index)]
    if difference := case_difference(a.result, b.result, a.report, b.report):
        sentences.append(difference)
    return Divergence(index, headline, sentences)


def _never(a: CaseSide, b: CaseSide, rows: Sequence[AlignedRow]) -> tuple[str, list[str]]:
    if unknown := sum(row.kind == "unknown" for row in rows):
        lack = f"The answers to {count(unknown, 'request')} were not stored, and may have differed."
        return "Both sent the same requests.", [lack]
    headline = "Both sent the same requests and got the same answers."
    if failed := sum(row.a.has_failed for row in rows if row.a):
        return "Both sent the same requests.", [f"{count(failed, 'request')} failed in both."]
    if _outcome(a) == _outcome(b):
        return headline, ["They also returned the same documents."]
    cause = "The cause is in the pipeline, or in something that it reaches without the proxy."
    return headline, ["Yet they returned different results.", cause]


def _outcome(side: CaseSide) -> object:
    return side.result.model_dump(
        include={"retrieved_documents", "retrieved_characters", "text_matches", "answer", "error"}
    )


def _at(a: CaseSide, b: CaseSide, row: AlignedRow) -> tuple[str, str]:
    """Return the headline and the sentence for the first row that differs."""
    if row.a is None or row.b is None:
        side, other, call = (a, b, row.a) if row.a else (b, a, row.b)
        assert call is not None
        return "The pipeline asked differently.", (
            f"At its step {call.number}, {side.label} sent a request to {upstream_of(call.step)} "
            f"that {other.label} did not send at that point."
        )
    upstream, where = upstream_of(row.a.step), _where(row.a, row.b)
    if row.kind == "asked":
        sentence = f"At {where}, the two sent different requests to {upstream}."
        return "The pipeline asked differently.", sentence
    same = f"At {where}, both sent the same request to {upstream}"
    if row.kind == "failed":
        side, call = (a, row.a) if row.a.has_failed else (b, row.b)
        what = "missed the snapshot" if call.step.outcome == "miss" else "failed"
        return "One of the two got no answer.", f"{same}, but it {what} for {side.label}."
    who = _who(a, b, row.a)
    then, now = row.a.step.status, row.b.step.status
    if None not in (then, now) and then != now:
        statuses = f"the status {then} for {a.label}, and {now} for {b.label}"
        return f"{who} answered differently.", f"{same}. It got {statuses}."
    if a.step_of(row.a).content is None or b.step_of(row.b).content is None:
        return f"{who} may have answered differently.", (
            f"{same}, and the answers' bytes differ. Without both snapshots, it is not known "
            "whether more changed than an id or a time."
        )
    return f"{who} answered differently.", f"{same} and got different answers."


def _where(a: AnsweredStep, b: AnsweredStep) -> str:
    return f"step {a.number}" if a.number == b.number else f"steps {a.number} and {b.number}"


def _who(a: CaseSide, b: CaseSide, call: AnsweredStep) -> str:
    for side in (a, b):
        known = side.report.sources and side.report.sources.upstreams.get(call.step.upstream)
        if known and known.under_test:
            return "The system under test"
    return "The model" if call.step.model else "The source"


def _besides(rows: Sequence[AlignedRow], index: int) -> Iterator[str]:
    """Say what else may have a part in the difference."""
    if unknown := sum(row.kind == "unknown" for row in rows[:index]):
        yield (
            f"Before that, the answers to {count(unknown, 'request')} were not stored, "
            "so the cause may lie there."
        )
    answered = sum(row.kind == "answered" for row in rows[index + 1 :])
    if answered and rows[index].kind != "answered":
        yield f"Later, {count(answered, 'request')} that both sent got different answers too."
