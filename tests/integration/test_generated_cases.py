"""Generated cases name files and quote passages just as the real LightRAG holds them."""

import re
from pathlib import Path
from unicodedata import normalize

import pytest

from support.command import ragsnap
from support.documents import docx, pdf
from support.judge import StandInJudge
from support.lightrag import lightrag, model
from support.pipelines import evaluated

pytestmark = pytest.mark.integration


def write_case(_, data):
    fact = re.search(r"\w+ (\d+) \w+ (\d+ \w+)", " ".join(data["text"].split()))
    asking = "Сколько стоит" if "рубл" in fact[2] else "Wie teuer ist"
    return {"question": f"{asking} {fact[1]}?", "passage": fact[0], "answer": fact[2]}


def test_lightrag_holds_every_generated_name_and_passage(standin, here):
    from docx import Document
    from openpyxl import Workbook
    from pptx import Presentation

    Path("docs/Büro").mkdir(parents=True)
    files = {
        "vertrag.md": "Gebühr 1 beträgt\r\n11 Euro.".encode("utf-16"),
        "Büro/arbeitsvertrag.md": "Gebühr 2 beträgt 12 Euro.".encode(),
        normalize("NFD", "Отчёт.docx"): docx("Услуга 3 стоит 13 рублей."),
        "Prüfung.PDF": pdf("Posten 4 kostet 14 Euro."),
        "seite.html": "<html><body><p>Услуга 5 стоит 15 рублей.</p></body></html>".encode(),
    }
    for name, content in files.items():
        Path("docs", name).write_bytes(content)
    slides, book, letter = Presentation(), Workbook(), Document()
    slides.slides.add_slide(
        slides.slide_layouts[0]
    ).shapes.title.text = "Preise:\vGebühr 6 ist 16 Euro"
    slides.save("docs/folien.pptx")
    book.active.append(["Услуга", 7, None, "стоит", "17 рублей"])
    book.save("docs/цены.xlsx")
    row = letter.add_table(1, 2).rows[0]
    row.cells[0].text, row.cells[1].text = "Preise\nGebühr 8", "beträgt 18 Euro"
    letter.save("docs/tabelle.docx")

    with StandInJudge(write_case) as judge:
        judge.configure()
        ragsnap("cases", "generate", "docs", "-n", 8)
    with lightrag(here / "server", f"{standin(model).url}/v1", COSINE_THRESHOLD="-1") as url:
        ragsnap("ingest", "docs", "--sync", "--url", url)
        flags = "--url", url, "--query-mode", "naive"
        for way in (["--endpoint", "query"], ["--columns", "expected_answer="]):
            results = evaluated(*flags, *way)["results"]
            assert [(each["recall"], each["textRecall"]) for each in results] == [(1, 1)] * 8
            assert {each["precision"] for each in results} == {1 / 8}
