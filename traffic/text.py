"""Users' text: decoding it however it was saved, and showing it safely."""

import codecs
import json
import logging
import re
from urllib.parse import unquote

from .errors import InputError
from .messages import Request

_log = logging.getLogger("ragsnap")

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32"), (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"),
)  # fmt: skip
_PUNCTUATION = "\xa0§°«»„“”‚‘’–—…€•·©®"
_GERMAN = re.compile(f"[\0-\x7fäöüÄÖÜßé²³½{_PUNCTUATION}]*")
_RUSSIAN = re.compile(f"[\0-\x7fА-яЁё№{_PUNCTUATION}]*")
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(data: bytes, source: str) -> str:
    """UTF-8, UTF-16, UTF-32, or the Windows code page of German or Russian. Lines end in \\n."""
    encoding = _unicode_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = _code_page(data, source, line=data.count(b"\n", 0, error.start) + 1)
    if "\0" in text:
        raise InputError(f"{source} is not a text file. Save it as UTF-8 text.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def _unicode_encoding(data: bytes) -> str:
    for mark, encoding in _BOMS:
        if data.startswith(mark):
            return encoding
    # UTF-16 with no mark: every space and line end has a zero on the same side.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if odd > 10 * even:
        return "utf-16-le"
    return "utf-16-be" if even > 10 * odd else "utf-8"


def _code_page(data: bytes, source: str, line: int) -> str:
    """Only where every character fits one language: a wrong guess would change the user's queries."""
    german, russian = data.decode("cp1252", "replace"), data.decode("cp1251", "replace")
    if _RUSSIAN.fullmatch(russian) and _reads_as_russian(russian):
        name, text = "Windows-1251", russian
    elif _GERMAN.fullmatch(german):
        name, text = "Windows-1252", german
    else:
        raise InputError(
            f"{source}, line {line}: this is not UTF-8, and not clearly Windows-1252 (German) or "
            "Windows-1251 (Russian). Save the file as UTF-8."
        )
    _log.warning("%s is not UTF-8; it was read as %s.", source, name)
    return text


def _reads_as_russian(text: str) -> bool:
    words = re.findall("[А-яЁё]+", text)
    letters = "".join(words)
    # Umlauts read as lone Cyrillic letters, and KOI8-R reads as capitals.
    return len(letters) > 2.5 * len(words) and sum(map(str.islower, letters)) > len(letters) / 2


def opens_with(start: bytes, ascii_text: bytes) -> bool:
    """Whether a file begins with this text, in any Unicode encoding and after any white space."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(ascii_text)


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shorten(text: str, width: int) -> str:
    return printable(text if len(text) <= width else text[: width - 1] + "…")


def gist(body: bytes, width: int = 80) -> str:
    """A request's body in a few readable words."""
    try:
        return shorten(json.dumps(json.loads(body), ensure_ascii=False), width) if body else ""
    except (ValueError, RecursionError):
        return shorten(" ".join(body[: 4 * width].decode("utf-8", "replace").split()), width)


def describe(redacted: Request) -> str:
    return f"{shorten(unquote(str(redacted)), 160)} {gist(redacted.body)}".strip()


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def period(oldest: str | None, newest: str | None) -> str:
    """Two ISO times in UTC, for people."""
    if oldest is None or newest is None:
        return ""
    first, last = (moment[:16].replace("T", " ") for moment in (oldest, newest))
    return f"{first} UTC" if first == last else f"{first} to {last} UTC"
