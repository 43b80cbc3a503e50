"""When an answer has the expected wording. What the model thought on the way does not count."""

from collections.abc import Iterable, Iterator, Sequence

import regex

from .normalise import answer_words, is_number
from .passages import TextRange, Token, plain_words

_THOUGHT = r"(?:think|thinking|thought|reasoning|scratchpad)"
_REASONING = regex.compile(
    rf"""
      (?: <{_THOUGHT}> | \[THINK\] ) .*? (?: </{_THOUGHT}> | \[/THINK\] | \Z )  # it may be cut off
    # A chat template may hold the opening tag, so that the reply has none.
    | \A (?: (?!<{_THOUGHT}>|\[THINK\]) . )*?
      (?: </{_THOUGHT}> | \[/THINK\] | <\|channel\|>final<\|message\|> )
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.DOTALL,
)
_FINAL_ANSWER = regex.compile(
    r"(?:^[ \t#*>]{0,9}|(?<=[.!?] ))(?:(?:final |endgültige |окончательный |итоговый )?"
    r"(?:answer|antwort|ответ)\**:|<answer>)(?=\s*\S)",
    regex.IGNORECASE | regex.MULTILINE,
)
_CITATION = regex.compile(r"(?<=\w\S{0,3} ?|\])\[\^?\d{1,2}(?:, ?\d{1,2})*\]")
_LIST_NUMBER = regex.compile(r"^[ \t]*\d{1,2}[.)](?= )", regex.MULTILINE)
_REMARK = regex.compile(r"(?<=\S)\s+\([^()]*\)\W*$")
_COPULA = regex.compile(r" (?:is|are|was|were|ist|sind|war|waren|beträgt|составляет|— это|это) ")
_AND = regex.compile(r"[,;&\n]|\b(?:and|und|и)\b")

_YES = r"yes|ja|да|true|wahr|верно"
_NO = r"no|nein|нет|false|falsch|неверно"
_YES_OR_NO = regex.compile(rf"\W*(?:(?P<yes>{_YES})|{_NO})\W*", regex.IGNORECASE)
# `no doubt` and `сомнений нет` are no verdicts: one stands apart from the words around it.
_VERDICT = regex.compile(
    rf"""
    (?<= (?: ^ | [^\w\s] | \b(?:is|ist|lautet|ответ|so|also)\s ) \s{{0,9}} )
    (?: (?P<yes>{_YES}) | {_NO} ) \b
    (?= [ \t]* (?: $ | [^\w\s-] | -\s ) | \s (?:it|he|she|they|there|this|that|I|we|you)\b
      | (?<=yes|nein|^ja|^да) | (?<=^нет) \s (?:это|он[аои]?|не)\b )
    """,
    regex.VERBOSE | regex.IGNORECASE | regex.MULTILINE,
)
_CHOICE = regex.compile(r"[\W_]*([A-Za-zА-Яа-я])[.)\]'\"*]*")
_LONE_LETTER = regex.compile(
    r"""
    (?<! \w | \w['’.-] | \b(?i:not|nicht|не)\s\(? | \bz\.\s )
    # These are words too, at the start of a sentence.
    (?! (?<!\w\s) [AАВИКОСУЯ] \s (?!(?:is|ist|because|since|weil|und|and|or|oder)\b) \w
      | I (?:\s\p{Ll}|['’]) )
    (?: \p{Lu} | \p{Ll}(?=\)|[.\s]*\Z) | (?<=\A\s*)\p{Ll}(?=[,.:]\s) )
    (?! [\w+\#] | [.'’-]\w )
    """,
    regex.VERBOSE,
)
_SIGNS = str.maketrans({"…": "...", "·": ".", "•": ".", "–": "-", "—": "-", "−": "-"})
_INDEFINITE = regex.compile(r"\W*(?:an?|ein(?:e[rsmn]?)?)\s", regex.IGNORECASE)
_GAP = regex.compile(r"(?<!\d) | (?![\d-])")  # any but one between two numbers
_HALF = regex.compile(r"half|halb(?:e[rsmn]?)?")


class Answer:
    """A pipeline's answer, in which the expected wordings can be looked for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._said = _what_is_said(text)

    def find(self, wordings: Iterable[str]) -> TextRange | None:
        """Return where the first of the wordings that the answer gives stands in its text."""
        return next(filter(None, map(self._place, wordings)), None)

    def _place(self, wording: str) -> TextRange | None:
        if not any(map(str.isalnum, wording)):
            return _signs(wording, self._said)
        if expected := _YES_OR_NO.fullmatch(wording):
            given = _VERDICT.search(self._said)
            agrees = given and bool(given["yes"]) == bool(expected["yes"])
            return TextRange(*given.span()) if given and agrees else None
        if expected := _CHOICE.fullmatch(wording):
            given = _LONE_LETTER.search(self._said)
            agrees = given and given[0].lower() == expected[1].lower()
            return TextRange(*given.span()) if given and agrees else None
        return _phrase(wording, self._said) or _short_form(wording, self._said)


def _blank(found: regex.Match[str]) -> str:
    return " " * len(found[0])


def _what_is_said(text: str) -> str:
    """Blank out what is no part of the answer, so that the rest does not move."""
    text = _REASONING.sub(lambda found: "\n" * len(found[0]), text)
    start = max((each.end() for each in _FINAL_ANSWER.finditer(text)), default=0)
    text = _CITATION.sub(_blank, text[start:])
    if len(_LIST_NUMBER.findall(text)) > 1:
        text = _LIST_NUMBER.sub(_blank, text)
    return "\n" * start + text


def _signs(wording: str, said: str) -> TextRange | None:
    """Find signs as a whole run, so that `...-` is not in `....-`, nor `?` after a word."""
    wanted = "".join(wording.translate(_SIGNS).split())
    alike = [chr(sign) for sign, plain in _SIGNS.items() if plain[0] in wanted]
    morse = ".-" if set(wanted) <= set(".-") else ""
    sign = f"[{regex.escape(''.join([wanted, morse, *alike]))}]"
    for run in regex.finditer(rf"(?<!\p{{L}}|{sign}){sign}++(?: {sign}++)*+(?!\p{{L}})", said):
        if run[0].translate(_SIGNS).replace(" ", "") == wanted:
            return TextRange(*run.span())
    return None


def _plain(words: Sequence[Token]) -> list[str]:
    return [word.plain for word in words]


def _phrase(wording: str, said: str) -> TextRange | None:
    """Find the wording's words in a row. `ein Jahr` is `1 Jahr`, and is not in `2 Jahre`."""
    for counting in (False, True):
        wanted = _plain(answer_words(wording, counting=counting))
        if not wanted or (counting and len(wanted) == 1):
            continue
        words = answer_words(said, counting=counting, wording=plain_words(wording))
        for first, last in _runs(wanted, _plain(words)):
            before = words[first - 1].plain if first else ""
            if not (_INDEFINITE.match(wording) and (is_number(before) or _HALF.fullmatch(before))):
                return TextRange(words[first].start, words[last].end)
        # After a number, the wording's first word has lost its ending, as a unit does.
        as_unit = _plain(answer_words(wording, counting=counting, follows_number=True))
        for first, last in _runs(as_unit, _plain(words)) if as_unit != wanted else ():
            if first and is_number(words[first - 1].plain) and not _INDEFINITE.match(wording):
                return TextRange(words[first].start, words[last].end)
    return None


def _runs(wanted: Sequence[str], words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield each run of whole words that spells what is wanted, as `U.S.` does `US`."""
    spelling = _joined(wanted)
    for first in range(len(words)):
        for last in range(first, len(words)):
            run = _joined(words[first : last + 1])
            if run == spelling:
                yield first, last
            if not spelling.startswith(run):
                break


def _joined(words: Sequence[str]) -> str:
    return _GAP.sub("", " ".join(words))


def _short_form(wording: str, said: str) -> TextRange | None:
    """Accept the gist of a longer wording, provided that the answer says nothing else."""
    if not (words := answer_words(said)):
        return None
    given = _plain(words)
    core = _REMARK.sub("", wording)
    sides = [_plain(answer_words(each)) for each in (core, *_COPULA.split(core, maxsplit=1))]
    wanted = sides[0]
    is_list = "&" in wanted and not any(map(is_number, wanted))
    if given in sides or (is_list and _items(core) == _items(said)):
        return TextRange(words[0].start, words[-1].end)
    return None


def _items(listed: str) -> list[list[str]]:
    return sorted(filter(None, (_plain(answer_words(each)) for each in _AND.split(listed))))
