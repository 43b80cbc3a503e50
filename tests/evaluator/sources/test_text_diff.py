import random

import pytest

from ragsnap.evaluator.sources.text_diff import text_diff
from support.browsed import saved, visited
from support.command import ragsnap

WORDS = ["Gebühr", "отпуск", "der", "и", "30", "Straße,", "休暇は二十八日です" * 9]


@pytest.mark.parametrize("seed", range(40))
def test_each_change_is_shown_however_far_into_a_sentence_or_a_page(seed):
    rng = random.Random(seed)
    ends = rng.choice([0, 0.01, 0.5])
    words = [
        f"{rng.choice(WORDS)} {n}" + "." * (rng.random() < ends)
        for n in range(rng.choice([5, 300, 900]))
    ]
    changed, places = list(words), rng.sample(range(len(words)), 3)
    for place in places:
        words[place], changed[place] = f"ALT{place}x {words[place]}", f"NEU{place}x {words[place]}"
    lines = text_diff(" ".join(words), " ".join(changed))
    then, now = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
    assert all(one != other for one, other in zip(then, now, strict=True))
    assert all(len(line) <= 400 for line in lines)
    assert f"ALT{min(places)}x" in then[0] and f"NEU{min(places)}x" in now[0]
    if len(words) > 5:
        assert all(f"NEU{place}x" in "".join(now) for place in places)


def test_a_change_at_the_end_of_a_huge_page_is_shown():
    start = "".join(f"Satz {number}. " for number in range(9000))
    assert text_diff(f"{start}Ja.", f"{start}Nein.") == ["-Ja.", "+Nein."]
    assert text_diff(f"A. {start}Ja.", f"B. {start}Nein.") == ["-A.", "+B.", "-Ja.", "+Nein."]
    assert text_diff(f"{start}Ja.", f"B. {start}Nein.") == ["+B.", "-Ja.", "+Nein."]


@pytest.mark.parametrize(
    ("then", "now", "named"),
    [("30 Euro", "30\xa0Euro", "00A0"), ("für", "fu\u0308r", "0075"), ("Rat", "Ra\xadt", "00AD")],
)
@pytest.mark.parametrize("start", ["", "Wort " * 200])
def test_lines_that_look_the_same_name_the_character(start, then, now, named):
    assert f"[U+{named}]" in text_diff(start + then, start + now)[1]


ARTICLE = "".join(f"<p>Der Stadtrat hat Punkt {n} beraten, und ihn vertagt.</p>" for n in range(30))
PAGE = "<html><head>{}</head><body><article><h1>Rat</h1>" + ARTICLE + "</article>{}</body></html>"


@pytest.mark.parametrize(
    ("head", "rest", "change"),
    [
        ("<title>{}</title>", "", "changed"),
        ("", '<div id="comments"><div class="comment"><p>{}</p></div></div>', "changed"),
        ("", '<aside class="Kommentare"><ul><li>{}</li></ul></aside>', "changed"),
        ("", '<ol class="comment-list"><li><!-- 1 --><b>{}</b></li></ol>', "changed"),
        ("", '<div class="related"><a href="/x">{}</a></div>', "around"),
        ("<script>{}</script>", "<nav>{}</nav><footer>{}</footer><!-- {} -->", None),
    ],
)
def test_a_page_whose_text_differs_is_never_called_unchanged(head, rest, change):
    for name, said in (("a", "Стоит 30"), ("b", "Стоит 45")):
        saved(name, visited("https://a.example/", PAGE.format(head, rest).replace("{}", said)))
    found = ragsnap("snapshot", "diff", "a", "b", "--json").json
    counts = [found[kind] for kind in ("changed", "around", "unchanged")]
    assert counts == [change == kind for kind in ("changed", "around", None)]
    listed = [(page["change"], page["diff"]) for page in found["pages"]]
    assert listed == ([(change, ["-Стоит 30", "+Стоит 45"])] if change else [])
    said = ragsnap("snapshot", "diff", "a", "b").out
    assert ("1 page differs only outside" in said) == (change == "around")
