import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ragsnap.evaluator.matching.passages import Searchable, plain_words


def marked(passage, text):
    span = Searchable(text).find([passage])
    return span and text[span.start : span.end]


@pytest.mark.parametrize(
    ("passage", "found"),
    [
        ("30 Tage", "30\xa0TAGE"),
        ("30 Tage", "30\r\n  Tage"),
        ("Straße", "STRASSE"),
        ("Kündigung", unicodedata.normalize("NFD", "Kündigung")),
        ("Kündigung", "Kün\xaddi\xadgung"),
        ("Kündigung", "Kündi\xad\ngung"),
        ("Kündigungsfrist beträgt", "Kündigungs-\nfrist beträgt"),
        ("Kündigungsfrist", "KÜNDIGUNGS- \r\n  FRIST"),
        ("Kündigungs-\nfrist", "Kündigungsfrist"),
        ("Kündigungs- frist", "Kündigungs-\nfrist"),
        ("договор", "дого-\nвор"),
        ("well-known notice", "well-\nknown no-\ntice"),
        ("Baden-Baden", "Baden-\nBaden"),
        ("und Ausgang", "und Aus-\ngang"),
        *[(passage, "30 Tage") for passage in ("„30 Tage“", "«30 Tage»", '"30 Tage"', "30 Tage.")],
        ('ООО "Ромашка" платит', "ООО «Ромашка» платит"),
        *[("Peter's", f"Peter{mark}s") for mark in "’ʼ´"],
        *[("1990-1994", f"1990{dash}1994") for dash in "–—‑"],
        ("finden", "ﬁnden"),
        ("ещё", "ЕЩЕ"),
        ("еще", unicodedata.normalize("NFD", "ещё")),
        ("z.B.", "z. B."),
        ("10 %", "10%"),
        ("1 500", "1\u202f500"),
        ("1500", "1 500"),
        ("3.5", "３．５"),
        ("CO2", "CO₂"),
        ("und ...", "und…"),
        ("서울", unicodedata.normalize("NFD", "서울")),
        ("ガス", "ｶﾞｽ"),
        ("Maße", "Masse"),
        ("замок", "за\u0301мок"),
        ("ЗА\u0301МОК", "замок"),
        ("все", "всѐ"),
        ("трехлетний", "трё\u0300хле\u0301тний"),
        ("-5 Grad", "−5 Grad"),
        ("-1500", "–1 500"),
        ("1 1/2", "1½"),
        ("1½", "1 ½"),
        ("10^-3", "10⁻³"),
        ("3-5", "3 - 5"),
    ],
)
def test_the_way_of_writing_does_not_count(passage, found):
    assert marked(passage, f"Vorher ({found}), nachher.") == found


@pytest.mark.parametrize(
    ("passage", "text"),
    [
        ("Rat", "Der Betriebsrat tagt."),
        ("Rat", "Der Betriebs\xadrat tagt."),
        ("Rat", "Der Betriebs-\nrat tagt."),
        ("35", "3-\n5"),
        ("Einund", "Ein-\nund Ausgang"),
        ("3.", "3.5"),
        ("ход", "Доход вырос."),
        ("мой", "мои"),
        ("schon", "schön"),
        ("30 Tage", "130 Tage"),
        ("3", "3,5 Tage"),
        ("5 Tage", "3,5 Tage"),
        ("500 Euro", "1.500 Euro"),
        ("500 рублей", "1 500 рублей"),
        ("1", "1\xa0500"),
        ("11", "1½"),
        ("102", "10²"),
        *[("5 Grad", f"bei {minus}5 Grad") for minus in ("-", "−", "–", "(-", "**-", "-9...-")],
        ("5 Grad", "-5 Grad"),
        ("-5 Grad", "3-5 Grad"),
        ("-5 Grad", "- 5 Grad"),
        ("1 500", "-1 500"),
        *[(part, whole) for part in "12" for whole in ("1½", "1 ½", "½", "1/2", "1 1/2")],
        ("½", "1½"),
        ("11/2", "1½"),
        *[(part, whole) for part in ("10", "2") for whole in ("10²", "10⁻²", "10^2")],
        ("500 Franken", "1'500 Franken"),
        ("ab 9", "ab 9:30"),
        ("cafe", "cafe\u0301"),
        ("гавол", "ѓавол"),
        ("12", "B12"),
        ("30天", "有130天"),
        ("कम", "कमी"),
        ("ก", "กิน"),
        ("\xad", "Kün\xaddigung"),
    ],
)
def test_a_passage_keeps_to_words_and_numbers(passage, text):
    assert marked(passage, text) is None


@pytest.mark.parametrize(
    ("passage", "text", "found"),
    [
        ("蒸汽机", "瓦特改良了蒸汽机。", "蒸汽机"),
        ("蒸汽机", "瓦特改良了蒸\n汽机。", "蒸\n汽机"),
        ("1769", "于1769年", "1769"),
        ("ข้าว", "กินข้าวแล้ว", "ข้าว"),
        ("서울", "서울은 수도다", "서울"),
        ("be-known Frist", "„Kün-\ndigung“ be-\nknown Frist.", "be-\nknown Frist"),
        ("Frist", "„Die“ Kün-\ndigung’s «Frist»", "Frist"),
        ("300", "Im Jahr 2015 300 Gäste", "300"),
        ("1990", "Das war 1990. 12 Tage später", "1990"),
        ("Rat", "Betriebsrat und RAT", "RAT"),
        *[("5 Grad", f"{lead}5 Grad", "5 Grad") for lead in ("3-", "3–", "3°-", "3 - ", "- ", "+")],
        ("5. Mai", "3.-5. Mai", "5. Mai"),
        ("19", "COVID-19", "19"),
        ("2024", "2023/2024", "2024"),
        ("2024", "5/2024", "2024"),
        ("ISO 9001", "ISO 9001:2015", "ISO 9001"),
        ("Tage", "-1½ oder 10² Tage", "Tage"),
    ],
)
def test_a_passage_is_found_where_it_stands(passage, text, found):
    assert marked(passage, text) == found


def test_any_wording_will_do():
    assert Searchable("dreißig Tage").find(["30 Tage", "Dreißig Tage"]) == (0, 12)


@given(st.text())
def test_any_text_with_words_is_found_in_itself(text):
    assert (Searchable(text).find([text]) is not None) == bool(plain_words(text))


def test_bold_type_in_a_page_does_not_part_a_passage():
    text = "Die Frist beträgt **sechs** Monate."
    start, end = Searchable(text).find(["beträgt sechs Monate"])
    assert text[start:end] == "beträgt **sechs** Monate"
