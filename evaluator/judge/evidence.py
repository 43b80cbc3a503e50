"""Chooses what the judge reads of more retrieved text than a small model can take."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from math import fsum, log

MOST_CHARACTERS = 16_000
_PIECE = re.compile(r".{400,1000}[.!?。\n]\s*|.{1,1000}(?:\s+|\Z)|.{1,1000}", re.DOTALL)
# The start of a word stands for all its forms. Chinese and Japanese have no spaces to go by.
_STEM = re.compile(r"[\u3040-\u9fff]|\b\w{1,5}")
_GAP = " […] "


def within_limit(passages: Sequence[str], about: str) -> list[str]:
    """Return the passages or, if they are too long, the parts that share most words with `about`.

    Cutting off the end would call an answer unsupported that rests on the last passage.
    """
    if sum(map(len, passages)) <= MOST_CHARACTERS:
        return list(passages)
    pieces = [(n, piece) for n, text in enumerate(passages) for piece in _PIECE.findall(text)]
    chosen = _best([piece for _, piece in pieces], about)
    kept = []
    for _, places in groupby(range(len(pieces)), key=lambda place: pieces[place][0]):
        runs = [(is_in, list(run)) for is_in, run in groupby(places, key=chosen.__contains__)]
        if any(is_in for is_in, _ in runs):
            parts = ("".join(pieces[p][1] for p in run) if is_in else _GAP for is_in, run in runs)
            kept.append("".join(parts).strip())
    return kept


def _best(pieces: Sequence[str], about: str) -> set[int]:
    """Rare words count most, and less each time they are taken, so every claim gets its turn."""
    wanted = _stems(about)
    shared = [_stems(piece) & wanted for piece in pieces]
    times = Counter(stem for stems in shared for stem in stems)
    weight = {stem: log(1 + len(pieces) / number) for stem, number in times.items()}
    chosen: set[int] = set()
    room = MOST_CHARACTERS
    while fitting := [
        n for n, piece in enumerate(pieces) if n not in chosen and len(piece) <= room
    ]:
        best = max(fitting, key=lambda n: fsum(weight[stem] for stem in shared[n]))
        chosen.add(best)
        room -= len(pieces[best]) + 2 * len(_GAP)
        weight |= {stem: weight[stem] / 4 for stem in shared[best]}
    return chosen


def _stems(text: str) -> set[str]:
    return set(_STEM.findall(text.casefold()))
