import json

import pytest

from ragsnap.evaluator.present.html import to_html
from ragsnap.evaluator.present.markdown import to_markdown
from ragsnap.evaluator.present.save import fragment_of, page_of, text_of
from ragsnap.evaluator.reports.model import Report
from ragsnap.evaluator.reports.usage import Usage
from support.command import ragsnap
from support.pipelines import evaluated, newest, write, write_cases
from support.viewer import client, viewer


@pytest.fixture
def stored():
    write_cases({"eins": ["pdf"], "zwei": ["a", "b.pdf"], "drei": ["df"]})
    write("f.py", "def retrieve(prompt): return ['a.pdf', 'b.pdf']")
    return evaluated("--function", "f:retrieve")


def in_every_medium(stored):
    report = Report.model_validate(stored)
    write("reports/shown.json", json.dumps(stored))
    with viewer() as link, client(link) as http:
        viewed = http.get("/reports/one?report=shown.json").text
    page = page_of(report)
    return [text_of(report), to_markdown(page), to_html(page), fragment_of(report), viewed]


def test_the_text_of_a_report_is_what_the_command_prints(stored):
    said = ragsnap("eval", "cases.yaml", "--function", "f:retrieve")
    text = text_of(Report.model_validate_json(newest("*.json").read_bytes()))
    assert text.splitlines() == [*said.err.splitlines(), *said.out.splitlines()[:-1]]


def test_warnings_of_one_kind_share_their_advice_and_the_json_keeps_each_sentence(stored):
    alike = [each for each in stored["notices"] if each["code"] == "ambiguous_name"]
    assert [each["values"]["name"] for each in alike] == ["pdf", "df"]
    assert all(f"{each['text']} {each['advice']}" in stored["warnings"] for each in alike)
    for shown in in_every_medium(stored):
        assert (shown.count("matches 2 documents"), shown.count("Spell it out")) == (2, 1)
    del stored["notices"]
    assert all(shown.count("Spell it out") == 2 for shown in in_every_medium(stored))


def test_a_scorer_stands_in_every_medium_and_a_count_is_not_graded(stored):
    for result, words in zip(stored["results"], (17, 40, 3), strict=True):
        result["custom"] = {"words": words}
    stored["summary"] |= {"custom": {"words": 20}, "ceiling": None}
    stored["configuration"]["metric"] = "words"
    console, *pages = in_every_medium(stored)
    assert "words 20.000" in console
    for page in pages:
        assert "20.000" in page and "17.000" in page and "nDCG" in page
        assert not any(grade in page for grade in ("✅", 'pill good">17', "card good", "1700.0%"))


def test_a_target_whose_calls_are_unseen_is_not_named_by_its_upstream():
    def gaps(upstream):
        return Usage(cases=1, unseen_behind=[upstream]).gaps

    assert gaps("lightrag-naive-e076dd") == [
        "The model calls that LightRAG makes itself are not seen."
    ]
    assert gaps("http-v2") == ["The model calls that the target makes itself are not seen."]
