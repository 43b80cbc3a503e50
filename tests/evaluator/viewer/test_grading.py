"""A grade that is given in the viewer scores as it would in the sheet of `pool`."""

import html
import json
import random
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ragsnap.evaluator.cases.load import Case
from ragsnap.evaluator.judgements.grades import read_grades
from ragsnap.evaluator.judgements.labels import labelled_cases
from ragsnap.evaluator.judgements.regrading import CaseSheet
from ragsnap.evaluator.judgements.sheet import Sheet, SheetRow, read_entries
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.grades import set_grade
from support.pipelines import SEARCHING, evaluated, newest, write
from support.trajectories import NEWS, RAT, SHOP, reported
from support.viewer import client, viewer
from support.web import configured

JUDGEMENTS = Path("judgements.csv")
OLD, NEW = "https://amt.example/alt", "https://amt.example/neu"
FIXED = "--function", "fixed:retrieve"


@pytest.fixture
def http():
    with viewer() as link, client(link) as opened:
        yield opened


def shown(http, report):
    reply = http.get("/reports/case", params={"a": Path(report).name, "id": "c"})
    assert reply.status_code == 200, reply.text
    return html.unescape(reply.text)


def graded(http, report, document, grade, status=200, **more):
    form = {"document": document, "grade": grade} | more
    reply = http.post("/reports/case", params={"a": Path(report).name, "id": "c"}, data=form)
    assert reply.status_code == status, reply.text
    return html.unescape(reply.text)


def pasted(page):
    (command,) = re.findall("<pre><code>ragsnap (.*?)</code>", page)
    return ragsnap(*shlex.split(command), "--json", status=None).json


def one_case(expected):
    write("cases.yaml", json.dumps([{"id": "c", "prompt": "Кто?", "expected_documents": expected}]))


@pytest.fixture
def moving(standin):
    """Yield a service, and the list whose one item is where its right page is."""
    place = [OLD]

    def search(_):
        pages = {SHOP: "Kaufen!", place[0]: "Die Gebühr ist 5 €."}
        return {"results": [{"url": url, "content": text} for url, text in pages.items()]}

    one_case([OLD])
    write("pipeline.py", SEARCHING)
    return configured(standin, search), place


@pytest.mark.slow
def test_the_pasted_experiment_scores_a_moved_page_as_the_pool_does(http, moving):
    service, place = moving
    versions = [{"name": "top", "function": "pipeline:retrieve", "matrix": {"top": [1, 2]}}]
    file = write(
        "mein Versuch.yaml",
        json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}),
    )
    ragsnap("experiment", file, "--record")
    place[0] = NEW
    live = ragsnap("experiment", file, "--live", "--json").json
    ragsnap("pool", newest("experiment_*.json"), "-o", "pool.csv")
    now, calls = live["liveReports"][1], len(service.seen)

    assert f"It has the text of the expected page {OLD}." in shown(http, now)
    assert "Give it 1, or first mark it as another page" in graded(http, now, NEW, "0", 422)
    for document, grade in ((NEW, 1), (SHOP, 0)):
        page = graded(http, now, document, grade)
        set_grade(Path("pool.csv"), "c", document, grade)
    ours, theirs = (
        {(row.key, row.prompt, row.text, row.same_as, row.grade) for row in read_entries(path)}
        for path in (JUDGEMENTS, Path("pool.csv"))
    )
    assert ours == theirs

    again = pasted(page)
    assert again["attributions"][0]["drift"]["delta"] == 0 and len(service.seen) == calls
    assert [each["means"]["recall"] for each in again["versions"]] == [0, 1]
    assert "--judgements judgements.csv" in shown(http, again["liveReports"][1])


@pytest.mark.slow
def test_an_evaluation_alone_knows_a_moved_page_from_an_earlier_one(http, moving):
    service, place = moving
    for snapshot, place[0] in (("then", OLD), ("now", NEW)):
        flags = "--snapshot", snapshot, "--mode", "record", "--fail-under", "recall=0"
        evaluated("--function", "pipeline:retrieve", "--k=3", *flags)
    again = pasted(graded(http, newest("*.json"), NEW, "1"))
    assert (again["summary"]["avgRecall"], again["configuration"]["k"]) == (1, 3)
    assert again["sources"]["mode"] == "replay" and len(service.seen) == 2
    other = graded(http, newest("*.json"), NEW, "1", twin="shown", other="on")
    assert pasted(other)["summary"]["avgRecall"] == 0.5


def test_a_counted_grade_is_corrected_in_its_own_file_and_a_models_becomes_a_persons(http):
    one_case([RAT])
    write("fixed.py", f"def retrieve(prompt): return {[RAT, SHOP]}")
    rows = f"c,{SHOP},0,m,0,Werbung.\nc,{NEWS},2,,,\n"
    write("my labels.csv", f"case,document,grade,graded_by,model_grade,model_reason\n{rows}")
    assert evaluated(*FIXED, "--judgements", "my labels.csv")["summary"]["avgRecall"] == 0.5
    report = newest("*.json")
    assert "judgements: my labels.csv, 2 grades" in http.get("/reports").text
    page = shown(http, report)
    assert re.findall('name="document" value="(.*?)"', page) == [SHOP, NEWS]
    assert "0, model-labelled (m)" in page and "Werbung." in page

    graded(http, report, SHOP, "1")
    page = graded(http, report, NEWS, "")
    assert re.findall('name="document" value="(.*?)"', page) == [SHOP, NEWS]
    assert "model-labelled" not in page.partition('id="grading"')[2]
    again = pasted(page)
    assert again["summary"]["avgRecall"] == 1 and "models" not in again["judgements"]
    assert not JUDGEMENTS.exists()


def test_a_moved_page_takes_the_case_files_grade_beside_a_models_grades(http):
    one_case([OLD])
    write("fixed.py", f"def retrieve(prompt): return {[NEW, SHOP]}")
    write(JUDGEMENTS, f"case,document,grade,graded_by,same_as\nc,{SHOP},0,m,\nc,{NEW},,,{OLD}\n")
    assert evaluated(*FIXED, "--judgements", JUDGEMENTS)["results"][0]["grades"][OLD] == 3
    assert "Give it 1," in graded(http, newest("*.json"), NEW, "3", 422)
    assert pasted(graded(http, newest("*.json"), NEW, "1"))["summary"]["avgRecall"] == 1


def test_a_report_chooses_no_file_outside_the_folder(http, tmp_path_factory):
    text = f"case,document,grade\nc,{NEWS},1\n"
    outside = write(tmp_path_factory.mktemp("elsewhere") / "j.csv", text)
    one_case([RAT])
    write("fixed.py", f"def retrieve(prompt): return {[SHOP]}")
    evaluated(*FIXED, "--judgements", outside)
    assert "whose grades do not count with another" in graded(http, newest("*.json"), SHOP, "0")
    assert outside.read_text(encoding="utf-8") == text and JUDGEMENTS.exists()


def test_the_same_file_is_known_from_a_folder_above(http):
    reported("old", [], [SHOP])
    report = json.loads(Path("reports/old.json").read_text(encoding="utf-8"))
    used = {"path": f"{Path.cwd().name}/judgements.csv", "hash": "a", "grades": 1}
    write("reports/old.json", json.dumps(report | {"judgements": used}))
    assert "do not count" not in graded(http, "old.json", SHOP, "0")


def test_the_kept_command_holds_no_key(standin):
    one_case([RAT])
    key, url = "geheim0123456789abcdef", standin(lambda _: {"data": {"chunks": []}}).url
    for flags in (["--url", url, "--api-key", key], ["--command", f"true --api-key {key}"]):
        report = evaluated(*flags, "--param", f"token={key}", status=None)
        assert flags[0] in report["command"] and key not in json.dumps(report)


@pytest.mark.parametrize("name", ["grades.xlsx", "reports/old.json/j.csv"])
def test_a_file_that_cannot_be_written_is_named_beforehand(name):
    reported("old", [], [SHOP])
    with viewer(judgements=Path(name)) as link, client(link) as http:
        page = shown(http, "old.json")
    assert "Nothing can be graded." in page and 'aria-pressed="false" disabled' in page


def test_two_viewers_lose_no_grade(http):
    pages = [f"{SHOP}/{n}" for n in range(10)]
    reported("old", [], pages)
    with viewer() as link, client(link) as other, ThreadPoolExecutor(4) as threads:
        list(
            threads.map(lambda n: graded((http, other)[n % 2], "old.json", pages[n], 2), range(10))
        )
        assert "graded 2 elsewhere" in graded(other, "old.json", pages[0], 0, 422, seen="")
    assert {row.document: row.grade for row in read_grades(JUDGEMENTS)} == dict.fromkeys(pages, 2)


@pytest.mark.parametrize("seed", range(8))
def test_no_sequence_of_grades_stops_the_next_evaluation(seed):
    chance, pages = random.Random(seed), [f"{SHOP}/{n}" for n in range(4)]
    case = Case(id="c", prompt="Кто?", expected_documents=[RAT], grades={RAT: 2})
    write(JUDGEMENTS, f"case,document,grade\nc,{NEWS},0\n")
    counted = case
    for _ in range(40):
        sheet, page = Sheet.open(JUDGEMENTS), chance.choice(pages)
        own = CaseSheet.of(counted, sheet.entries(), "contains", is_counted=True)
        assert own.case == case
        twin = chance.choice(["", RAT, *(each for each in pages if each != page)])
        grade = chance.choice([None, 0, 1, 2, 2])
        try:
            sheet.grade(own.graded(SheetRow("c", page, same_as=twin), grade))
        except InputError:
            assert twin
            continue
        sheet.save()
        assert {row.document: row.grade for row in read_grades(JUDGEMENTS)}[page] == grade
        (counted,) = labelled_cases([case], "contains", JUDGEMENTS).cases
