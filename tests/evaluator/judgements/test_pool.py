import csv
import json
from pathlib import Path

import pytest

from support.command import ragsnap
from support.grades import set_grade
from support.pipelines import SEARCHING, evaluated, lightrag_answer, newest, write, write_cases
from support.web import configured

READING = """
    import json, os, urllib.request

    def retrieve(prompt, top):
        request = urllib.request.Request(
            os.environ["RAGSNAP_SEARCH_URL"] + "/api/v1/search",
            json.dumps({"query": prompt}).encode(),
            {"Content-Type": "application/json"},
        )
        results = json.load(urllib.request.urlopen(request))["results"][:top]
        return {"documents": [{"url": each["url"], "text": each["content"]} for each in results]}
"""


def rows_of(path="judgements.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill_in(grade_of):
    rows = [row | {"grade": grade_of(row)} for row in rows_of()]
    with Path("judgements.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.slow
def test_moved_pages_are_no_drift_in_text_and_none_in_recall_once_judged(standin):
    place = ["alt"]

    def search(seen):
        n = int(seen.json["query"].split()[-1])
        right = {"url": f"https://amt.example/{place[0]}/{n}", "content": f"Die Gebühr ist {n} €."}
        chatter = {"url": f"https://forum.example/{n}", "content": "Никто не знает."}
        return {"results": [chatter, right] if n < 6 else [right, chatter]}

    def experiment(metric, *flags):
        versions = [{"name": "top", "function": "pipeline:retrieve", "matrix": {"top": [1, 2]}}]
        design = {"cases": "cases.json", "snapshot": "s", "metric": metric, "concurrency": 1}
        write("e.yaml", json.dumps(design | {"versions": versions}))
        return ragsnap("experiment", "e.yaml", "--json", *flags).json

    service = configured(standin, search)
    write("pipeline.py", READING)
    cases = [
        {
            "id": f"{n:03}",
            "prompt": f"Frage {n}",
            "expected_documents": [f"https://amt.example/alt/{n}"],
            "expected_text": [f"Gebühr ist {n}"],
        }
        for n in range(16)
    ]
    write("cases.json", json.dumps(cases))
    experiment("recall", "--record")
    place[0] = "neu"
    stale = experiment("recall", "--live")
    (found,) = stale["attributions"]
    assert found["drift"]["delta"] == -10 / 16 and found["unjudged"]["drift"]["high"] >= 0
    assert "32 unjudged pages could put" in found["claim"] and "smaller" not in found["claim"]
    assert list(found["judged"].values()) == [10 / 16, 0.5, 0, 0]
    assert "| Judged now |" in newest("experiment_*.md").read_text(encoding="utf-8")

    calls, now = len(service.seen), ("--now", stale["liveSnapshot"])
    pooled = ragsnap("pool", newest("experiment_*.json"), "-o", "judgements.csv")
    assert "with the same text for 16 pages" in pooled.err
    (found,) = experiment("text_recall", *now)["attributions"]
    assert found["drift"]["delta"] == 0 and "unjudged" not in found["claim"]

    assert len(rows_of()) == 32
    moved = {row["document"]: row["same_as"] for row in rows_of() if row["same_as"]}
    assert moved == {
        f"https://amt.example/neu/{n}": f"https://amt.example/alt/{n}" for n in range(16)
    }
    fill_in(lambda row: "1,0" if "Gebühr" in row["text"] else "0")
    judged = experiment("recall", *now, "--judgements", "judgements.csv")
    (found,) = judged["attributions"]
    assert found["drift"]["delta"] == 0 and set(found["judged"].values()) == {1}
    assert "unjudged" not in found["claim"] + judged["claim"]
    assert "+37.5 points" in stale["claim"] and "+37.5 points" in judged["claim"]
    assert judged["comparisons"][0]["movers"][0]["documents"] == "gained https://amt.example/alt/0"
    assert "32 grades from judgements.csv" in judged["versions"][0]["sources"][-1]
    ragsnap("reproduce", judged["liveReports"][1], "--experiment", "e.yaml")
    assert ragsnap("pool", "reports", "-o", "more.csv", "--json").json["added"] == 0
    assert len(service.seen) == calls


def test_queries_alone_get_their_first_labels_from_lightrags_chunks(standin):
    chunks = {"1.pdf": "=Отпуск: 28 дней", "11.pdf": "Größe " * 9000}
    listed = [{"file_path": f"docs/{name}", "content": text} for name, text in chunks.items()]
    lightrag = standin(lambda _: {"status": "success", "data": {"chunks": listed}})
    cases = write("queries.txt", "Сколько дней отпуска?\n")
    flags = "--url", lightrag.url, "--snapshot", "s"
    assert "--unlabelled" in ragsnap("eval", cases, *flags, "--mode", "record", status=2).err
    evaluated(*flags, "--mode", "record", "--unlabelled", cases=cases)
    ragsnap("pool", "reports")
    first, second = rows_of()
    assert (first["prompt"], first["text"]) == ("Сколько дней отпуска?", "'=Отпуск: 28 дней")
    assert second["text"].endswith("[cut]") and len(second["text"]) < 32_767
    assert Path("judgements.csv").read_bytes().startswith(b"\xef\xbb\xbf")

    set_grade(Path("judgements.csv"), first["case"], "1.pdf", 2)
    summary = evaluated(*flags, "--judgements", "judgements.csv", cases=cases)["summary"]
    assert (summary["avgRecall"], summary["avgPrecision"], summary["avgJudged"]) == (1, 0.5, 0.5)
    assert len(lightrag.queries) == 1


@pytest.fixture
def two_reports(standin):
    write_cases({"Frage": ["right.pdf"]})
    rankings = ["both.pdf", "a.pdf", "right.pdf", "low.pdf"], ["both.pdf", "b.pdf", "right.pdf"]
    for ranking in rankings:
        evaluated("--url", standin(lambda _, files=ranking: lightrag_answer(*files)).url)
    return sorted(Path("reports").glob("*.json"))


def test_the_decisive_pages_come_first_and_nothing_tells_their_version(two_reports):
    ragsnap("pool", *two_reports)
    ragsnap("pool", *reversed(two_reports), "-o", "other.csv")
    assert Path("judgements.csv").read_bytes() == Path("other.csv").read_bytes()
    documents = [row["document"] for row in rows_of()]
    assert (set(documents[:2]), documents[2:]) == ({"a.pdf", "b.pdf"}, ["low.pdf", "both.pdf"])
    assert all(row["text"].startswith("[No text") for row in rows_of())
    assert "4 unjudged pages could put the difference" in ragsnap("compare", *two_reports).out


def test_pooling_again_keeps_grades_notes_and_any_other_file(two_reports):
    write("judgements.csv", "Runde 1\nNotiz;grade;document;case\ngeprüft;2;a.pdf;c0\n")
    found = ragsnap("pool", *two_reports, "--json").json
    assert (found["added"], found["graded"]) == (3, 1)
    lines = Path("judgements.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[0] == "Runde 1" and lines[2].startswith('"geprüft";"2";"a.pdf";"c0";')

    write("budget.csv", "a,b\n1,2\n")
    assert "no judgements file" in ragsnap("pool", "reports", "-o", "budget.csv", status=2).err
    assert Path("budget.csv").read_text(encoding="utf-8") == "a,b\n1,2\n"


def test_texts_come_from_a_snapshot_that_has_grown_since(standin):
    result = {"url": "https://a.example/", "content": "Ein Auszug"}
    configured(standin, lambda _: {"results": [result]})
    write("pipeline.py", SEARCHING)
    for prompt, folder in (("Erste", "first"), ("Zweite", "second")):
        write_cases({prompt: ["https://right.example/"]})
        flags = "--function", "pipeline:retrieve", "--output", folder
        evaluated(*flags, "--snapshot", "s", "--mode", "record")
    assert "has changed since" in ragsnap("pool", "first").err
    assert [row["text"] for row in rows_of()] == ["[Search snippet] Ein Auszug"]
    assert "asks one question in" in ragsnap("pool", "first", "second", status=2).err


def pooled_from(cases, *rankings):
    """Pool one report for each ranking, which maps a document to its text."""
    write("cases.json", json.dumps([{"prompt": "Frage"} | case for case in cases]))
    for ranking in rankings:
        documents = [{"name": name, "text": text} for name, text in ranking.items()]
        write("fixed.py", f"def retrieve(prompt): return {documents!r}")
        evaluated("--function", "fixed:retrieve", cases="cases.json")
    return ragsnap("pool", "reports")


def test_only_a_page_that_reads_like_one_expected_page_is_pointed_out():
    long = "Текст " * 50
    old = {"docs/a.pdf": long, "b.pdf": "Leer", "c.pdf": "Leer"}
    new = {"moved": long, "longer": f"{long}ещё", "either": "Leer", "graded": long}
    write("judgements.csv", "case,document,grade\nq,graded,1\n")
    said = pooled_from([{"id": "q", "expected_documents": ["a.pdf", "b.pdf", "c.pdf"]}], old, new)
    pointed = {row["document"]: row["same_as"] for row in rows_of()}
    assert pointed == {"graded": "", "moved": "docs/a.pdf", "longer": "", "either": ""}
    assert "no `same_as`, such as 'graded'" in said.err


def test_a_case_that_is_left_out_is_named_once_unless_it_expects_nothing():
    cases = [{"id": "t", "expected_text": "Text"}, {"id": "n", "expect_nothing": True}]
    said = pooled_from(cases, {"a": "Text"}, {"b": "Text"})
    assert said.err.count("Left out") == 1
    assert "Left out 1 case scored by text or answer alone: t." in said.err
