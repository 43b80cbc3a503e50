"""Scores what a target gave for one case."""

from collections.abc import Sequence

from ...traffic.credentials.values import PLACEHOLDER, Secrets
from ..cases.load import Case
from ..matching.answers import Answer
from ..matching.documents import Match, distinct
from ..matching.passages import Searchable
from ..metrics.ranking import judge
from ..metrics.table import METRICS, Evidence, scores_of
from ..reports.model import DEFAULT_METRIC, Excerpt, PassageStart, Repeat, TextMatch
from ..reports.scores import as_fields
from ..targets.base import Passage, Retrieved
from .attempts import ModelGrades
from .scorers import Output, Scorer

_NO_SECRETS = Secrets()
_START_CHARACTERS = 200
AROUND_A_MATCH = 100
_NO_TEXT = (
    "the case has `expected_text`, and the target gave documents without text. "
    'Return them as {"documents": [{"url": ..., "text": ...}]}'
)
_NO_ANSWER = (
    "the case has `expected_answer`, and the target gave no answer. "
    'Return {"documents": [...], "answer": ...}; for LightRAG, use '
    "`eval --endpoint query`, or `endpoint: query` under `lightrag`"
)
_NO_DOCUMENTS = (
    "the case is about what is retrieved, and the target gave an answer alone. "
    'Return {"documents": [...], "answer": ...}'
)


def possible_metrics(
    cases: Sequence[Case], scorers: Sequence[Scorer] = (), *, judged: bool = False
) -> list[str]:
    """Return the metrics that at least one of the cases can have."""
    names = [name for name, metric in METRICS.items() if judged or not metric.by_judge]
    names += [scorer.name for scorer in scorers]
    return [name for name in names if any(map(METRICS[name].applies_to, cases))]


def metric_to_grade(cases: Sequence[Case], scorers: Sequence[Scorer] = ()) -> str:
    """Return F1 or, if no case can have it, the first metric that one can have."""
    if scorers and not any(case.is_labelled for case in cases):
        return scorers[0].name
    possible = possible_metrics(cases)
    return DEFAULT_METRIC if DEFAULT_METRIC in possible or not possible else possible[0]


def unscorable(case: Case, retrieved: Retrieved, scorers: Sequence[Scorer] = ()) -> str | None:
    """Say what the target left out that the case asks about. Scoring that as 0 would mislead."""
    about_retrieval = case.judges_documents or case.expected_text or case.expect_nothing
    if scorers and not case.is_labelled:  # They may ask for no more than an answer.
        about_retrieval = False
    if about_retrieval and not retrieved.lists_documents:
        return _NO_DOCUMENTS
    if case.expected_text and retrieved.lacks_text:
        return _NO_TEXT
    if case.expected_answer and retrieved.answer is None:
        return _NO_ANSWER
    return None


def score(
    case: Case,
    retrieved: Retrieved,
    match: Match,
    k: int,
    secrets: Secrets = _NO_SECRETS,
    scorers: Sequence[Scorer] = (),
) -> Repeat:
    """Give the case each score that its expectations allow, and each scorer's.

    The secrets change no score. They are hidden in the text that is kept, before it is cut.
    """
    documents = distinct(retrieved.documents)
    text_matches = _text_matches(case.expected_text, retrieved.passages, secrets)
    answer_match = None
    if case.expected_answer:
        # An excerpt is shown as plain text, where the marks of bold type would be noise.
        answer = (retrieved.answer or "").replace("**", "")
        answer_match = _excerpt(Answer(answer), case.expected_answer, secrets)
    seen = Evidence(
        judge(case.expected_documents, documents, match, case.grades),
        k,
        passages=[passage.text for passage in retrieved.passages],
        answer=retrieved.answer,
        found_text=[each.excerpt is not None for each in text_matches],
        found_answer=answer_match is not None,
    )
    scores: dict[str, float | None] = {**scores_of(case, seen)}
    for scorer in scorers:
        output = Output(list(documents), retrieved.answer, list(seen.passages))
        scores[scorer.name] = scorer.score(case, output)
    return Repeat(
        **as_fields(scores),
        retrieved_documents=documents,
        retrieved_characters=_characters(retrieved),
        text_matches=text_matches,
        answer=retrieved.answer and secrets.scrub_text(retrieved.answer),
        answer_match=answer_match,
    )


def with_grades(repeat: Repeat, grades: ModelGrades | None) -> Repeat:
    if grades is None:
        return repeat
    update = {
        "built_in": {**repeat.built_in, **grades.scores},
        "reasons": dict(grades.reasons),
        "judged_text": list(grades.text),
        "judged_text_is_shortened": grades.is_shortened,
        "declines": grades.declines,
    }
    return repeat.model_copy(update=update)


def _characters(retrieved: Retrieved) -> int | None:
    if retrieved.lacks_text:
        return None
    return sum(len(passage.text) for passage in retrieved.passages)


def _text_matches(
    expected: Sequence[Sequence[str]], passages: Sequence[Passage], secrets: Secrets
) -> list[TextMatch]:
    """Find each expected passage in the first retrieved one that holds all of it."""
    if not expected:
        return []
    texts = [Searchable(passage.text) for passage in passages]

    def first_match(wordings: Sequence[str]) -> TextMatch:
        for rank, text in enumerate(texts, 1):
            if excerpt := _excerpt(text, wordings, secrets):
                return TextMatch(rank=rank, excerpt=excerpt)
        return TextMatch()

    return [first_match(wordings) for wordings in expected]


def _excerpt(
    searched: Searchable | Answer, wordings: Sequence[str], secrets: Secrets
) -> Excerpt | None:
    span = searched.find(wordings)
    if span is None:
        return None
    text = secrets.scrub_text(searched.text)
    if text != searched.text:
        span = type(searched)(text).find(wordings)
    if span is None:  # The match is part of a secret.
        return Excerpt(before="", match=PLACEHOLDER, after="")
    return Excerpt(
        before=text[max(span.start - AROUND_A_MATCH, 0) : span.start],
        match=text[span.start : span.end],
        after=text[span.end : span.end + AROUND_A_MATCH],
    )


def passage_starts(retrieved: Retrieved, secrets: Secrets) -> list[PassageStart]:
    return [
        PassageStart(
            document=secrets.scrub_text(passage.document),
            start=secrets.scrub_text(passage.text)[:_START_CHARACTERS],
            characters=len(passage.text),
        )
        for passage in retrieved.passages
    ]
