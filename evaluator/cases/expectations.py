"""Checks what a case expects, and gives each value the one shape that `Case` holds."""

import re
from collections.abc import Iterable

from ...store.userfiles.yamlfile import Location
from ...traffic.text import printable, shorten
from ..matching.documents import expected_key
from ..matching.passages import plain_words, spelling
from .case import clean
from .cells import is_blank, read_tags

HIGHEST_GRADE = 1000

# pandas writes 2 as `2.0`, and a German spreadsheet as `2,0`. `1,000` could be either.
_GRADE = re.compile(r"\+?([0-9]{1,4})(?:[.,]0{1,2})?")
_HOP = re.compile(r"^<\d+-hop>\s*")  # Ragas puts it before each passage of a multi-hop question
_YES = {"true", "yes", "y", "on", "x", "ja", "j", "wahr", "да", "истина", "1", "1.0", "1,0"}
_NO = {"false", "no", "n", "off", "-", "nein", "falsch", "нет", "ложь", "0", "0.0", "0,0"}


class Fault(ValueError):
    """A value is wrong. `inside` leads to the part of it that is."""

    def __init__(self, problem: str, inside: Location = ()) -> None:
        super().__init__(problem)
        self.inside = inside


def _shown(text: str) -> str:
    return f"'{printable(shorten(text, 80))}'"


def grades(written: Iterable[tuple[str, object]]) -> dict[str, int]:
    """Return each name with its grade. Two spellings of one name are refused."""
    found: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for key, value in written:
        if not (name := clean(key)):
            raise Fault("a grade has no name. Fill it in, or remove the grade", [key])
        if first := spellings.get(expected_key(name)):
            raise Fault(f"{_shown(name)} and {_shown(first)} are one name. Remove one", [key])
        spellings[expected_key(name)] = name
        found[name] = _grade(key, value)
    return found


def _grade(name: str, value: object) -> int:
    text = clean(value) if isinstance(value, str) else ""
    if (number := _GRADE.fullmatch(text)) and int(number[1]) <= HIGHEST_GRADE:
        return int(number[1])
    has = f"has the grade {_shown(text)}" if text else "has no grade"
    raise Fault(
        f"{_shown(name)} {has}. Write a whole number: 0 if it is not relevant, and 1 to "
        f"{HIGHEST_GRADE} if it is. If this is one name with `: ` in it, put it in quotes",
        [name],
    )


def passages(value: object) -> list[list[str]]:
    """Return the wordings of each passage. Passages that match the same texts count once."""
    if not isinstance(value, list):
        return [] if value is None else [_passage(value, ())]
    distinct: dict[frozenset[str], list[str]] = {}
    for number, passage in enumerate(value):
        if not (found := _passage(passage, [number])):
            raise Fault("this is empty. Fill it in, or remove it", [number])
        distinct.setdefault(frozenset(map(plain_words, found)), found)
    return list(distinct.values())


def _passage(value: object, inside: Location) -> list[str]:
    found = [_HOP.sub("", text) for text in wordings(value, inside)]
    for number, text in enumerate(found):
        if not any(map(str.isalnum, text)):
            problem = f"{_shown(text)} has no word or number. Write one, or remove it"
            raise Fault(problem, [*inside, number])
    return found


def wordings(value: object, inside: Location = ()) -> list[str]:
    """Return a text, or the alternatives in a list."""
    if not isinstance(value, list):
        return [] if value is None else [_wording(value, inside)]
    # Wordings that are spelt differently stay though they match alike, as the hash includes them.
    distinct: dict[tuple[str, str], str] = {}
    for number, each in enumerate(value):
        text = _wording(each, [*inside, number])
        distinct.setdefault((plain_words(text), spelling(text)), text)
    return list(distinct.values())


def _wording(value: object, inside: Location) -> str:
    if isinstance(value, list):
        raise Fault("this list is nested too deeply. Write its wordings in one flat list", inside)
    if isinstance(value, dict):
        raise Fault("expected text. Put quotes around text that holds `: `", inside)
    if not isinstance(value, str) or not (text := clean(value)):
        raise Fault("this is empty. Fill it in, or remove it", inside)
    return text


def yes_or_no(value: object) -> bool:
    if value is None:
        return False
    if not isinstance(value, str):
        raise Fault("write true or false")
    word = clean(value).lower()
    if word not in _YES | _NO and not is_blank(clean(value)):
        raise Fault(f"{_shown(value)} is neither yes nor no. Write true or false")
    return word in _YES


def tags(value: object) -> list[str]:
    if value is None:
        return []
    listed = read_tags(value) if isinstance(value, str) else value
    if not isinstance(listed, list) or not all(isinstance(tag, str | None) for tag in listed):
        raise Fault("expected a list such as [legal, de]. Put quotes around a tag that holds `: `")
    return list(dict.fromkeys(clean(tag) for tag in listed if tag and clean(tag)))
