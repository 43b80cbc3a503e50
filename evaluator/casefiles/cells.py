"""Reads one piece of text, such as a table's cell, that stands for several names or turns.

Text that cannot be read raises a ValueError, and names that can be read in two ways get a warning.
Both name the value and the mend.
"""

import ast
import json
import logging
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...traffic.text import shorten

_log = logging.getLogger("ragsnap")

# What pandas, R, databases and spreadsheets write for a missing value.
_BLANKS = {"", "nan", "NaN", "<NA>", "NA", "N/A", "n/a", "#N/A", "None", "null", "NULL", "\\N"}
_SEPARATORS = re.compile(r"([;|\n,；｜，、]+)")
_URL = re.compile(r"[a-z][a-z0-9]+://\S+", re.IGNORECASE)
_LONGEST_URL = 4000
_FILE_OR_DOMAIN = re.compile(r".+\.([^\W\d_]\w{1,4}|[a-z]{1,10}|7z)|[\w-]+(\.[\w-]+)+/\S*")
_REFORMATTED_NUMBER = re.compile(r"\d+[.,]0+|\d+\.|\d([.,]\d+)?[eE]\+\d+")
_BULLET = re.compile(r"^[-*•] +", re.MULTILINE)

_OPENS_LIST = re.compile(r"""(\w*\()?[\[({][\s\[({]*(np\.\w+\()?['"]|c\(['"]""")
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\w.+-]+|\S""", re.DOTALL)
_NUMBER = re.compile(r"-?\d+(\.\d*)?([eE][+-]?\d+)?")
_WRAPPERS = {"array", "list", "set", "frozenset", "np.str_", "np.int64", "np.int32", "np.float64"}


def is_blank(text: str) -> bool:
    return text.strip() in _BLANKS


def is_whole_name(text: str) -> bool:
    """Say whether this is a URL, a domain, or a file name with its extension."""
    return bool(_URL.fullmatch(text) or _FILE_OR_DOMAIN.fullmatch(text))


def read_turns(text: str) -> list[Any]:
    """Return the turns of a list written as JSON or Python. Other text is one turn."""
    text = text.strip()
    if is_blank(text):
        return []
    if (listed := _listed(text)) is not None:
        return listed
    if _OPENS_LIST.match(text):
        raise ValueError(
            f"{_shown(text)} starts like a list of turns, but cannot be read as one. "
            'Write it as [{"role": "user", "content": "..."}]'
        )
    return [text]


def read_names(text: str, place: str, always_split_at: str = "") -> list[Any]:
    """Return the names: `a.pdf, b.pdf` is two documents, and `pricing, 2025.csv` is one."""
    try:
        return _certain_names(text, always_split_at)
    except _Ambiguous as doubt:
        if _listed(text.strip()):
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
    listed = _listed(text)
    if listed is None and text.startswith(("'", '"')):
        quoted = _listed(f"[{text}]")
        if quoted and all(isinstance(name, str) and is_whole_name(name) for name in quoted):
            listed = quoted
    if listed is not None and all(isinstance(name, str) for name in listed):
        for token in _TOKEN.findall(text):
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


def _listed(text: str) -> list[Any] | None:
    """Return the items of a list as JSON, Python or NumPy prints one. Nothing is evaluated."""
    if not text.endswith(("]", ")", "}")):
        return None
    try:
        with warnings.catch_warnings(action="error"):
            value = _value(ast.parse(_as_python(text), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    if isinstance(value, dict):
        return [value] if value else []
    if not isinstance(value, list):
        return None
    return [item for item in value if item is not None]


def _as_python(text: str) -> str:
    """Put numbers in quotes, so that they stay as written, and add the commas that NumPy omits."""
    tokens = [""]
    for token in _TOKEN.findall(text):
        if _NUMBER.fullmatch(token):
            token = repr(token)
        elif token.startswith('"'):
            # JSON has escapes that Python reads otherwise, such as `\/` and surrogate pairs.
            with suppress(ValueError):
                token = ascii(json.loads(token, strict=False))
        if token.startswith(("'", '"', "{")) and tokens[-1].endswith(("'", '"', "}")):
            tokens.append(",")
        tokens.append(token)
    return " ".join(tokens).strip()


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | None):
            return node.value
        case ast.Name(id="nan" | "NaN" | "null"):
            return None
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            pairs = {str(_value(k)): _value(v) for k, v in zip(keys, values, strict=True)}
            if len(pairs) == len(keys):
                return pairs
        case ast.Call(func=ast.Name(id="c"), args=items):  # R's vector
            return [_value(item) for item in items]
        case ast.Call(func=function, args=items) if ast.unparse(function) in _WRAPPERS:
            return _value(items[0]) if items else []
    raise ValueError("not a plain value")
