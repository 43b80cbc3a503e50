import html
import json
import re
import shutil
from pathlib import Path

import pytest

from ragsnap.evaluator.reports.model import JudgementsUsed
from ragsnap.evaluator.reports.sources import Sources, UpstreamSources
from support.command import ragsnap
from support.pipelines import evaluated, write
from support.reports import result, saved, scoring, version
from support.viewer import client, viewer

RELEASED = Path(__file__).parents[2] / "fixtures" / "e83bbd1"
PAIR = {"a": "00.json", "b": "01.json"}


@pytest.fixture
def http():
    with viewer() as link, client(link) as opened:
        yield opened


def words(reply, status=200):
    assert reply.status_code == status, reply.text
    body = reply.text.partition("<main")[2]
    assert "`" not in body
    body = re.sub("</?code>", "`", body)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def listed(reply):
    """Return the ids of the cases on a page."""
    return re.findall(r'<a href="/reports/case[^"]*">([^<]*)</a>', reply.text)


def evaluate(name, *flags):
    evaluated("--function", "pipeline:retrieve", "--label", name, "-o", f"run/{name}", *flags)
    Path("reports").mkdir(exist_ok=True)
    next(Path("run", name).glob("*.json")).rename(f"reports/{name}.json")


def compared_as_by_the_command(http, a, b):
    page = words(http.get("/reports/compare", params={"a": a, "b": b}))
    said = ragsnap("compare", f"reports/{a}", f"reports/{b}", "--json", status=None).json
    assert f"{said['verdict'].capitalize()}. {said['claim']}" in page
    assert f"Won {said['wins']} Lost {said['losses']}" in page
    for line in said["reasons"]:
        assert line in page
    warnings = [each for each in said["notices"] if each["level"] == "warning"]
    assert [each["sentence"] for each in warnings] == said["warnings"]
    for each in warnings:
        assert each["text"] in page and each["advice"] in page
    return page


def test_an_empty_folder_names_the_command_that_fills_it(http):
    assert "ragsnap eval" in words(http.get("/"))
    assert "A trend needs two reports" in words(http.get("/reports/trend"))


def test_the_list_has_the_newest_first_and_names_a_damaged_file(http):
    old = scoring("Ёлка", [1, 0], timestamp="2026-01-02T03:04:05Z")
    new = scoring("<b>neu</b>", [1, 1], timestamp="2026-02-02T03:04:05+01:00")
    saved([old, new], "reports")
    write("reports/torn.json", '{"results": [')
    page = words(http.get("/reports"))
    assert page.index("<b>neu</b> 2026-02-02 02:04") < page.index("Ёлка 2026-01-02 03:04")
    assert "1 file cannot be read" in page
    assert "torn.json" in page
    found = words(http.get("/reports", params={"q": "елка"}))
    assert ("Ёлка" in found, "neu" in found) == (True, False)


def test_a_report_that_is_written_again_is_read_again(http):
    saved([scoring("eins", [1])], "reports")
    assert listed(http.get("/reports/one?report=00.json")) == ["c0"]
    saved([scoring("eins", [1, 0])], "reports")
    assert listed(http.get("/reports/one?report=00.json")) == ["c0", "c1"]


def test_one_snapshot_rules_the_sources_out_and_a_changed_one_does_not(
    http, cases, search, standin
):
    evaluate("first", "--snapshot", "web", "--mode", "record")
    evaluate("again", "--snapshot", "web")
    assert "Not the sources." in compared_as_by_the_command(http, "first.json", "again.json")

    moved = standin(lambda _: {"results": [{"url": "https://example.org/c.pdf"}]})
    write("ragsnap.yaml", f"upstreams: {{search: {{url: '{moved.url}', preset: srezai}}}}")
    evaluate("later", "--snapshot", "later", "--mode", "record")
    page = compared_as_by_the_command(http, "first.json", "later.json")
    assert "It may be the sources. 'search' answered 2 requests differently" in page
    assert "Confounded." in page
    assert "See what differs between the two snapshots" in page
    worse_first = compared_as_by_the_command(http, "later.json", "first.json")
    usage = worse_first.partition("Usage per case")[2]
    assert usage.index("later") < usage.index("first")


def test_reports_that_know_no_sources_do_not_rule_them_out(http):
    saved([scoring("alt", [0] * 12), scoring("neu", [1] * 12)], "reports")
    page = compared_as_by_the_command(http, "00.json", "01.json")
    assert "Better." in page
    assert "The sources cannot be ruled out." in page


@pytest.mark.parametrize(
    ("asked", "checked"),
    [
        ("q", "same answers to the 1 recorded request that both sent"),
        ("r", "no answer was compared"),
    ],
)
def test_only_what_was_checked_is_said_of_the_sources(http, asked, checked):
    def side(label, request):
        upstreams = {
            "search": UpstreamSources(counts={"hit": 2}, answers={request: "x", label: "y"}),
            "llm": UpstreamSources(counts={"hit": 1}, answers={"prompt": label}, model=True),
        }
        return scoring(label, [1], sources=Sources(observed=True, upstreams=upstreams))

    saved([side("alt", "q"), side("neu", asked)], "reports")
    assert checked in words(http.get("/reports/compare", params=PAIR))


def test_a_case_that_was_only_graded_is_not_called_edited(http):
    judged = scoring("neu", [1] * 3, judgements=JudgementsUsed(path="j.csv", hash="a", grades=1))
    judged.report.results[0].grades = {"exact:x": 0}
    judged.report.results[1].prompt = "Anders?"
    saved([scoring("alt", [0] * 3), judged], "reports")
    page = words(http.get("/reports/compare", params=PAIR))
    assert "Recall on each version's own cases, of which 1 can be paired" in page
    assert page.count("grade this case differently") == page.count("The case was edited") == 1
    assert "Recall on 3 paired cases" in words(http.get("/reports/compare?a=00.json&b=00.json"))


def test_an_experiment_has_the_time_that_its_content_says(http):
    name = "experiment_20261225_161958.json"
    found = json.loads((RELEASED / "experiment" / name).read_bytes())
    write(f"reports/{name}", json.dumps(found))
    assert "Time unknown" in words(http.get("/reports/experiment", params={"report": name}))
    write(f"reports/{name}", json.dumps(found | {"timestamp": "2026-01-02T03:04:05+01:00"}))
    assert "2026-01-02 02:04" in words(http.get("/reports"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "x.json is empty. Restore the file"),
        ('{\n"results": [', "x.json, line 2: the JSON is cut off or damaged here. Restore"),
        ("[1]", "or RAGChecker: its content should be a JSON object."),
        ('{"name": "x"}', "or RAGChecker: it has no"),
        ('{"results": [1]}', "should be a JSON object."),
    ],
)
def test_a_damaged_report_gets_its_cause_here_and_in_the_terminal(http, text, message):
    write("reports/x.json", text)
    assert message in words(http.get("/reports/one?report=x.json"), 422)
    assert message in ragsnap("trace", "reports/x.json", status=2).err


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({}, ["Straße", "ёж", "same", "broken"]),
        ({"show": "won"}, ["Straße"]),
        ({"show": "lost"}, ["ёж"]),
        ({"show": "errored"}, ["broken"]),
        ({"tag": "право"}, ["ёж", "same"]),
        ({"tag": "право", "show": "won"}, []),
        ({"q": "STRASSE"}, ["Straße"]),
        ({"q": "frage ЕЖ"}, ["ёж"]),
        ({"sort": "change"}, ["ёж", "same", "Straße", "broken"]),
    ],
)
def test_the_cases_of_a_comparison_are_filtered(http, query, ids):
    def side(label, found, error=None):
        tags = {"same": ["право"], "Straße": [], "ёж": ["право"]}
        results = [
            result(name, document=document, tags=tags[name], expected_documents=["a.pdf"])
            for name, document in zip(tags, found, strict=True)
        ]
        return version(label, [*results, result("broken", error=error, expected_documents="a.pdf")])

    before = side("alt", ["a.pdf", "x.pdf", "a.pdf"])
    saved([before, side("neu", ["a.pdf", "a.pdf", "x.pdf"], "timed out")], "reports")
    reply = http.get("/reports/compare", params=PAIR | query)
    assert listed(reply) == ids
    assert "Invalid. Nothing may be claimed" in words(reply)
    assert ("gained a.pdf" in words(reply)) == ("Straße" in ids)


def test_cases_are_sorted_across_their_pages(http):
    saved([scoring("viele", [n / 120 for n in range(120)])], "reports")
    reply = http.get("/reports/one?report=00.json&sort=-recall&page=3")
    assert listed(reply) == [f"c{n}" for n in range(19, -1, -1)]
    assert "101 to 120 of 120" in words(reply)


def test_the_trend_follows_one_label_as_the_command_does(http):
    nights = [
        scoring(label, [recall] * 12, timestamp=f"2026-01-0{day}T00:00:00Z")
        for day, (label, recall) in enumerate([("nacht", 1), ("probe", 0.5), ("nacht", 0)], 1)
    ]
    saved(nights, "reports")
    assert "2026-01-02 00:00 probe" in words(http.get("/reports/trend"))
    page = words(http.get("/reports/trend?label=nacht"))
    assert "2026-01-03 00:00 nacht worse 0.000" in page
    assert "probe" not in page.partition("Verdict")[2]


def test_a_wrong_address_and_a_damaged_experiment_say_what_to_do(http):
    write("reports/experiment_1.json", '{"versions": [')
    assert "run the experiment again" in words(http.get("/reports"))
    for address, advice in {
        "/reports/experiment?report=experiment_1.json": "Restore the file, or run",
        "/report": "The viewer has no page at /report. Check the address.",
        "/reports/one?report=gone.json": "Choose one under Reports.",
        "/snapshots/one?snapshot=gone": "Choose one under Snapshots.",
    }.items():
        reply = http.get(address)
        assert reply.is_client_error and advice in reply.text


def test_a_released_report_opens_and_says_what_it_lacks(http):
    shutil.copytree(RELEASED / "experiment", "reports")
    name = "ragcheck_20261225_161958.json"
    reply = http.get("/reports/one", params={"report": name})
    assert len(listed(reply)) == len(json.loads(Path("reports", name).read_bytes())["results"])
    assert "This report has no steps" in words(reply)
    assert "Its snapshot is not here" in words(reply)


def test_an_experiment_leads_to_its_cases_and_says_when_a_report_is_gone(http):
    shutil.copytree(RELEASED / "experiment", "reports")
    address = "/reports/experiment?report=experiment_20261225_161958.json"
    assert address in http.get("/reports").text
    reply = http.get(address)
    found = json.loads(Path("reports/experiment_20261225_161958.json").read_bytes())
    assert found["comparisons"][0]["claim"] in words(reply)
    assert listed(http.get(html.unescape(re.search('/reports/compare[^"]*', reply.text)[0])))

    Path("reports/ragcheck_20261225_161959.json").unlink()
    assert "reports are not in its folder" in words(http.get(address))


@pytest.mark.parametrize(
    ("address", "status", "message"),
    [
        ("one", 400, "The address names no report."),
        ("one?report=../outside.json", 404, "There is no report ../outside.json"),
        ("one?report=00.json&page=x", 400, "`page` in the address must be a number."),
        ("one?report=00.json&show=x", 400, "`show` in the address must be one of won"),
        ("one?report=00.json&sort=x", 400, "`sort` in the address must be one of recall"),
        ("compare?a=00.json", 400, "A comparison needs two reports."),
        ("compare?a=00.json&b=01.json&metric=ndcg", 422, "alt has no ndcg scores."),
        ("experiment?report=00.json", 422, "is not what `ragsnap experiment` writes."),
    ],
)
def test_a_wrong_address_gets_one_message(http, address, status, message):
    first, _ = saved([scoring("alt", [0]), scoring("neu", [1])], "reports")
    shutil.copy(first, "outside.json")
    assert message in words(http.get(f"/reports/{address}"), status)
