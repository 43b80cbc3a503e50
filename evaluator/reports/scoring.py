"""Scores what a target gave for one case."""

from collections.abc import Sequence

from ..cases import Case
from ..compare.pairs import can_have
from ..documents import Match, distinct
from ..metrics import METRICS, RANKING_METRICS, Metric, judge
from ..passages import Searchable, Span
from ..targets.base import Passage, Retrieved
from .model import DEFAULT_METRIC, Excerpt, PassageStart, Repeat, TextMatch

_START_CHARACTERS = 200
_AROUND_A_MATCH = 100
_NO_TEXT = (
    "the case has `expected_text`, and the target gave documents without text. "
    'Return them as {"documents": [{"url": ..., "text": ...}]}'
)
_NO_ANSWER = (
    "the case has `expected_answer`, and the target gave no answer. "
    'Return {"documents": [...], "answer": ...}; for LightRAG, use --endpoint query'
)
_NO_DOCUMENTS = (
    "the case is about what is retrieved, and the target gave an answer alone. "
    'Return {"documents": [...], "answer": ...}'
)
NEEDS: dict[Metric, str] = {
    **dict.fromkeys([*RANKING_METRICS, "judged"], "`expected_documents`"),
    "text_recall": "`expected_text`",
    "answer_correct": "`expected_answer`",
    "abstained": "`expect_nothing`",
}


def possible_metrics(cases: Sequence[Case]) -> list[Metric]:
    """Return the metrics that at least one of the cases can have."""
    return [metric for metric in METRICS if any(can_have(case, metric) for case in cases)]


def metric_to_grade(cases: Sequence[Case]) -> Metric:
    """Return F1 or, if no case can have it, the first metric that one can have."""
    possible = possible_metrics(cases)
    return DEFAULT_METRIC if DEFAULT_METRIC in possible or not possible else possible[0]


def unscorable(case: Case, retrieved: Retrieved) -> str | None:
    """Say what the target left out that the case asks about. Scoring that as 0 would mislead."""
    about_retrieval = case.judges_documents or case.expected_text or case.expect_nothing
    if about_retrieval and not retrieved.lists_documents:
        return _NO_DOCUMENTS
    if case.expected_text and retrieved.documents and not retrieved.passages:
        return _NO_TEXT
    if case.expected_answer and retrieved.answer is None:
        return _NO_ANSWER
    return None


def score(case: Case, retrieved: Retrieved, match: Match, k: int) -> Repeat:
    """Give the case each score that its expectations allow."""
    documents = distinct(retrieved.documents)
    judgement = judge(case.expected_documents, documents, match, case.grades)
    scores: dict[Metric, float] = {}
    if case.judges_documents:
        scores |= judgement.scores(k)
    text_matches = _text_matches(case.expected_text, retrieved.passages)
    if text_matches:
        found = sum(each.excerpt is not None for each in text_matches)
        scores["text_recall"] = found / len(text_matches)
    answer_match = None
    if case.expected_answer:
        # Models set words in bold, which must not part the words of an expected answer.
        answer = (retrieved.answer or "").replace("**", "")
        span = Searchable(answer).find(case.expected_answer)
        answer_match = span and _excerpt(answer, span)
        scores["answer_correct"] = float(span is not None)
    if case.expect_nothing:
        scores["abstained"] = float(not documents and not retrieved.passages)
    return Repeat(
        **scores,
        retrieved_documents=documents,
        retrieved_characters=_characters(retrieved),
        text_matches=text_matches,
        answer=retrieved.answer,
        answer_match=answer_match,
    )


def _characters(retrieved: Retrieved) -> int | None:
    if not retrieved.passages and (retrieved.documents or not retrieved.lists_documents):
        return None
    return sum(len(passage.text) for passage in retrieved.passages)


def _text_matches(
    expected: Sequence[Sequence[str]], passages: Sequence[Passage]
) -> list[TextMatch]:
    """Find each expected passage in the first retrieved one that holds all of it."""
    if not expected:
        return []
    texts = [Searchable(passage.text) for passage in passages]

    def first_match(wordings: Sequence[str]) -> TextMatch:
        for rank, text in enumerate(texts, 1):
            if span := text.find(wordings):
                return TextMatch(rank=rank, excerpt=_excerpt(text.text, span))
        return TextMatch()

    return [first_match(wordings) for wordings in expected]


def _excerpt(text: str, span: Span) -> Excerpt:
    return Excerpt(
        before=text[max(span.start - _AROUND_A_MATCH, 0) : span.start],
        match=text[span.start : span.end],
        after=text[span.end : span.end + _AROUND_A_MATCH],
    )


def passage_starts(retrieved: Retrieved) -> list[PassageStart]:
    return [
        PassageStart(
            document=passage.document,
            start=passage.text[:_START_CHARACTERS],
            characters=len(passage.text),
        )
        for passage in retrieved.passages
    ]
