"""The words of an answer, in the form in which two ways to write one thing are equal.

As in SQuAD and MLQA, case, punctuation and articles go. Unlike there, a number stays whole.
"""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise
from unicodedata import normalize

import regex

from .passages import Token, tokens


def _numbered(*rows: str) -> dict[str, int]:
    """Number the entries of each row from 0. An entry's forms are joined by `/`."""
    return {
        form: number
        for row in rows
        for number, forms in enumerate(row.split())
        for form in forms.split("/")
        if form != "_"
    }


_INDEFINITE = {"a", "an", "ein", "eine", "einer", "eines", "einem", "einen"}
_ARTICLES = {"the", "der", "die", "das", "des", "dem", "den", *_INDEFINITE}
_UNITS = _numbered(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    "null eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn "
    "fünfzehn sechzehn siebzehn achtzehn neunzehn",
    "ноль один/одна/одно/одну/одного два/две/двух три/трех четыре/четырех пять/пяти шесть/шести "
    "семь/семи восемь/восьми девять/девяти десять/десяти одиннадцать двенадцать тринадцать "
    "четырнадцать пятнадцать шестнадцать семнадцать восемнадцать девятнадцать",
)
_TENS = _numbered(
    "_ _ twenty thirty forty fifty sixty seventy eighty ninety",
    "_ _ zwanzig dreissig vierzig fünfzig sechzig siebzig achtzig neunzig",
    "_ _ двадцать тридцать сорок пятьдесят шестьдесят семьдесят восемьдесят девяносто",
)
_POWERS = _numbered(
    "_ _ hundred thousand _ _ million _ _ billion",
    "_ _ hundert tausend _ _ millionen/mio _ _ milliarde/milliarden/mrd",
    "_ _ _ тысяча/тысячи/тысяч/тыс _ _ миллион/миллиона/миллионов/млн "
    "_ _ миллиард/миллиарда/миллиардов/млрд",
)
_HUNDREDS = _numbered("_ сто двести триста четыреста пятьсот шестьсот семьсот восемьсот девятьсот")
_NUMERALS = (
    _UNITS
    | {word: 10 * tens for word, tens in _TENS.items()}
    | {word: 100 * hundreds for word, hundreds in _HUNDREDS.items()}
)
_MONTHS = _numbered(
    "_ january february march april may june july august september october november december",
    "_ januar februar märz _ mai juni juli _ _ oktober _ dezember",
    "_ jan feb mar apr _ jun jul aug sep/sept oct/okt nov dec/dez",
    "_ январь/января/январе февраль/февраля/феврале март/марта/марте апрель/апреля/апреле "
    "май/мая/мае июнь/июня/июне июль/июля/июле август/августа/августе сентябрь/сентября/сентябре "
    "октябрь/октября/октябре ноябрь/ноября/ноябре декабрь/декабря/декабре",
)
_SAME = {
    word: sign
    for sign, words in {
        "%": "percent prozent процент процента процентов",
        "$": "dollar dollars usd доллар доллара долларов",
        "€": "euro euros eur евро",
        "₽": "руб рубль рубля рублей",
        "&": "and und и",
        "год": "г года году лет",
    }.items()
    for word in words.split()
}
_UP_TO = {"to", "bis", "до", "по"}
_LETTERS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "o", "ł": "l"})

_COUNTS = regex.compile(r"[\p{L}\p{N}\p{Sc}%&]")
_SUFFIX = regex.compile(r"(?<=\b\p{L})(?:\+\+?|#)(?!\w)")  # C++, C#, A+
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")
_CASE_ENDING = regex.compile(
    r"(?<=\p{Cyrillic}{3})(?:[ая]ми|[ое]го|[ое]му|[ыи]ми|[аяыи][мх]|[ое][мй]|[ыи][йе]|ая|ое|ую|"
    r"и[яию]|ью|[аяуюеыиоьй])$"
)
_PLURAL = regex.compile(r"(?<=\p{L}{3})(?:e?[sn]|e|[ое]в)$")
_AMOUNT = regex.compile(r"-?[0-9]{1,20}(?:\.[0-9]{1,20})?")
_GROUPED = regex.compile(r"(-?[1-9]\d{0,2}([.,'])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_DAY = regex.compile(r"([12]?[0-9]|3[01]|0[1-9])(?:st|nd|rd|th)?")
_DATE = regex.compile(
    r"(?P<y>\d{4})-(?P<m>0[1-9]|1[0-2])-(?P<d>[0-3]\d)(?!\d)"
    r"|(?P<d>[0-3]?\d)\.(?P<m>0?[1-9]|1[0-2])\.(?P<y>\d{4})(?!\d)"
)
_AFTER_A_POINT = regex.compile(r"(?<=(?<!\S)\.)\d")
_NO_DECIMALS = regex.compile(r"(?<=^-?\d+)\.00?$")
_PRONOUN = regex.compile(r"one (?:of|another)\b|(?<=\b(?:no|this|that) )one", regex.IGNORECASE)
_WITHIN_A_SENTENCE = regex.compile(r"(?<=\w[ -])")


def is_number(word: str) -> bool:
    return word.lstrip("-")[:1].isdigit()


def answer_words(
    text: str, *, counting: bool = False, wording: str = "", follows_number: bool = False
) -> list[Token]:
    """Return the words that count. With `counting`, an indefinite article is the number 1."""
    kept = [_whole(word, text) for word in tokens(text, wording) if _COUNTS.search(word.plain)]
    words = list(_amounts(list(_dates(kept, text)), text))
    found: list[Token] = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        after_number = is_number(found[-1].plain) if found else follows_number
        if following and _is_article(word, following, text):
            if counting and word.plain in _INDEFINITE and not is_number(following.plain):
                found.append(word._replace(plain="1"))
        elif not (after_number and word.plain in _UP_TO and following and is_number(following[0])):
            found.append(word._replace(plain=_stem(word.plain, is_unit=after_number)))
    return found


def _whole(word: Token, text: str) -> Token:
    """Give a word the signs that are part of it, as in `C++` and `.5`."""
    if suffix := _SUFFIX.match(text, word.end):
        return Token(word.plain + suffix[0], word.start, suffix.end())
    if _AFTER_A_POINT.match(text, word.start):
        return Token(f"0.{word.plain}", word.start - 1, word.end)
    return word


def _is_article(word: Token, following: Token, text: str) -> bool:
    """`Vitamin A` and `A. Smith` have none."""
    if word.plain not in _ARTICLES or not text[word.end : following.start][:1].isspace():
        return False
    return text[word.start : word.end] != "A" or not _WITHIN_A_SENTENCE.match(text, word.start)


def _stem(word: str, *, is_unit: bool) -> str:
    """Take off no more than a case or a plural, since a stemmer would make Berg of Berger."""
    if word in _SAME:
        return _SAME[word]
    word = normalize("NFC", _ACCENT.sub("", normalize("NFD", word.translate(_LETTERS))))
    return _CASE_ENDING.sub("", _PLURAL.sub("", word) if is_unit else word)


def _dates(words: Sequence[Token], text: str) -> Iterator[Token]:
    """Write each date as day, month and year."""
    place = 0
    while place < len(words):
        word = words[place]
        if date := _DATE.match(text, word.start):
            for part in str(int(date["d"])), f"<{int(date['m'])}>", date["y"]:
                yield Token(part, *date.span())
            place += sum(each.start < date.end() for each in words[place : place + 5])
            continue
        ahead = [each.plain for each in words[place : place + 3]] + ["", ""]
        day, month, length = _DAY.fullmatch(ahead[0]), ahead[1], 2
        if month == "of":
            month, length = ahead[2], 3
        if word.plain in _MONTHS:
            day, month, length = _DAY.fullmatch(ahead[1]), word.plain, 2
        if day and month in _MONTHS:
            for part in str(int(day[1])), f"<{_MONTHS[month]}>":
                yield Token(part, word.start, words[place + length - 1].end)
            place += length
            continue
        is_dated = word.plain in _MONTHS and (is_number(ahead[1]) or len(word.plain) > 3)
        yield word._replace(plain=f"<{_MONTHS[word.plain]}>") if is_dated else word
        place += 1


def _amounts(words: Sequence[Token], text: str) -> Iterator[Token]:
    """Write each number in plain digits, in one piece, and before its currency."""
    place = 0
    while place < len(words):
        start, currency = words[place].start, None
        is_last = place + 1 == len(words)
        if words[place].plain in "$€£₽" and not is_last and is_number(words[place + 1].plain):
            # In `5 € 6 Tage` the sign is the first number's.
            follows_number = place and is_number(words[place - 1].plain)
            if not follows_number or words[place].end == words[place + 1].start:
                currency, place = words[place], place + 1
        plain, length = _amount(words[place : place + 8], text)
        place += length
        yield Token(plain, start, words[place - 1].end)
        if currency:
            yield currency._replace(end=words[place - 1].end)


def _amount(words: Sequence[Token], text: str) -> tuple[str, int]:
    """Return the number that the words start with, or else the first, and how many it takes."""
    first = _digits(words[0].plain)
    if not _AMOUNT.fullmatch(first) or _PRONOUN.match(text, words[0].start):
        return (first if is_number(words[0].plain) else words[0].plain), 1
    value, length = Decimal(first), 1
    for taken, (before, word) in enumerate(pairwise(words), 2):
        if text[before.end : word.start] not in (" ", "-", "\xa0"):
            break
        small = _NUMERALS.get(word.plain, 0)
        if word.plain == "and" and before.plain in _POWERS:
            continue
        if word.plain in _POWERS:
            power = 10 ** _POWERS[word.plain]
            value += (value % power if value > power > value % power > 0 else value) * (power - 1)
        elif small and value >= 20 and not is_number(before.plain):
            if value % 10 ** len(str(small)):
                break
            value += small
        else:
            break
        length = taken
    return (first if length == 1 else f"{value.normalize():f}"), length


def _digits(word: str) -> str:
    """Three digits after a separator are thousands. Other digits are decimals."""
    if word in _NUMERALS:
        return str(_NUMERALS[word])
    unit, _, tens = word.partition("und")
    if tens in _TENS and (ones := 1 if unit == "ein" else _UNITS.get(unit)):
        return str(10 * _TENS[tens] + ones)
    if grouped := _GROUPED.fullmatch(word):
        word = grouped[1].replace(grouped[2], "") + (f".{grouped[3]}" if grouped[3] else "")
    return _NO_DECIMALS.sub("", word.replace(",", "."))
