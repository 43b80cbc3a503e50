"""Cells that a spreadsheet opens as text, and saves again as they were."""

import re
from collections.abc import Iterable, Mapping

# Excel takes 32,767 UTF-16 units, and a character may need two.
MOST_CHARACTERS = 16_000

_CONTROL = re.compile("[\0-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_MONTH = (
    "(?:jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz]"
    r"|янв|фев|мар|апр|ма[йя]|июн|июл|авг|сен|окт|ноя|дек)[^\W\d]*"
)
_FORMULA = r"[=+\-@#＝＋－＠].*"
_NUMBER_OR_DATE = rf"(?=.*\d)(?:[\d\s.,:/%()$€₽£+\-etz]|[ap]m|{_MONTH})+"
_TRUTH = "true|false|wahr|falsch|истина|ложь"
# A whole number comes back as it was, until it is long enough to be shown as 1.2E+11.
_AT_RISK = re.compile(
    rf"'*(?![1-9]\d{{0,10}}$)(?:{_FORMULA}|(?>{_NUMBER_OR_DATE})|{_TRUTH})",
    re.IGNORECASE | re.DOTALL,
)


def guarded(text: str) -> str:
    """Put an apostrophe before what would be taken for a formula, a number or a date."""
    return f"'{text}" if _AT_RISK.fullmatch(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _AT_RISK.fullmatch(cell[1:]) else cell


def one_line(text: str) -> str:
    """Return prose as one line that fits a cell."""
    line = " ".join(_CONTROL.sub(" ", text).split())
    return line if len(line) <= MOST_CHARACTERS else f"{line[: MOST_CHARACTERS - 6]} [cut]"


def spelt_out(history: Iterable[Mapping[str, str]]) -> str:
    return " ".join(f"{turn.get('role')}: {turn.get('content')}" for turn in history)
