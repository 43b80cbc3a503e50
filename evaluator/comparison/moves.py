"""What a case gained and lost between two reports. Like its scores, this is over all repeats."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from ..matching.documents import Match, own_name
from ..matching.passages import plain_words
from ..metrics.ranking import judge
from ..reports.model import Repeat, Result


@dataclass(frozen=True, slots=True)
class Tally:
    """In how many of a case's repeats something was found."""

    times: int
    repeats: int

    @property
    def share(self) -> float:
        return self.times / self.repeats


@dataclass(frozen=True, slots=True)
class Shift:
    name: str
    before: Tally
    after: Tally

    @property
    def gain(self) -> float:
        return self.after.share - self.before.share

    @property
    def how_often(self) -> str:
        """Return what follows the name, unless it went from every repeat to none, or back."""
        if abs(self.gain) == 1:
            return ""
        before, after = (f"{each.times} of {each.repeats}" for each in (self.before, self.after))
        return f" (in {before} → {after} repeats)"


@dataclass(frozen=True, slots=True)
class Moves:
    """What was gained, lost or ranked elsewhere."""

    gained: list[str]
    lost: list[str]
    moved: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        parts = {"gained": self.gained, "lost": self.lost, "moved": self.moved}
        return "; ".join(f"{verb} {', '.join(names)}" for verb, names in parts.items() if names)


def repeats_of(result: Result) -> Sequence[Repeat]:
    return result.repeats or [result]


def moved_documents(old: Result, new: Result, match: Match) -> Moves:
    # The old rankings are judged by the new names, which may differ from the old in spelling.
    before, after = (_ranks(new, each.rankings, match) for each in (old, new))
    moves = Moves([], [])
    for name in after:
        then, now = before[name], after[name]
        shift = Shift(name, Tally(len(then), len(old.rankings)), Tally(len(now), len(new.rankings)))
        if shift.gain:
            (moves.gained if shift.gain > 0 else moves.lost).append(name + shift.how_often)
        if then and now and fmean(then) != fmean(now):
            moves.moved.append(f"{name} ({mean_in_words(then)} → {mean_in_words(now)})")
    return moves


def _ranks(case: Result, rankings: Sequence[list[str]], match: Match) -> dict[str, list[int]]:
    """Return each expected document's rank in the repeats that found it."""
    ranks: dict[str, list[int]] = defaultdict(list)
    for ranking in rankings:
        for name, rank in judge(case.expected_documents, ranking, match, case.grades).ranks.items():
            ranks[own_name(name)] += [rank] if rank else []
    return ranks


def mean_in_words(counts: Sequence[int]) -> str:
    return f"{round(fmean(counts), 2):g}"


def passage_shifts(old: Result, new: Result) -> list[Shift]:
    """Tell how often each expected passage was found, under its first wording."""
    before, after = _passages(old), _passages(new)
    names = {_key(each): each[0] for each in (*old.expected_text, *new.expected_text) if each}
    return [
        Shift(name, Tally(before[key], len(old.rankings)), Tally(after[key], len(new.rankings)))
        for key, name in names.items()
    ]


def _passages(result: Result) -> Counter[frozenset[str]]:
    counts: Counter[frozenset[str]] = Counter()
    for repeat in repeats_of(result):
        pairs = zip(result.expected_text, repeat.text_matches, strict=False)
        counts.update({_key(wordings) for wordings, found in pairs if found.rank is not None})
    return counts


def _key(wordings: Sequence[str]) -> frozenset[str]:
    return frozenset(map(plain_words, wordings))


def answer_shift(old: Result, new: Result) -> Shift:
    """Tell how often the expected answer was given, under the words that matched."""
    before, after = (
        [each.answer_match.match for each in repeats_of(side) if each.answer_match]
        for side in (old, new)
    )
    name = next(iter(after + before), "")
    return Shift(name, Tally(len(before), len(old.rankings)), Tally(len(after), len(new.rankings)))
