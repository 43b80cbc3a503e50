"""Reads JSON and JSON Lines so that every complaint can name its line."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...store.userfiles.text import read_text
from ...store.userfiles.yamlfile import MAX_DEPTH, Document, Location
from ...traffic.errors import InputError
from ...traffic.text import shorten

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\w.+-]+|\S|\n')
_TEXT = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?|true|false|-?Infinity")
_VALUE_START = re.compile(r"[^ \t\n]")
_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
# Python writes NaN for a value that is missing from a table.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_MEND = "Check the commas and brackets, and put double quotes around keys and text."


class NotJson(InputError):
    """The text breaks JSON's syntax."""


@dataclass(frozen=True)
class JsonDocument(Document):
    lines: dict[tuple[str | int, ...], int]

    def line(self, location: Location) -> int:
        place = tuple(location)
        while place not in self.lines:
            place = place[:-1]
        return self.lines[place]


def load_json(path: Path) -> list[JsonDocument]:
    """Load the file's values, usually one. Numbers are text: `007` and `1.10` stay as written."""
    return list(_documents(path, read_text(path), 1, _MEND))


def load_json_lines(path: Path) -> Iterator[JsonDocument]:
    whole = read_text(path)
    if whole.lstrip().startswith(("[", "{\n")):  # plain or indented JSON under this suffix
        yield from _documents(path, whole, 1, _MEND)
        return
    for line, text in enumerate(whole.split("\n"), 1):
        yield from _documents(path, text.strip(), line, f"{_MEND} Keep each case on one line.")


def _documents(path: Path, text: str, first_line: int, mend: str) -> Iterator[JsonDocument]:
    text = _TOKEN.sub(
        lambda token: f'"{token[0]}"' if _TEXT.fullmatch(token[0]) else token[0], text
    )
    line, end = first_line, 0
    while found := _VALUE_START.search(text, end):
        start = found.start()
        line += text.count("\n", end, start)
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            near = shorten(text[max(error.pos - 20, start) : error.pos + 20].replace("\n", " "), 40)
            raise NotJson(
                f"{path}, line {first_line + error.lineno - 1}: this is not valid JSON "
                f"({error.msg.removesuffix(' at')}, near `{near}`). {mend}"
            ) from None
        except RecursionError:
            raise _too_deep(path, line) from None
        if value is not None:
            yield JsonDocument(path, value, _lines(path, text[start:end], line))
        line += text.count("\n", start, end)


def _lines(path: Path, text: str, line: int) -> dict[tuple[str | int, ...], int]:
    """Find the line of each key and item in valid JSON, and refuse what `json` lets pass."""
    lines: dict[tuple[str | int, ...], int] = {(): line}
    place: list[Any] = []  # an index for each open list, and a key for each open object
    previous = ""
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
            continue
        if token.startswith('"') and _HALF_CHARACTER.search(json.loads(token)):
            raise InputError(
                f"{path}, line {line}: {shorten(token, 80)} holds half of a character, "
                "such as an emoji that was cut off. Remove that `\\ud...` escape."
            )
        if token in ("]", "}"):
            place.pop()
        elif previous in ("[", "{", ","):
            place[-1] = place[-1] + 1 if isinstance(place[-1], int) else json.loads(token)
            if tuple(place) in lines:
                key = shorten(place[-1], 80)
                raise InputError(f"{path}, line {line}: '{key}' is given twice. Remove one.")
            lines[tuple(place)] = line
        if token in ("[", "{"):
            place.append(-1 if token == "[" else "")
            if len(place) > MAX_DEPTH:
                raise _too_deep(path, line)
        previous = token
    return lines


def _too_deep(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: this is nested deeper than {MAX_DEPTH} levels.")
