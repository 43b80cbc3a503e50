import pytest

from ragsnap.evaluator.cases.load import Case
from ragsnap.evaluator.comparison.pairs import same_question, scoring_difference
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.metrics.table import METRICS
from ragsnap.evaluator.reports.model import Configuration, JudgeUsed, Report
from ragsnap.evaluator.workflows.experiment_file import metric_for
from ragsnap.traffic.errors import InputError
from support.reports import result, version


def passages(text):
    return [result(f"t{n}", text, expected_text=["30 Tage"]) for n in range(8)]


def only(*versions, metric=None):
    (comparison,) = compare(versions, metric).comparisons
    return comparison


def test_a_metric_is_compared_over_the_cases_that_can_have_it():
    named = result("d", expected_documents=["a.pdf"])
    old = version("old", [*passages("Es sind 14 Tage"), named])
    new = version("new", [*passages("Es sind 30 Tage"), named])
    found = only(old, new, metric="text_recall")
    assert (found.verdict, found.delta, found.cases, found.total_cases) == ("better", 1, 8, 9)
    assert "on the 8 of 9 cases that have it" in found.claim and "But" not in found.claim
    assert found.changed_cases[0].documents == 'gained "30 Tage"'
    assert (only(old, new).metric, only(old, new).cases) == ("recall", 1)
    with pytest.raises(InputError, match=r"old has no abstained scores.*text_recall"):
        only(old, new, metric="abstained")


def test_an_error_invalidates_only_the_metrics_that_its_case_could_have():
    old = version("old", [*passages("nichts"), result("d", expected_documents=["a.pdf"])])
    failed = result("d", error="timed out", expected_documents=["a.pdf"])
    new = version("new", [*passages("30 Tage"), failed])
    assert only(old, new).verdict == "invalid"
    by_text = only(old, new, metric="text_recall")
    assert by_text.verdict == "better" and "timed out" in by_text.warnings[-1]


def test_without_recall_the_default_is_the_first_metric_that_a_case_has():
    assert only(version("a", passages("x")), version("b", passages("y"))).metric == "text_recall"
    cases = [Case(id="a", prompt="p", expected_answer=["30"])]
    assert metric_for(cases, None) == "answer_correct"
    with pytest.raises(InputError, match="set it to answer_correct"):
        metric_for(cases, "recall")


def test_a_gain_in_text_recall_that_came_with_much_more_text_says_so():
    short, long = version("short", passages("x" * 100)), version("long", passages("30 Tage " * 50))
    said = "long retrieved 4.0 times as much text (400 characters a case against 100)"
    assert said in only(short, long).claim and said in only(long, short).claim


def test_the_leaderboard_counts_characters_over_the_cases_of_text_recall():
    nothing = result("n", "x", expect_nothing=True)
    versions = [version(f"v{n}", [*passages("x" * n), nothing]) for n in (100, 400)]
    found = compare(versions, "text_recall")
    sizes = tuple(each.avg_retrieved_characters for each in found.versions)
    assert sizes == found.comparisons[0].characters == (100, 400)


def test_a_mover_quotes_the_answer():
    right, wrong = (
        version(answer, [result("c", answer=answer, expected_answer=["30 Tage"])])
        for answer in ("Es sind 30 Tage.", "Zwei Wochen.")
    )
    assert only(wrong, right).changed_cases[0].documents == 'the answer gained "30 Tage"'
    assert only(right, wrong).changed_cases[0].documents.endswith('and says "Zwei Wochen."')


@pytest.mark.parametrize(
    ("edit", "same"),
    [
        ({"grades": {"a.pdf": 2}}, False),
        ({"grades": {"b.pdf": 0}}, False),
        ({"expected_text": [["31 Tage"]]}, False),
        ({"expected_answer": ["30"]}, False),
        ({"expect_nothing": True}, False),
        ({"expected_text": [["30  TAGE"]]}, True),
        ({"tags": ["hr"]}, True),
    ],
)
def test_every_expectation_is_part_of_the_question_and_no_tag_is(edit, same):
    case = result("c", expected_documents=["a.pdf"], expected_text=["30 Tage"])
    assert same_question(case, case.model_copy(update=edit)) is same


def test_a_setting_bears_only_on_the_metrics_that_use_it():
    def unlike(**settings):
        one = Report(results=[], configuration=Configuration(documents="all"))
        other = Report(results=[], configuration=one.configuration.model_copy(update=settings))
        return {metric for metric in METRICS if scoring_difference(one, other, metric)}

    assert unlike(k=3) == {"ndcg", "judged"}
    of_text = {"text_recall", "answer_correct", "answer_judged", "grounded"}
    assert set(METRICS) - unlike(documents="chunks") == of_text
    assert set(METRICS) - unlike(match="exact") == {*of_text, "abstained"}
    assert unlike(judge=JudgeUsed(model="m")) == {"answer_judged", "grounded"}
