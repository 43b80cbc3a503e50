import html
import json
import re
import shutil
from pathlib import Path

import pytest

from ragsnap.evaluator.judgements.grades import read_grades
from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.browsed import chatted, extracted, posted, searched
from support.command import ROOT
from support.pipelines import evaluated, newest, write
from support.trajectories import FORUM, NEWS, PASSAGE, RAT, SHOP, TEXTS, read, reported, search
from support.viewer import client, viewer

ONE, BOTH = {"a": "old.json", "id": "c"}, {"a": "old.json", "b": "new.json", "id": "c"}
JUDGEMENTS = Path("judgements.csv")


@pytest.fixture
def http():
    with viewer() as link, client(link) as opened:
        yield opened


def shown(http, query=BOTH, **more):
    reply = http.get("/reports/case", params=query | more)
    assert reply.status_code == 200, reply.text
    return reply.text.partition("<main")[2]


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def address(page, text):
    return html.unescape(re.search(f'href="([^"]*)">{re.escape(text)}', page)[1])


def graded(http, document, grade, query=ONE, **options):
    form = {"document": document, "grade": grade}
    return http.post("/reports/case", params=query, data=form, **options)


def grades():
    return [(each.case, each.document, each.grade) for each in read_grades(JUDGEMENTS)]


def test_another_query_is_the_pipelines_doing(http):
    reported("old", [search("wer wählt", FORUM, SHOP), read(FORUM)], [FORUM, SHOP])
    reported("new", [search("wer bestimmt", RAT, FORUM), read(FORUM)], [RAT, FORUM])
    page = shown(http)
    assert "The pipeline asked differently. At step 1," in words(page)
    assert re.findall('class="changed">(.*?)<', page) == ["wählt", "bestimmt"]
    assert words(page).count(f"1 {FORUM} 2 {SHOP} lost") == 2  # as returned, and in the search
    assert words(page).count(f"1 {RAT} ★ expected gained 2 {FORUM} ↓ from 1") == 2
    assert f"2 read {FORUM} same in both" in words(page)
    assert "<script" not in page and "<img" not in page and "&lt;img" in page


def test_another_answer_is_the_sources_doing_though_other_requests_follow(http):
    reported("old", [read(SHOP), search("rat", RAT), read(RAT)], [RAT])
    reported("new", [read(SHOP), search("rat", NEWS), read(NEWS)], [NEWS])
    page = shown(http)
    assert "The source answered differently. At step 2, both sent the same request" in words(page)
    assert "They diverge here: answered differently old 2 search rat" in words(page)


def test_what_differs_is_shown_though_query_and_ranking_are_the_same(http):
    for label, asked in (("old", {"topic": "news"}), ("new", {"topic": "law", "days": 3})):
        reported(label, [posted("tavily", "/search", {"query": "q"} | asked, {"results": []})], [])
    assert re.findall('class="changed">(.*?)<', shown(http)) == ["not set", "news", "3", "law"]
    for label, day in (("then", "Montag"), ("now", "Freitag")):
        reported(label, [searched("q", {RAT: f"Der Rat der Stadt tagt am {day}."})], [])
    page = shown(http, a="then.json", b="now.json")
    assert re.findall('class="changed">(.*?)<', page) == ["Montag", "Freitag"]


def test_a_model_that_says_something_else_is_not_called_a_source(http):
    reported("old", [chatted("Wer?", "Der Rat tagt.")], [])
    reported("new", [chatted("Wer?", "Der Chef tagt.")], [])
    assert "The model answered differently." in shown(http)
    assert re.findall('class="changed">(.*?)<', shown(http)) == ["Rat", "Chef"]


def test_an_answer_that_differs_only_in_its_timing_is_no_divergence(http):
    for label, seconds, returned in (("old", 1, RAT), ("new", 2, SHOP)):
        answer = {"results": [{"url": RAT}], "response_time": seconds}
        reported(label, [posted("tavily", "/search", {"query": "q"}, answer)], [returned])
    told = words(shown(http))
    assert "got the same answers. Yet they returned different results." in told
    Path("snapshots/new.ragsnap").unlink()
    told = words(shown(http))
    assert "The source may have answered differently." in told
    assert "The answers are in the snapshot 'new' (id 000000000000), which is not here." in told


@pytest.mark.parametrize(
    ("outcome", "sentence"),
    [("miss", "it missed the snapshot for new."), ("live", "so the cause may lie there.")],
)
def test_the_pipeline_is_not_simply_blamed_after_an_answer_that_is_not_known(
    http, outcome, sentence
):
    reported("old", [search("rat", RAT), read(RAT)], [RAT])
    reported("new", [search("rat", RAT), read(NEWS)], [NEWS], outcomes={1: outcome})
    assert sentence in words(shown(http))


def test_an_errored_version_has_lost_nothing(http):
    reported("old", [search("rat", RAT)], [RAT])
    reported("new", [search("rat", RAT)], [], error="Zeit um")
    assert "Errored Zeit um" in words(shown(http))
    assert ">lost<" not in shown(http)


def test_a_document_opens_its_page_with_the_passage_highlighted(http):
    reported("old", [search("rat", RAT), read(RAT)], [RAT])
    frozen = http.get(address(shown(http, ONE), RAT)).text
    assert f"Устав. <mark>{PASSAGE}</mark>. Конец." in frozen


def test_a_very_long_passage_still_gives_a_link_that_opens(http):
    long = " ".join(f"слово{n}" for n in range(900))
    reported("old", [extracted(RAT, long)], [RAT], expected_text=[[long]])
    assert "<mark>слово0 слово1 " in http.get(address(shown(http, ONE), RAT)).text


def test_a_recorded_agent_is_told_and_its_grades_count_in_the_next_evaluation(http, standin):
    configure_agent(standin(Services(TEXTS)).url)
    write("agent.py", AGENT)
    write("cases.yaml", json.dumps([{"id": "c", "prompt": "Кто?", "expected_documents": [NEWS]}]))
    evaluated(*EVALUATE, "--mode", "record")
    query = {"a": newest("*.json").name, "id": "c"}
    page = shown(http, query)
    assert 'calls search {"query": "Кто?"}' in words(page)
    assert "2 search Кто? ★ last seen here" in words(page)
    assert "Kaufen!" in http.get(address(page, SHOP)).text
    assert "Устав" not in http.get(address(page, SHOP)).text
    graded(http, SHOP, "1", query)
    assert evaluated(*EVALUATE, "--judgements", JUDGEMENTS)["summary"]["avgRecall"] == 0.5


def test_a_long_trajectory_is_paged_and_the_divergence_is_found_on_its_page(http):
    same = [search(f"q{n}", SHOP) for n in range(60)]
    reported("old", [*same, read(RAT)], [RAT])
    reported("new", same, [SHOP])
    page = shown(http)
    assert page.count("same in both") == 50 and 'id="divergence"' not in page
    assert "At its step 61, old sent a request to tavily that new did not" in page
    assert 'id="divergence"' in http.get(address(page, "Go there")).text


def test_previous_and_next_follow_the_list_that_the_case_was_opened_from(http):
    reported("old", [], [RAT], ids=["ёж/1", "x", "ёж #2"])
    page = shown(http, ONE, id="ёж/1", q="ёж")
    assert "Case 1 of 2" in page and "Previous" not in page
    following = http.get(address(page, "Next")).text
    assert "<title>ёж #2" in following and "Previous" in following


def test_a_case_that_one_report_lacks_is_shown_alone(http):
    reported("old", [read(RAT)], [RAT])
    reported("new", [read(RAT)], [RAT], ids=["other"])
    assert "new does not have this case." in shown(http)
    assert http.get("/reports/case", params=BOTH | {"id": "neither"}).status_code == 404
    assert http.get("/reports/case").status_code == 400


def test_a_released_report_opens_and_says_that_it_has_no_steps(http):
    released = ROOT / "tests/fixtures/e83bbd1/experiment/ragcheck_20261225_161958.json"
    case_id = json.loads(released.read_text(encoding="utf-8"))["results"][0]["id"]
    reported("new", [read(RAT)], [RAT], ids=[case_id])
    shutil.copy(released, "reports/old.json")
    assert "no steps for this case: it is from an earlier ragsnap" in shown(http, ONE, id=case_id)
    beside = shown(http, id=case_id)
    assert "Not known" in beside and "differently" not in beside


def test_a_grade_is_saved_changed_and_taken_back(http):
    reported("old", [], [RAT, SHOP])
    assert re.findall('name="document" value="(.*?)"', shown(http, ONE)) == [SHOP]
    for given, saved in (("2", 2), ("0", 0), ("", None)):
        page = graded(http, SHOP, given).text
        assert grades() == [("c", SHOP, saved)]
        assert "".join(re.findall(r'value="(\d)" aria-pressed="true"', page)) == given


def test_a_grade_is_refused_from_elsewhere_and_for_what_is_not_offered(http):
    reported("old", [], [RAT, SHOP])
    assert graded(http, SHOP, "1", headers={"Origin": "https://other.example"}).status_code == 403
    for document, grade in ((RAT, "0"), (NEWS, "1"), (SHOP, "-1"), (SHOP, "x")):
        assert graded(http, document, grade).status_code == 400
    assert graded(http, SHOP, "1", ONE | {"a": "../old.json"}).status_code == 404
    assert not JUDGEMENTS.exists()


@pytest.mark.parametrize(
    "text", ["Name,Preis\nBrot,2\n", f"case,prompt,document,grade\nc,Anders?,{SHOP},1\n"]
)
def test_a_file_that_is_about_something_else_is_named_and_left_alone(http, text):
    reported("old", [], [SHOP])
    write(JUDGEMENTS, text)
    assert "Nothing can be graded. judgements.csv, line" in shown(http, ONE)
    assert graded(http, SHOP, "2").status_code == 422
    assert JUDGEMENTS.read_text(encoding="utf-8") == text


def test_a_released_report_holds_no_command_so_the_flags_are_named(http):
    shutil.copytree(ROOT / "tests/fixtures/e83bbd1/experiment", "reports")
    reported("ragcheck_20261225_161958", [], [RAT, SHOP])
    told = words(shown(http, ONE, a="ragcheck_20261225_161958.json"))
    assert "without recording, and add --judgements judgements.csv" in told


def test_two_statuses_differ_for_sure(http):
    for label, status in (("old", 200), ("new", 404)):
        reported(label, [posted("tavily", "/extract", {"urls": [RAT]}, {}, status)], [])
    for _ in ("with both snapshots", "with one"):
        told = words(shown(http))
        assert "The source answered differently." in told
        assert "the status 200 for old, and 404 for new." in told
        Path("snapshots/new.ragsnap").unlink(missing_ok=True)


def test_a_url_is_shown_in_its_letters_and_graded_as_it_was_returned(http):
    escaped = "https://example.org/%D0%BC%D0%B8%D1%80"
    reported("old", [searched("q", {escaped: "Мир."}), extracted(escaped, "Мир.")], [escaped])
    page = shown(http, ONE)
    assert "%D0" not in words(page) and words(page).count("https://example.org/мир") == 4
    assert re.findall('name="document" value="(.*?)"', page) == [escaped]
