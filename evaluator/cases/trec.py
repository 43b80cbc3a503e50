"""TREC topics. Their qrels are read as judgements."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...traffic.errors import InputError
from .case import Case, Found, clean

# Where a spreadsheet saved the file, there may be quotes, or another sign for the tab.
_LINE = re.compile(
    r"""\s*("?)([\w.:/+-]{1,100}(?="? *\t)|\d+)\1(?: *\t *|[;,:](?=[^\s\d]))([^\t]*+)\s*"""
)
_QREL = re.compile(r"\s*\S+\s+Q?0\s+\S+\s+-?\d+\s*")
_NUMBER = re.compile(r"<num>\s*(?:Number:\s*)?([^\s<]+)", re.IGNORECASE)
_TITLE = re.compile(r"<title>\s*(?:Topic:)?([^<]*)", re.IGNORECASE)


def topics_in(file: Path, text: str) -> list[Found]:
    """Return the topics of a file in TREC's tags, or with an id, a tab and a query on each line.

    Any other file has none.
    """
    lines = [
        (number, line)
        for number, line in enumerate(text.split("\n"), 1)
        if clean(line) and not line.startswith("# ")
    ]
    if lines and all(_QREL.fullmatch(line) for _, line in lines):
        raise InputError(
            f"{file} holds TREC's grades, but no queries. "
            f"Name the topics, with --judgements {file}."
        )
    if text.lstrip().startswith("<") and "<top>" in text.lower():
        return list(_tagged(file, text))
    rows = [(number, _LINE.fullmatch(line)) for number, line in lines]
    # A header has no digit in its first cell.
    topics = [(number, row) for number, row in rows if row and re.search(r"\d", row[2])]
    if len(topics) < len(rows):
        if (
            file.suffix.lower() != ".tsv"
            and sum("\t" in row[0] for _, row in topics) > len(rows) / 2
        ):
            number = min(dict(rows).keys() - dict(topics).keys())
            raise InputError(
                f"{file}, line {number}: expected an id, a tab and a query, as in the other "
                "lines. Mend this line, or remove it."
            )
        return []
    return [_topic(row[2], _unquoted(row), f"{file}, line {number}") for number, row in topics]


def _unquoted(row: re.Match[str]) -> str:
    """Take off the quotes that CSV needs. Those of a phrase belong to the query."""
    inner = re.fullmatch(r'"((?:[^"]|"")*)"', row[3].strip())
    is_csv = row[1] or "\t" not in row[0] or '""' in row[3]
    return inner[1].replace('""', '"') if inner and is_csv else row[3]


def _tagged(file: Path, text: str) -> Iterator[Found]:
    before, *topics = re.split("(?i)<top>", text)
    line = before.count("\n") + 1
    for topic in topics:
        place = f"{file}, line {line}"
        number, title = _NUMBER.search(topic), _TITLE.search(topic)
        if not number or not title:
            raise InputError(f"{place}: a topic needs a <num> and a <title>. Add what it lacks.")
        # Early topics are numbered 051, and their qrels 51.
        yield _topic(re.sub(r"^0+(?=\d+$)", "", number[1]), " ".join(title[1].split()), place)
        line += topic.count("\n")


def _topic(topic_id: str, query: str, place: str) -> Found:
    if not clean(topic_id) or not clean(query):
        raise InputError(f"{place}: this topic has no id or no query. Fill it in.")
    unlabelled = InputError(
        f"{place}: TREC topics expect nothing by themselves. Give their qrels with --judgements."
    )
    return Found(Case(id=topic_id, prompt=query, names_are_ids=True), place, unlabelled)
