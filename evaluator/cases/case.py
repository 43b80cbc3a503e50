"""A case, whatever file it came from."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ...traffic.errors import InputError
from ...traffic.rules import Model, Several
from .cells import read_turns

_INVISIBLE = " \t\n\xa0\u200b\u200e\u200f\u202f\ufeff"


def clean(text: str) -> str:
    return normalize("NFC", text).replace("\xa0", " ").strip(_INVISIBLE)


def _text(value: object) -> object:
    if isinstance(value, dict):
        raise ValueError("expected text. Put quotes around text that holds `: ` or starts with {")
    if value is None or (isinstance(value, str) and not clean(value)):
        raise ValueError("this is empty. Fill it in, or remove the case")
    return clean(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_text)]


class HistoryTurn(Model):
    role: Literal["user", "assistant", "system"]
    content: Text


def _turns(value: object) -> object:
    if value is None:
        return []
    return read_turns(value) if isinstance(value, str) else value


def _turn(value: object) -> object:
    if isinstance(value, list):
        raise ValueError('write each turn as {"role": "user", "content": "..."}')
    return {"role": "user", "content": value} if isinstance(value, str) else value


class Case(Model):
    id: Text
    prompt: Text
    expected_documents: Several[Text] = ()  # those that are relevant
    # Each name whose grade is not 1. Those with 0 are judged, and are not among the expected.
    grades: dict[Text, Annotated[int, Field(ge=0)]] = Field(default_factory=dict)
    expected_text: Several[Several[Text]] = ()  # the wordings of each passage
    expected_answer: Several[Text] = ()  # its wordings
    expect_nothing: bool = False
    tags: Several[Text] = ()
    notes: Annotated[str, AfterValidator(clean)] | None = None
    history: Annotated[
        Several[Annotated[HistoryTurn, BeforeValidator(_turn)]], BeforeValidator(_turns)
    ] = ()
    # The names are ids. A report keeps this as its `match`, so that all its readers follow it.
    names_are_ids: bool = False
    extra: dict[str, Any] = Field(default_factory=dict)  # the file's other columns, for scorers

    @model_validator(mode="before")
    @classmethod
    def _take_grades_apart(cls, value: object) -> object:
        if not isinstance(value, dict) or not isinstance(value.get("expected_documents"), dict):
            return value
        grades = value["expected_documents"]
        return value | {
            "expected_documents": [name for name, grade in grades.items() if grade],
            "grades": {name: grade for name, grade in grades.items() if grade != 1},
        }

    @property
    def is_labelled(self) -> bool:
        labels = self.expected_documents, self.grades, self.expected_text, self.expected_answer
        return any(labels) or self.expect_nothing

    @property
    def judges_documents(self) -> bool:
        """Say whether the case is scored by the names of documents, or still waits for labels."""
        return bool(self.expected_documents or self.grades) or not self.is_labelled

    @property
    def turns(self) -> list[dict[str, str]]:
        return [turn.model_dump() for turn in self.history]


def id_from_question(case: Case) -> str:
    """Return an id that depends on the question alone, so judgements outlive edits to the file."""
    asked = "\0".join([case.prompt, *(turn.content for turn in case.history)])
    return f"q-{sha256(asked.encode()).hexdigest()[:10]}"


@dataclass(frozen=True)
class Found:
    case: Case
    place: str  # such as `cases.yaml, line 3`
    unlabelled: InputError | None = None  # raised if the caller needs expectations
    has_own_id: bool = True
