"""Says which column of a table, or which key of an entry, is which key of a case."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from unicodedata import normalize

from ...traffic.errors import InputError, suggestion
from ...traffic.text import printable, shorten

_log = logging.getLogger("ragsnap")

EXPECTATIONS = ("expected_documents", "expected_text", "expected_answer", "expect_nothing")
KEYS = ("id", "prompt", *EXPECTATIONS, "tags", "notes", "history")
REPEATABLE = (*EXPECTATIONS[:3], "tags")
EXTRA = "extra"
HOW_TO_GRADE = 'Write grades in `expected_documents`, as in {"a.pdf": 2, "b.pdf": 0}.'

ChosenColumns = Mapping[str, str | Sequence[str]]
"""What `--columns` says: the heading, or the headings, of some keys."""

# Other names for each key, in ranks. A name counts only if the file has none of a rank before it:
# beside `ground_truth`, an `answer` is what some pipeline said.
OTHER_NAMES = {
    "id": (
        "case_id, test_id, question_id, query_id, qid, Kennung, Fall-ID, Frage-ID, Идентификатор",
        "Nr, Nummer, Lfd. Nr, №, № п/п, Номер, #",
    ),
    "prompt": (
        "question, user_input, Frage, Testfrage, Fragestellung, Вопрос, Текст вопроса",
        "query, input, problem, questions, Fragen, Anfrage, Suchanfrage, Запрос, Вопросы",
    ),
    "expected_documents": (
        "expected_sources, relevant_documents, relevant_docs, wikipedia_link, Erwartete Dokumente, "
        "Erwartetes Dokument, Erwartete Quellen, Erwartete Quelle, Relevante Dokumente, "
        "Ожидаемые документы, Ожидаемый документ, Ожидаемые источники, Релевантные документы",
        "wiki_links, source_file, Dokumente, Dokument, Документы, Документ",
        "Quellen, Quelle, Источники, Источник",
    ),
    "expected_text": (
        "reference_contexts, ground_truth_contexts, Erwarteter Text, Erwartete Textstelle, "
        "Erwartete Passage, Ожидаемый текст, Ожидаемый фрагмент",
        "Textstelle, Zitat, Фрагмент, Цитата",
    ),
    "expected_answer": (
        "reference, reference_answer, expected_output, ground_truth, ground_truths, gold_answer, "
        "golden_answers, correct_answer, Erwartete Antwort, Richtige Antwort, Musterantwort, "
        "Referenzantwort, Soll-Antwort, Ожидаемый ответ, Правильный ответ, Эталонный ответ",
        "answer, answers, Antwort, Ответ",
    ),
    "expect_nothing": ("Nichts erwartet, Ничего не ожидается",),
    "tags": (
        "reasoning_types, Schlagwörter, Schlagworte, Теги, Метки",
        "category, Kategorie, Категория",
    ),
    "notes": (
        "Notizen, Notiz, Заметки, Примечание, Примечания",
        "comments, comment, Kommentar, Комментарий",
        "Bemerkung, Bemerkungen, Anmerkung, Anmerkungen",
    ),
    "history": ("chat_history, Gesprächsverlauf, История диалога",),
}


@lru_cache(maxsize=1024)
def letters(heading: str) -> str:
    """Return what counts of a heading."""
    return re.sub(r"[\W_]", "", normalize("NFKC", heading).lower()) or heading.strip()


_MEANINGS = {
    letters(name): (key, rank)
    for key in KEYS
    for rank, names in enumerate((key, *OTHER_NAMES[key]))
    for name in names.split(", ")
}


def _meaning(heading: str) -> tuple[str, int]:
    """Return the key that a heading may stand for, and its rank, which is 0 for our own name."""
    # A repeated heading is numbered, as in `expected_documents.1`.
    key, rank = _MEANINGS.get(letters(heading).rstrip("0123456789"), (EXTRA, 0))
    return (key, rank) if key in REPEATABLE else _MEANINGS.get(letters(heading), (EXTRA, 0))


@dataclass
class ColumnReader:
    """Reads the headings of all the files of one test set."""

    chosen: ChosenColumns = field(default_factory=dict)
    unlabelled: bool = False
    _seen: dict[str, str] = field(default_factory=dict)
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._keys: dict[str, str] = {}
        for key in self.chosen:
            if key not in (*KEYS, EXTRA):
                hint = suggestion(key, (*KEYS, EXTRA))
                raise InputError(
                    f"columns: '{key}' is no key of a case, as in prompt=Frage. {hint}"
                )
            for heading in self._chosen_for(key):
                if self._keys.setdefault(letters(heading), key) != key:
                    raise InputError(f"columns: '{heading}' is given to two keys. Remove one.")

    def _chosen_for(self, key: str) -> list[str]:
        given = self.chosen[key] or ()
        return [given] if isinstance(given, str) else list(filter(None, given))

    def key_of(self, heading: str) -> str:
        """Return the key that the heading may stand for, whatever is beside it."""
        return self._keys.get(letters(heading)) or _meaning(heading)[0]

    def is_column(self, heading: str) -> bool:
        return self.key_of(heading) != EXTRA

    @property
    def header_tests(self) -> list[Callable[[Sequence[str]], bool]]:
        """Return the ways to tell a header from a title, the surest first."""

        def keys(cells: Sequence[str]) -> set[str]:
            return set(map(self.key_of, cells)) - {EXTRA}

        return [
            lambda cells: len(_own_keys(cells)) > 1,
            lambda cells: len(keys(cells)) > 1 and "prompt" in keys(cells),
            lambda cells: len(keys(cells)) > 1,
            lambda cells: "prompt" in keys(cells),
        ]

    def read(self, places: Mapping[str, str], *, in_table: bool = False) -> dict[str, str]:
        """Return the key of each heading, and say so. `places` has where each first stands."""
        self._seen |= {letters(heading): heading for heading in places}
        keys = {heading: self._keys.get(letters(heading), EXTRA) for heading in places}
        free = [heading for heading in places if letters(heading) not in self._keys]
        own = _own_keys(free)
        # In a file that is complete in our names, every other column is the user's own.
        complete = {"id", "prompt"} <= own and (self.unlabelled or not own.isdisjoint(EXPECTATIONS))
        for key in KEYS:
            if key not in self.chosen and (key in own or not complete):
                keys |= dict.fromkeys(_best(key, free, places), key)
        taken = {key for key in keys.values() if key not in REPEATABLE}
        hints = [
            _check_unknown(heading, taken, places[heading], in_table)
            for heading in free
            if keys[heading] == EXTRA
        ]
        if places:
            self._describe(keys, next(iter(places.values())), "".join(dict.fromkeys(hints)))
        return keys

    def _describe(self, keys: Mapping[str, str], place: str, hints: str) -> None:
        if "prompt" not in keys.values():
            self._check_found("prompt", place)
            raise InputError(
                f"{place}: 'prompt' is missing, and none of {_listed(keys)} is known as a name "
                "for it. Say which holds the question, with --columns prompt=NAME."
            )
        parts = []
        renamed = [
            f"{key} from {_listed(headings)}"
            for key in KEYS
            if (headings := [heading for heading in keys if keys[heading] == key])
            and _own_keys(headings) != {key}
        ]
        if renamed:
            parts.append(f"read {'; '.join(renamed)}.")
        if others := [heading for heading in keys if keys[heading] == EXTRA]:
            parts.append(f"Kept for scorers only: {_listed(others)}.{hints}")
        if parts and (text := " ".join(parts)) not in self._said:
            self._said.add(text)
            _log.warning("%s: %s To change this, give --columns KEY=NAME.", place, text)

    def check_all_found(self, source: object) -> None:
        for key in self.chosen:
            self._check_found(key, source)

    def _check_found(self, key: str, source: object) -> None:
        for heading in self._chosen_for(key) if key in self.chosen else ():
            if letters(heading) not in self._seen:
                hint = suggestion(heading, self._seen.values())
                raise InputError(f"{source} has no column '{heading}' to read as {key}. {hint}")


def _own_keys(headings: Iterable[str]) -> set[str]:
    return {key for key, rank in map(_meaning, headings) if not rank} - {EXTRA}


def _listed(headings: Iterable[str]) -> str:
    return printable(shorten(", ".join(f"'{heading}'" for heading in headings), 600))


def _best(key: str, headings: Sequence[str], places: Mapping[str, str]) -> list[str]:
    ranks = {heading: _meaning(heading)[1] for heading in headings if _meaning(heading)[0] == key}
    best = [heading for heading, rank in ranks.items() if rank == min(ranks.values())]
    if len({letters(heading).rstrip("0123456789") for heading in best}) == 1:
        return best
    if best and key not in ("tags", "notes"):  # which no score depends on
        raise InputError(
            f"{places[best[-1]]}: each of {_listed(best)} could be the case's {key}. "
            f"Say which, as in --columns '{key}={best[0]}'."
        )
    return best if key == "tags" else []


def _check_unknown(heading: str, taken: set[str], place: str, in_table: bool) -> str:
    """Refuse a misspelling of one of our keys. Return a hint for what may well be the user's."""
    # One entry may misspell a key that the others have, but `prompt_id` is no misspelling.
    keys = [k for k in KEYS[1:] if k not in taken or not (in_table or k in letters(heading))]
    near = max(keys, key=lambda key: _likeness(heading, key))
    if letters(heading) in ("grade", "grades"):
        hint = HOW_TO_GRADE
    elif _meaning(heading)[0] == EXTRA and _likeness(heading, near) >= 0.8:
        hint = f"Did you mean '{near}'?"
    else:
        return ""
    if in_table and letters(heading) in ("tag", "grade", "grades"):  # `Tag` is German for day
        return f" {hint}"
    raise InputError(
        f"{place}: unknown {'column' if in_table else 'key'} '{heading}'. {hint} "
        f"If it is your own, give --columns '{EXTRA}={heading}'."
    )


def _likeness(heading: str, key: str) -> float:
    """Leave out a shared `expected`, which would make DeepEval's `expected_tools` a near miss."""
    written, ours = (re.sub("^expect(ed)?", "", letters(name)[:40]) for name in (heading, key))
    if written == letters(heading)[:40] or ours == letters(key):
        return SequenceMatcher(None, letters(heading)[:40], letters(key)).ratio()
    return 1.0 if written[:3] == ours[:3] else SequenceMatcher(None, written, ours).ratio() + 0.1
