import csv
from pathlib import Path

import pytest

from support.command import ragsnap
from support.pipelines import evaluated, newest, write, write_cases

ALT = "--command", "echo a.pdf", "--label", "alt"
NEU = "--command", "echo b.pdf", "--label", "новая"
JUDGED = "--judgements", "j.csv"


def rows():
    with Path("j.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def pooled(*versions, grade="1", without=()):
    for version in versions:
        evaluated(*version, "--unlabelled", cases="q.txt")
    ragsnap("pool", "reports", "-o", "j.csv")
    graded = [row | {"grade": grade} for row in rows()]
    with Path("j.csv").open("w", encoding="utf-8", newline="") as file:
        columns = [name for name in graded[0] if name not in without]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(graded)


@pytest.fixture(autouse=True)
def queries(here):
    write("q.txt", "Wie lange ist die Frist?\n")


def test_the_top_of_a_report_and_a_floor_on_recall_name_the_pool():
    pooled(ALT)
    floors = "--fail-under", "recall=0.9", "--fail-under", "precision=0.9"
    out = " ".join(ragsnap("eval", "q.txt", *ALT, *JUDGED, *floors).out.split())
    said = "In 1 of 1 case, relevant pages come from a pool of the results of alt."
    assert out.startswith(f"Caution: {said}") and "1.000 by construction" in out
    assert f"recall is 1.0000; the floor is 0.9. {said}" in out and out.count(said) == 2
    for page in ("*.md", "*.html"):
        text = newest(page).read_text(encoding="utf-8")
        assert text.index(said) < text.index("Recall")


def test_every_row_names_every_version_even_one_that_added_no_page():
    pooled(ALT, NEU)
    pooled(("--command", "echo a.pdf", "--label", "=gleich"))
    assert len(rows()) == 2 and len({row["pooled_from"] for row in rows()}) == 1
    report = evaluated(*ALT, *JUDGED, cases="q.txt")
    assert report["judgements"]["pool"]["versions"] == ["=gleich", "alt", "новая"]
    first = newest("*.json")
    evaluated(*NEU, *JUDGED, cases="q.txt")
    err = ragsnap("compare", first, newest("*.json"), "--accept", "live").err
    assert "pool of the results of =gleich, alt, новая" in " ".join(err.split())


def test_a_version_without_a_label_goes_by_its_target():
    pooled(ALT[:2])
    assert "echo a.pdf" in rows()[0]["pooled_from"]


@pytest.mark.parametrize(
    ("without", "said"),
    [
        (["pooled_from"], "versions that the file does not name"),
        (["pooled_from", "prompt", "text"], "If they were pooled from this version's results"),
    ],
)
def test_a_pool_that_names_no_version_is_still_noticed(without, said):
    pooled(ALT, without=without)
    (caution,) = evaluated(*ALT, *JUDGED, cases="q.txt")["sources"]["cautions"]
    assert said in caution


def test_labels_that_owe_no_relevant_page_to_a_pool_get_no_caution():
    write_cases({"q": ["x.pdf"]})
    evaluated(*ALT)
    ragsnap("pool", "reports", "-o", "j.csv")
    write("j.csv", Path("j.csv").read_text(encoding="utf-8-sig").replace('f",""', 'f","0"'))
    write("j.qrels", "c0 0 a.pdf 1\n")
    for file in ("j.csv", "j.qrels"):
        assert evaluated(*ALT, "--judgements", file)["sources"]["cautions"] == []
