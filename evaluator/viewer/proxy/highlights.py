"""Finds the words in which a request that missed differs from the recorded one."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from ....traffic.difference import Difference

_TOKEN = re.compile(r"\\u[0-9a-f]{4}|\\.|\w+|.", re.DOTALL)


class Piece(NamedTuple):
    text: str
    differs: bool


def highlighted(difference: Difference) -> dict[str, list[Piece]]:
    """Cut both sides into pieces. The proxy has shortened each to a line."""
    old, new = _TOKEN.findall(difference.recorded), _TOKEN.findall(difference.asked)
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    recorded, asked = [], []
    for kind, old_start, old_end, new_start, new_end in changes:
        if old_text := "".join(old[old_start:old_end]):
            recorded.append(Piece(old_text, kind != "equal"))
        if new_text := "".join(new[new_start:new_end]):
            asked.append(Piece(new_text, kind != "equal"))
    return {"recorded": recorded, "asked": asked}
