"""`--judge`, as users run it."""

import json
import random
from pathlib import Path

import pytest

from ragsnap.evaluator import compare, evaluate
from ragsnap.evaluator.judge.evidence import MOST_CHARACTERS, within_limit
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.judge import StandInJudge
from support.pipelines import newest, write
from support.viewer import client, viewer

TEXT = "Die Probezeit dauert sechs Monate."
DENIAL = "Nein, nicht sechs Monate, sondern drei <b>"
ANSWERS = {"eins": "Ein halbes Jahr.", "zwei": DENIAL, "три": "Не знаю."}
CASES = [{"id": name, "prompt": name, "expected_answer": "sechs Monate"} for name in ANSWERS]
LABEL = "model-labelled (stand-in)"


def by_rule(schema, data):
    answer = data["answer"]
    is_right = "halbes" in answer
    if schema == "AnswerJudged":
        return {"reason": f"Verglichen: {answer}", "agrees": is_right}
    verdict = "supported" if is_right and data["retrieved_text"] else "unsupported"
    return {"reason": f"Belegt? {answer}", "verdict": "declines" if "знаю" in answer else verdict}


@pytest.fixture
def judge(here):
    with StandInJudge(by_rule) as found:
        found.configure()
        yield found


def answering(answer, text=TEXT):
    return {"documents": [{"url": "vertrag.pdf", "text": text}], "answer": answer}


def pipeline(prompt):
    return answering(ANSWERS[prompt])


@pytest.fixture
def service(judge, standin):
    def reply(seen):
        return answering(ANSWERS["eins" if seen.json.get("better") else seen.json["q"]])

    found = standin(reply)
    http = {"url": found.url, "documents": "$.documents[*].url", "text": "$.documents[*].text"}
    http["answer"] = "$.answer"
    old, new = ({"http": http | {"body": {"q": "{prompt}", "better": each}}} for each in (0, 1))
    write("target.yaml", json.dumps(old))
    write("cases.yaml", json.dumps(CASES))
    versions = [{"name": "alt", **old}, {"name": "neu", **new}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    return found


def run(*flags, status=0):
    return ragsnap("eval", "cases.yaml", "--target", "target.yaml", *flags, status=status)


def recorded(*flags, status=0):
    return run("--snapshot", "s", "--mode", "record", *flags, status=status)


def test_the_judge_goes_by_meaning_where_text_matching_errs(judge):
    report = evaluate(CASES, pipeline, judge=True, label="geheim")
    assert [each.answer_correct for each in report.results] == [0, 1, 0]
    assert [each.answer_judged for each in report.results] == [1, 0, 0]
    assert [each.grounded for each in report.results] == [1, 0, 1]
    assert report.configuration.metric == "answer_judged"
    assert report.rows()[1]["grounded_reason"] == f"Belegt? {DENIAL}"
    assert report.results[0].judged_text == [TEXT]
    assert [(each.code, each.values) for each in report.notices] == [("declined", {"cases": 1})]
    sent = json.dumps([each.json for each in judge.seen])
    assert "geheim" not in sent and "vertrag" not in sent


def test_text_matching_names_the_judge_once_and_asks_none(judge):
    report = evaluate(CASES, pipeline)
    assert str(report).count("--judge") == 1
    assert "model-labelled" not in str(report) and "modelLabelled" not in report.as_json()
    assert str(compare(report, report, accept="live")).count("--judge") == 1
    assert judge.calls == 0


def test_every_medium_names_the_model_and_gives_the_reasons(service):
    done = recorded("--judge", "--junit", "j.xml", "--fail-under", "grounded=0.5")
    assert f"Answer judged 0.333 {LABEL}" in done.out
    assert f"the floor is 0.5. It is {LABEL}." in done.out
    assert "6 calls made" in done.err
    path = newest("ragcheck*.json")
    summary = json.loads(path.read_bytes())["summary"]
    assert summary["modelLabelled"] == {"answerJudged": ["stand-in"], "grounded": ["stand-in"]}
    files = path.with_suffix(".md"), path.with_suffix(".html"), Path("j.xml")
    texts = [each.read_text(encoding="utf-8").replace("\\", "") for each in files]
    texts += [ragsnap("trace", path, *case).out for case in ((), ("zwei",))]
    with viewer() as link, client(link) as web:
        assert LABEL in web.get("/reports").text
        pages = [
            web.get("/reports/one", params={"report": path.name}).text,
            web.get("/reports/case", params={"a": path.name, "id": "zwei"}).text,
        ]
    for text in texts + pages:
        assert LABEL in text and "Verglichen: Nein" in text
    assert all("drei <b>" not in text for text in (texts[1], *pages))
    row = ragsnap("trace", path, "zwei", "--json").json
    assert row["reasons"]["grounded"] and row["modelLabelled"] == summary["modelLabelled"]


def test_recall_from_a_models_grades_is_labelled_too(service):
    write("j.csv", "case,document,grade,graded_by\neins,vertrag.pdf,2,qwen\n")
    done = run("--judgements", "j.csv", "--fail-under", "recall=1")
    lines = [line for line in done.out.splitlines() if "model-labelled (qwen)" in line]
    assert any("Recall 1.000" in line for line in lines) and any("floor" in x for x in lines)
    assert not any("Answer correct" in line for line in lines)


def test_grades_leave_the_sources_alone_and_are_reproduced_without_the_model(judge, service):
    plain = recorded("--json").json
    judged = run("--snapshot", "s", "--judge", "--json", "-o", "judged").json
    assert judged["sources"]["snapshot"] == plain["sources"]["snapshot"]
    assert judged["summary"]["usage"] == plain["summary"]["usage"]
    judge.stop()
    assert "0 calls made, 6 replayed" in run("--snapshot", "s", "--judge").err
    path = newest("ragcheck*.json", "judged")
    assert ragsnap("reproduce", path).out == "identical\n"

    judged["results"][1]["answerJudged"] = 1
    write("edited.json", json.dumps(judged))
    assert "zwei: answer_judged 1.0 → 0.0" in ragsnap("reproduce", "edited.json", status=1).out
    judge.configure(judge={"snapshot": "empty"})
    assert "the judge's snapshot has none" in ragsnap("reproduce", path, status=1).out
    write("rubric.txt", "Sei streng.")
    judge.configure(judge={"rubrics": {"grounded": "rubric.txt"}, "model": "another"})
    assert ragsnap("reproduce", path, "--json").json["notRecomputed"] == ["grounded"]
    Path("ragsnap.yaml").unlink()
    assert "Not recomputed: answer_judged, grounded" in ragsnap("reproduce", path).out


@pytest.mark.parametrize("fault", [400, "Note 3!", {"reason": "", "agrees": "ja"}])
def test_a_judge_that_fails_errors_the_case_and_is_asked_again(judge, fault):
    judge.answer = lambda schema, data: fault if DENIAL in data.values() else by_rule(schema, data)
    report = evaluate(CASES, pipeline, judge=True)
    assert [each.id for each in report.errored] == ["zwei"]
    assert report.results[1].scores == {} and report.summary.avg_answer_judged == 0.5
    judge.answer, judge.asked = by_rule, []
    again = evaluate(CASES, pipeline, judge=True)
    assert not again.errored and len(judge.asked) == 2
    assert compare(report, again).verdict == "invalid"


def test_a_short_budget_goes_to_whole_cases_and_is_resumed(judge, service):
    assert "at most 6 calls" in recorded("--judge", "--dry-run").out
    assert not service.seen
    done = recorded("--judge", "--max-calls", "4", status=1)
    assert "2 of 3 scored" in done.out and "--max-calls 4" in done.err
    needed = run("--snapshot", "s", "--judge", "--dry-run", "--json", "-o", "none").json
    assert needed == {"model": "stand-in", "needed": 2, "recorded": 4, "exact": True}
    assert judge.calls == 4 and not Path("none").exists()
    run("--snapshot", "s", "--judge")
    assert judge.calls == 6


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--metric", "answer_judged"], "Add --judge"),
        (["--fail-under", "grounded=0.5"], "Add --judge"),
        (["--max-calls", "3"], "Add --judge"),
        (["--dry-run"], "Add --judge"),
        (["--judge", "--snapshot", "judge", "--mode", "record"], "is the judge's"),
        (["--judge", "--config", "bare.yaml"], "No judge is set"),
    ],
)
def test_a_mistake_costs_no_quota(judge, service, flags, words):
    write("bare.yaml", "upstreams: {}")
    assert words in run(*flags, status=2).err
    assert not service.seen and not judge.calls


def test_a_target_that_cannot_answer_is_refused(judge, cases, lightrag):
    done = ragsnap("eval", "cases.yaml", "--url", lightrag.url, "--judge", status=2)
    assert "no answer to judge" in done.err and not lightrag.seen


def test_grades_of_another_model_or_rubric_are_never_compared(judge, service):
    run("--judge", "-o", "first")
    first = newest("ragcheck*.json", "first")
    assert f"It is {LABEL}." in run("--judge", "--baseline", first).out
    write("rubric.txt", "Sei streng.")
    others = {"model": "other"}, {"rubrics": {"answer_judged": "rubric.txt"}}
    for number, other in enumerate(others):
        judge.configure(judge=other)
        asked = len(service.seen)
        assert "graded otherwise" in run("--judge", "--baseline", first, status=2).err
        assert "need --judge" in run("--baseline", first, status=2).err
        assert len(service.seen) == asked
        run("--judge", "-o", number)
        second = newest("ragcheck*.json", str(number))
        found = {
            metric: compare(first, second, metric=metric, accept="live").verdict == "invalid"
            for metric in ("answer_judged", "grounded", "answer_correct")
        }
        assert found == {"answer_judged": True, "grounded": not number, "answer_correct": False}
        trend = ragsnap("compare", "--trend", first, second, status=None).out
        assert "2 stretches" in trend and "model-labelled (" in trend
    assert compare(first, evaluate(CASES, pipeline)).metric == "answer_correct"


def test_what_cannot_be_judged_has_no_score_and_is_named(judge):
    outputs = {
        "no answer": {"documents": [{"url": "a", "text": TEXT}]},
        "no text": {"documents": ["a"], "answer": "Ein halbes Jahr."},
        "nothing found": {"documents": [], "answer": "Ein halbes Jahr."},
        "empty": answering(" "),
    }
    report = evaluate([{"prompt": each} for each in outputs], outputs.get, judge=True)
    assert [each.grounded for each in report.results] == [None, None, 0, 1]
    assert report.configuration.metric == "grounded" and not report.errored
    codes = {each.code for each in report.notices}
    assert codes >= {"nothing_to_judge", "no_text_to_judge_by", "declined"}
    assert judge.calls == 1 and "2 of 4 scored" in str(report)


def test_each_repeat_is_graded_and_equal_answers_are_paid_for_once(judge):
    answers = iter(["Ein halbes Jahr.", DENIAL, "Ein halbes Jahr.", DENIAL])
    report = evaluate(CASES[:1], lambda _: answering(next(answers)), judge=True, repeats=4)
    (result,) = report.results
    assert result.answer_judged == result.grounded == 0.5 and judge.calls == 4
    assert "Answer judged in repeat 2: no" in report._repr_html_()


def test_no_grade_is_paid_for_a_case_that_errors(judge):
    answers = iter([answering(DENIAL)])
    report = evaluate(CASES[:1], lambda _: next(answers)["x"], judge=True, repeats=2)
    assert report.errored and judge.calls == 0
    assert report.results[0].reasons == {"answer_judged": None, "grounded": None}


def test_python_needs_the_judge_for_its_metrics(here):
    with pytest.raises(InputError, match="judge=True"):
        evaluate(CASES, pipeline, metric="grounded")


def test_an_experiment_judges_all_versions_within_one_limit(judge, service):
    assert "at most 12" in ragsnap("experiment", "e.yaml", "--record", "--judge", "--dry-run").out
    ragsnap("experiment", "e.yaml", "--record", "--judge", "--max-calls", "9", status=1)
    assert (len(service.seen), judge.calls) == (6, 3)
    write("e.yaml", json.dumps(json.loads(Path("e.yaml").read_bytes()) | {"judge": True}))
    assert "7 calls needed" in ragsnap("experiment", "e.yaml", "--dry-run").out
    found = ragsnap("experiment", "e.yaml", "--json", "-o", "whole").json
    assert found["metric"] == "answer_judged"
    assert found["comparisons"][0]["delta"] == pytest.approx(2 / 3)
    assert judge.calls == 10  # Both versions give one answer to `eins`.
    judge.stop()
    again = ragsnap("reproduce", newest("experiment*.json", "whole"))
    assert again.out == "alt: identical\nneu: identical\n"


@pytest.mark.slow
def test_todays_sources_are_judged_by_the_same_grades(judge, service):
    done = ragsnap("experiment", "e.yaml", "--record", "--live", "--judge")
    assert judge.calls == 10
    assert f"The four effects are {LABEL}" in " ".join(done.out.split())
    with viewer() as link, client(link) as web:
        assert f'<small class="quiet">{LABEL}' in web.get("/reports").text
        assert LABEL in web.get("/reports/trend").text


def test_an_experiment_needs_the_judge_for_its_metrics(service):
    write("e.yaml", json.dumps(json.loads(Path("e.yaml").read_bytes()) | {"metric": "grounded"}))
    assert "judge: true" in ragsnap("experiment", "e.yaml", "--record", status=2).err
    assert not service.seen


def test_a_long_text_is_shortened_and_the_report_says_so(judge):
    text = "Füllsel ohne Belang. " * 5000 + "Sie dauert ein halbes Jahr."
    report = evaluate(CASES[:1], lambda _: answering("Ein halbes Jahr.", text), judge=True)
    (read,) = (data["retrieved_text"] for schema, data in judge.asked if schema == "Grounded")
    assert read == report.results[0].judged_text and read[0].endswith("ein halbes Jahr.")
    assert [each.code for each in report.notices] == ["judged_on_parts"]


@pytest.mark.parametrize("seed", range(10))
def test_each_claims_evidence_is_kept_wherever_it_stands(seed):
    chance = random.Random(seed)
    facts = ["Отпуск длится 28 дней.", "Kündigungsfrist beträgt drei Wochen.", "试用期六个月。"]
    passages = [["Wetter bleibt heiter."] * chance.randint(100, 400) for _ in range(20)]
    for fact in [facts[0]] * 40 + facts[1:]:
        passage = chance.choice(passages)
        passage.insert(chance.randrange(len(passage)), fact)
    kept = within_limit([" ".join(each) for each in passages] + ["x" * 40_000], " ".join(facts))
    assert sum(map(len, kept)) <= MOST_CHARACTERS + 10
    assert all(any(fact in each for each in kept) for fact in facts)
