"""Reads one text, such as a table's cell, that stands for several names, passages or turns.

Text that cannot be read raises a ValueError, and names that can be read in two ways get a warning.
Both name the value and the mend.
"""

import json
import logging
import re
from dataclasses import dataclass
from typing import Any

from ...traffic.text import shorten
from .literals import TOKEN, read_list

_log = logging.getLogger("ragsnap")

# What pandas, R, databases and spreadsheets write for a missing value.
_BLANKS = {"", "nan", "NaN", "<NA>", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "\\N"}
_DASHES = {"-", "–", "—"}  # what people type for one
_SEPARATORS = re.compile(r"([;|\n,；｜，、]+)")
_URL = re.compile(r"[a-z][a-z0-9]+://\S+", re.IGNORECASE)
_LONGEST_URL = 4000
_FILE_OR_DOMAIN = re.compile(r".+\.([^\W\d_]\w{1,4}|[a-z]{1,10}|7z)|[\w-]+(\.[\w-]+)+/\S*")
_REFORMATTED_NUMBER = re.compile(r"\d+[.,]0+|\d+\.|\d([.,]\d+)?[eE]\+\d+")
_BULLET = re.compile(r"^[-*•] +", re.MULTILINE)

_OPENS_LIST = re.compile(r"""(\w*\()?[\[({][\s\[({]*(np\.\w+\()?['"]|c\(['"]""")
_OPENS_MAPPING = re.compile(r"""\{\s*("[^"]*"|'[^']*')\s*:|\{(\d++: \d++(\.0)?(, |\}$))++$""")
_IN_BRACKETS = re.compile(r"\[[^\[\]]*\]|\[\s*\[.*\]", re.DOTALL)
_ENDS_IN_GRADE = re.compile(r"(\.[a-z]\w{1,4} ?[:=(] ?|: | = )\d[)}]?$")
_GRADES = '{"a.pdf": 2, "b.pdf": 1}'


def is_blank(text: str) -> bool:
    return text.strip() in _BLANKS or is_left_empty(text)


def is_left_empty(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip() in {"", *_DASHES})


def is_whole_name(text: str) -> bool:
    """Say whether this is a URL, a domain, or a file name with its extension."""
    return bool(_URL.fullmatch(text) or _FILE_OR_DOMAIN.fullmatch(text))


def read_turns(text: str) -> list[Any]:
    """Return the turns of a list written as JSON or Python. Other text is one turn."""
    text = text.strip()
    if is_blank(text):
        return []
    if (listed := read_list(text)) is not None:
        return listed
    if _OPENS_LIST.match(text):
        raise ValueError(
            f"{_shown(text)} starts like a list of turns, but cannot be read as one. "
            'Write it as [{"role": "user", "content": "..."}]'
        )
    return [text]


def read_passages(text: str) -> list[Any]:
    """Return the items of a list of quoted texts. Any other text is one passage, never cut."""
    if text == "[]":
        return []
    if is_quoted_list(text):
        return read_list(text) or []
    if _OPENS_LIST.match(text) or _IN_BRACKETS.fullmatch(text):
        raise ValueError(
            f"{_shown(text)} looks like a list, but cannot be read as one. Put straight quotes "
            'around each text, as in ["one", "another"], or ["[1]"] if the brackets belong to it'
        )
    return [text]


def is_quoted_list(text: str) -> bool:
    return bool(_OPENS_LIST.match(text) and read_list(text))


def read_tags(text: str) -> list[str]:
    if is_blank(text):
        return []
    listed = read_list(text.strip())
    if listed is not None and all(isinstance(tag, str) for tag in listed):
        return listed
    return _SEPARATORS.split(text[1:-1] if _IN_BRACKETS.fullmatch(text) else text)[::2]


def read_documents(text: str, place: str, always_split_at: str = "") -> list[Any] | dict[str, Any]:
    """Return a mapping such as `{"a.pdf": 2}`, or else the names."""
    if _OPENS_MAPPING.match(text.strip()):
        match read_list(text.strip()):
            case [dict(grades)]:
                return grades
        raise ValueError(
            f"{_shown(text)} starts like names with grades, but cannot be read as such. "
            f"Write it as {_GRADES}, with each name once"
        )
    names = _names(text, place, always_split_at)
    # `a.pdf=2` stays a name, since a name may well end like that, as `/page?v=2` does.
    if not is_quoted_list(text.strip()) and any(map(_ENDS_IN_GRADE.search, names)):
        _log.warning(
            "%s: expected_documents: %s is read as names alone. To give grades, write %s.",
            place,
            _shown(text),
            _GRADES,
        )
    return names


def _names(text: str, place: str, always_split_at: str) -> list[Any]:
    """Return the names: `a.pdf, b.pdf` is two documents, and `pricing, 2025.csv` is one."""
    try:
        return _certain_names(text, always_split_at)
    except _Ambiguous as doubt:
        if read_list(text.strip()):
            raise  # A list with such a number has no plain reading.
        names = re.split(f"[{re.escape(always_split_at)}]", text) if always_split_at else [text]
        names = [name.strip() for name in names if name.strip()]
        read_as = shorten(json.dumps(names, ensure_ascii=False), 200)
        _log.warning("%s: expected_documents: %s. It is read as %s.", place, doubt, read_as)
        return names


class _Ambiguous(ValueError):
    """The text has a second reading. The plain one stands, since a file may rely on it."""


def _certain_names(text: str, always_split_at: str = "") -> list[Any]:
    text = text.strip()
    if text and is_blank(text):
        raise ValueError(
            f"{_shown(text)} stands for an empty cell. Name a document, or remove the case. "
            f'If it is a name, write ["{text}"]'
        )
    if (listed := _listed_names(text)) is not None:
        return listed
    if _BULLET.match(text) and "\n" in text:
        text = _BULLET.sub("", text)
    groups: list[list[_Piece]] = [[]]
    for piece in _pieces(text, always_split_at):
        if set(piece.separator) & set(always_split_at):
            groups.append([])
        groups[-1].append(piece)
    names = [name for group in groups for name in _names_in(group)]
    for name in names:
        _check_number(name)
    return names


@dataclass
class _Piece:
    separator: str  # what stands before the text
    text: str


def _pieces(text: str, always_split_at: str) -> list[_Piece]:
    """Cut the text at each separator that is not part of a URL."""
    first, *rest = _SEPARATORS.split(text)
    pieces = [_Piece("", first)]
    for separator, following in zip(rest[::2], rest[1::2], strict=True):
        if _continues_url(pieces[-1].text.lstrip(), separator, following, always_split_at):
            pieces[-1].text += separator + following
        else:
            pieces.append(_Piece(separator, following))
    return pieces


def _continues_url(url: str, separator: str, following: str, always_split_at: str) -> bool:
    """Say whether the separator and what follows it belong to the URL before them."""
    if len(url) > _LONGEST_URL or not _URL.fullmatch(url):
        return False
    following = following.rstrip()
    if not following or re.search(r"\s", separator + following) or _URL.match(following):
        return False
    if "=" in following or (separator == "," and "," in url):
        return True
    in_query = "?" in url
    if is_whole_name(following):
        # `/a,b.html` may well be one page, but `/a.pdf,b.pdf` and `/a;b.pdf` are two documents.
        ends_in_file = re.search(r"\w/[^/]*\.\w+$", url)
        if not in_query and (separator != "," or ends_in_file):
            return False
    else:
        # In a table, `/a;b` may be a URL and a name without an extension.
        is_table_semicolon = separator == ";" and ";" in always_split_at
        if not is_table_semicolon or in_query or ";" in url:
            return True
    raise _one_or_several(url + separator + following, [url, following])


def _names_in(pieces: list[_Piece]) -> list[str]:
    """Return the pieces if each is a whole name, or else the one name that they make up."""
    names = [piece.text.strip() for piece in pieces if piece.text.strip()]
    if not names:
        return []
    joined = pieces[0].text + "".join(piece.separator + piece.text for piece in pieces[1:])
    joined = joined.strip()
    words = joined.split()
    if len(words) > 1 and all(map(_URL.fullmatch, words)) and len(names) == 1:
        return words
    whole = [name for name in names if is_whole_name(name)]
    if len(names) == 1 and len(words) > 1 and all(map(is_whole_name, words)):
        raise _one_or_several(joined, words)
    if whole == names:
        return names
    # A title may hold a comma, but seldom a semicolon, a URL, or two file names.
    has_semicolon = any(set(piece.separator) & set(";；") for piece in pieces[1:])
    if len(names) > 1 and (
        len(whole) > 1
        or any(map(_URL.fullmatch, names))
        or all(map(str.isdecimal, names))
        or (has_semicolon and not is_whole_name(names[-1]))
    ):
        _check_number(joined)
        raise _one_or_several(joined, names)
    return [joined]


def _one_or_several(text: str, names: list[str]) -> _Ambiguous:
    one, several = (json.dumps(listed, ensure_ascii=False) for listed in ([text], names))
    return _Ambiguous(
        f"{_shown(text)} could be one name or several. "
        f"Write it as a list: {shorten(one, 200)} or {shorten(several, 200)}"
    )


def _check_number(name: str) -> None:
    if _REFORMATTED_NUMBER.fullmatch(name):
        raise _Ambiguous(
            f"{_shown(name)} may be a whole number that pandas or a spreadsheet has reformatted. "
            f'Write its digits alone, or ["{shorten(name, 80)}"] if this is the name'
        )


def _shown(text: str) -> str:
    return f"`{shorten(text, 80)}`"


def _listed_names(text: str) -> list[Any] | None:
    """Return the names of a list in brackets or in quotes, or None if the text is no list."""
    listed = read_list(text)
    if listed is None and text.startswith(("'", '"')):
        quoted = read_list(f"[{text}]")
        if quoted and all(isinstance(name, str) and is_whole_name(name) for name in quoted):
            listed = quoted
    if listed is not None and all(isinstance(name, str) for name in listed):
        for token in TOKEN.findall(text):
            _check_number(token)
        return listed
    if listed is not None or _OPENS_LIST.match(text):
        raise ValueError(
            f"{_shown(text)} starts like a list of names, but cannot be read as one. "
            'Write it as ["a.pdf", "b.pdf"]'
        )
    if bare := re.fullmatch(r"\[([^\[\]]+)\]", text):
        names = _certain_names(bare[1])
        if all(map(is_whole_name, names)):
            return names
        raise _one_or_several(text, [name.strip() for name in bare[1].split(",")])
    return None
