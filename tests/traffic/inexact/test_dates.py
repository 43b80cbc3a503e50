import random

from ragsnap.traffic.inexact import dates

PIECES = [
    *("1", "5", "05", "12", "31", "99", "123", "2026", "20261205", "14:03", "9:41:07", "5.12.2026"),
    *("Dec", "SEPTEMBER", "ſep", "März", "декабря", "Сентября", "may", "Sa", "Monday", "суббота"),
    *("th", "го", "е", "of", "the", "den", "um", "T", "pm", "UTC", "г.", "x"),
]
GAPS = ["", "", " ", " ", " ", "  ", "\xa0", "\n", ".", ". ", ".  ", ", ", "-", "/", ":", "_"]


def test_the_quick_look_at_a_number_passes_over_no_date(monkeypatch):
    pick = random.Random(28)
    texts = [
        "".join(pick.choice(PIECES) + pick.choice(GAPS) for _ in range(8)) for _ in range(5000)
    ]
    found = list(map(dates.mentions, texts))
    monkeypatch.setattr(dates, "_may_be_first_number", lambda *_: True)
    assert found == list(map(dates.mentions, texts))
    assert sum(bool(each.days) for several in found for each in several) > 2000
