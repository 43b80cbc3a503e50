"""Decides whether what the model wrote is a case worth keeping."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import StrEnum
from functools import cached_property

import regex

from ...cases.case import clean
from ...matching.answers import Answer
from ...matching.normalise import answer_words, is_number
from ...matching.passages import Searchable
from .corpus import Corpus, CorpusDocument, flatten
from .excerpts import SourceExcerpt

# A longer passage would often lie across two of a pipeline's chunks, and be found in neither.
_MOST_PASSAGE_CHARACTERS = 400
_FEWEST_PASSAGE_WORDS = 3
# Models lapse into English, whatever they read.
_ENGLISH_QUESTION = regex.compile(
    r"^(?i:wh(?:at|ich|o|en|ere|y)|how)\b|\b(?:what|which|how|does)\b"
)
_ENGLISH_TEXT = regex.compile(r"\b(?:the|of|and|is|are|to|for|with|has|from|at|by)\b", regex.I)
_GERMAN_TEXT = regex.compile(r"\b(?:der|die|das|und|ist|sind|für|mit|von|eine?|wird)\b", regex.I)
_POINTS_AT_TEXT = regex.compile(
    r"\b(?:(?:in|to) (?:the|this) (?:text|passage|excerpt)|(?:laut|im|in diesem|laut dem) "
    r"(?:Text|Auszug)|(?:в|согласно) (?:этом |данном )?(?:текст|отрывк)[еу])\b"
    r"(?! (?:of|editor|field|des|der|договора|закона)\b)",
    regex.I,
)


class Drop(StrEnum):
    NO_QUESTION = "the model found nothing to ask"
    NOT_IN_DOCUMENT = "the passage is not in the document"
    MARKUP = "markup interrupts the passage"
    LENGTH = "the passage is too short or too long"
    ANSWER = "the answer is not in the passage"
    QUOTES = "the question merely quotes its passage"
    GIVES_ANSWER = "the question holds its answer"
    LANGUAGE = "the question is not in the document's language"
    NOT_ALONE = "the question refers to the text"
    DUPLICATE = "it is a near-duplicate of another case"
    AMBIGUOUS = "another document has the passage too"


@dataclass(frozen=True)
class DraftCase:
    document: CorpusDocument
    question: str
    passage: str  # in the document's own spelling
    answer: str

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(_words(self.question))

    @cached_property
    def answer_words(self) -> list[str]:
        return _words(self.answer)


def candidate(excerpt: SourceExcerpt, question: str, passage: str, answer: str) -> DraftCase | Drop:
    """Check a case by itself, with the very matching that will score it."""
    question, answer = (clean(" ".join(each.split())) for each in (question, answer))
    if not _words(question):
        return Drop.NO_QUESTION
    document = excerpt.document
    passage = _as_written(passage, excerpt.text) or _as_written(passage, document.text)
    if not passage:
        return Drop.NOT_IN_DOCUMENT
    if document.indexed and not Searchable(document.indexed).find([passage]):
        return Drop.MARKUP
    if len(passage) > _MOST_PASSAGE_CHARACTERS or len(_words(passage)) < _FEWEST_PASSAGE_WORDS:
        return Drop.LENGTH
    if _quotes(_words(question), _words(passage)):
        return Drop.QUOTES
    if not _words(answer) or not all(Answer(each).find([answer]) for each in (passage, answer)):
        return Drop.ANSWER
    if Answer(question).find([answer]):
        return Drop.GIVES_ANSWER
    if _is_other_language(question, excerpt.text):
        return Drop.LANGUAGE
    if _POINTS_AT_TEXT.search(question):
        return Drop.NOT_ALONE
    return DraftCase(document, question, passage, answer)


def clash(new: DraftCase, kept: Sequence[DraftCase], corpus: Corpus) -> Drop | None:
    """Check a case against the other cases and the other documents."""
    if any(_is_duplicate(new, other) for other in kept):
        return Drop.DUPLICATE
    # A pipeline that found the other document would be right, and would score 0.
    passage = flatten(new.passage)
    if any(passage in each.flat for each in corpus.documents if each is not new.document):
        return Drop.AMBIGUOUS
    return None


def _words(text: str) -> list[str]:
    return [word.plain for word in answer_words(text)]


def _as_written(passage: str, text: str) -> str:
    """Return the text's own wording of the passage, on one line if it is still found so."""
    searchable = Searchable(text)
    if (span := searchable.find([passage])) is None:
        return ""
    written = text[span.start : span.end]
    wordings = (clean(" ".join(each.split())) for each in (written, passage))
    return next((each for each in wordings if searchable.find([each])), clean(written))


def _quotes(question: Sequence[str], passage: Sequence[str]) -> bool:
    """Say whether runs of words that both share are nearly all of either."""
    runs = SequenceMatcher(None, question, passage, autojunk=False).get_matching_blocks()
    shared = sum(run.size for run in runs if run.size > 1)
    if shared == len(question):
        return True
    return shared >= 0.8 * len(passage) or (shared >= 5 and shared >= 0.8 * len(question))


def _scripts(text: str) -> Counter[str]:
    return Counter(unicodedata.name(each, "?").split()[0] for each in text if each.isalpha())


def _is_other_language(question: str, text: str) -> bool:
    """Tell only the plain cases: another script, or English for German or Russian."""
    scripts = _scripts(text)
    if sum(scripts[each] for each in _scripts(question)) < scripts.total() / 5:
        return True
    if _ENGLISH_QUESTION.search(question) and not _GERMAN_TEXT.search(question):
        is_german = len(_GERMAN_TEXT.findall(text)) > 2 * len(_ENGLISH_TEXT.findall(text))
        is_russian = scripts["CYRILLIC"] > scripts["LATIN"]
        asked = _scripts(question)
        return is_german or (is_russian and asked["LATIN"] > asked["CYRILLIC"])
    return False


def _is_duplicate(one: DraftCase, other: DraftCase) -> bool:
    """Questions that differ in one name or number, and in their answers, are two."""
    same_answer = one.answer_words == other.answer_words
    if one.document is other.document:
        shorter, longer = sorted((one.passage, other.passage), key=len)
        if same_answer and shorter in longer:
            return True
    if any(map(is_number, one.words ^ other.words)):
        return False
    likeness = len(one.words & other.words) / len(one.words | other.words)
    only_adds_words = one.words <= other.words or other.words <= one.words
    return likeness >= 0.7 and (same_answer or only_adds_words)
