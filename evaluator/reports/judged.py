"""What a reader must know of the judge's grades."""

from collections.abc import Iterator, Sequence

from ...traffic.text import count, first_few
from .model import Repeat, Result
from .notices import Notice


def _repeats(result: Result) -> Sequence[Repeat]:
    return result.repeats or [result]


def declined(results: Sequence[Result]) -> list[str]:
    """Return the ids of the cases with an answer that claims nothing."""
    return [result.id for result in results if any(each.declines for each in _repeats(result))]


def judge_warnings(results: Sequence[Result]) -> Iterator[Notice]:
    scored = [result for result in results if result.error is None]
    ungraded = [(r.id, each) for r in scored for each in _repeats(r) if each.of("grounded") is None]
    yield from _about(
        [name for name, each in ungraded if each.answer is None],
        "nothing_to_judge",
        "the target gave no answer, so there is no grounded score.",
        'Return {"documents": [...], "answer": ...}.',
    )
    yield from _about(
        [name for name, each in ungraded if each.answer is not None],
        "no_text_to_judge_by",
        "the target gave no retrieved text, so there is no grounded score.",
        'Return documents as {"url": ..., "text": ...}.',
    )
    yield from _about(
        declined(scored),
        "declined",
        "the answer is empty or declines to answer.",
        "That claims nothing, and so counts as grounded.",
    )
    yield from _about(
        [r.id for r in scored if any(each.judged_text_is_shortened for each in _repeats(r))],
        "judged_on_parts",
        "the retrieved text is too long for the judge.",
        "It read the parts that share most words with the answer, so grounded may be too low.",
    )


def _about(ids: Sequence[str], code: str, text: str, advice: str) -> Iterator[Notice]:
    if ids := list(dict.fromkeys(ids)):
        text = f"In {count(len(ids), 'case')} ({first_few(ids)}), {text}"
        yield Notice(code=code, text=text, advice=advice, values={"cases": len(ids)})
