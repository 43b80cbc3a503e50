"""From `ragsnap sample` to a corrected verdict, and what becomes of a sheet that is not whole."""

import csv
import json
from pathlib import Path
from random import Random
from statistics import NormalDist

import pytest

from ragsnap import evaluator
from ragsnap.evaluator.comparison.attribution import attribute
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.judgements.sample import Sample, lot
from ragsnap.evaluator.judgements.sample_rows import JudgeAgreement
from support.checked import JUDGED, POOLED, World, answered, answers, pages, ranked
from support.command import ragsnap
from support.judge import StandInJudge
from support.pipelines import write
from support.reports import drawn, saved, scoring, version

BY_ANSWERS = "--metric", "answer_judged"


def flattered(cases=60, tags=()):
    """The versions are equal, and the judge passes every answer of the second."""
    truth = {f"{side} {n}": n % 2 for n in range(cases) for side in ("так", "этак")}
    old = [answered(f"c{n}", f"так {n}", n % 2, tags=tags) for n in range(cases)]
    new = [answered(f"c{n}", f"этак {n}", 1, tags=tags) for n in range(cases)]
    return World([version("alt", old, **JUDGED), version("neu", new, **JUDGED)], truth)


def graded(world, cases=20, **fill):
    files = saved(world.versions, "reports")
    ragsnap("sample", *files, "-n", cases)
    world.fill_in(**fill)
    return files


def test_a_sheet_keeps_its_size_and_kinds_of_row_unless_more_is_asked_for():
    world = flattered()
    for result in (result for side in world.versions for result in side.report.results):
        result.built_in["grounded"] = 1.0
    files = saved(world.versions, "reports")
    ragsnap("sample", *files, "-n", 12, *BY_ANSWERS)
    world.fill_in()
    before = Path("sample.csv").read_bytes()
    for flags in ((), BY_ANSWERS, ("-n", 12)):
        again = ragsnap("sample", *files, *flags).out
        assert "12 of 60 cases, added 0 rows" in again and "agree on" in again
    assert Path("sample.csv").read_bytes() == before
    assert ragsnap("sample", *files, "--metric", "grounded", "--json").json["added"] == 24
    assert ragsnap("sample", *files, "-n", 20, *BY_ANSWERS, "--json").json["added"] == 16
    assert ragsnap("sample", *files, "--json").json["added"] == 0
    assert ragsnap("sample", *files, "-o", "new.csv", "--json").json["cases"] == 50


def test_a_sample_is_never_taken_for_judgements():
    files = graded(pages(Random(1), 30), 10)
    before = Path("sample.csv").read_bytes()
    write("cases.yaml", "[{id: c1, prompt: Frage c1, expected_documents: [a]}]")
    with StandInJudge(lambda *_: {"reason": "", "grade": 1}) as model:
        model.configure()
        for command in (
            ("pool", *files, "-o"),
            ("judge",),
            ("eval", "cases.yaml", "--function", "os:getcwd", "--judgements"),
        ):
            assert "columns of a sample" in ragsnap(*command, "sample.csv", status=2).err
    assert Path("sample.csv").read_bytes() == before


def test_the_worked_example_of_the_docs_is_what_compare_gives():
    page = Path(__file__).parents[3] / "docs/explanation/statistics.md"
    order = sorted((f"c{n}" for n in range(24)), key=lambda case: lot(0, case))
    pairs = [(1, 1)] * 4 + [(0, 0), (0, 1)] * 2 + [(1, 0)]
    # Three of the settled cases are in the sample of twelve.
    cases = [None] * 3 + pairs + [(1, 0)] * 4 + [(0, 0)] * 2 + [None] * 6
    old = [answered(name, "nein", 0) for name in order]
    new = [
        answered(name, name, case[0]) if case else answered(name, "nein", 0)
        for name, case in zip(order, cases, strict=True)
    ]
    truth = {name: case[1] for name, case in zip(order, cases, strict=True) if case} | {"nein": 0}
    world = World([version("alt", old, **JUDGED), version("neu", new, **JUDGED)], truth)
    (found,) = compare(world.versions, "answer_judged", sample=world.sample(12)).comparisons

    n, m, total, u, z = 9, 6, 24, 4 / 6, 1.959964
    weight = (1 + 4 - 5 * 6 / 9) / (1 + 5 - 5 * 5 / 9)
    rest = 6 / 9 + weight * (u - 5 / 9)
    steps, ends, ps = [weight, rest], [], []
    for k in (0, z**2):
        g = [y + weight * (u - f) for f, y in pairs]
        a = sum(g) / (n + k)
        c = (6 + m * a) / (total + k)
        s = ((sum(each**2 for each in g) + k) / (n + k) - a**2) * n / (n - 2)
        q = 6 + k + m * (6 + k) / (n + k)
        of_judge = s * m**2 * (1 / (n + k) + 1 / m) / (total + k) ** 2
        e = ((q / (total + k) - c**2) / (total + k) + of_judge) ** 0.5
        steps += a, c, s, q, e
        ends += c - z * e, c + z * e
        ps.append(2 * NormalDist().cdf(-c / e))
    by_hand = (6 + m * rest) / total, min(ends), max(ends), max(ps)
    assert (found.delta, found.low, found.high, found.p) == pytest.approx(by_hand, abs=1e-6)
    printed = [f"| {step:.3f} |" for step in steps] + [f"{100 * x:+.1f}" for x in by_hand[:3]]
    text = page.read_text(encoding="utf-8")
    assert [each for each in (*printed, f"{found.p:.4f}") if each not in text] == []


def checked(files, *flags):
    flags = flags or BY_ANSWERS
    return ragsnap("compare", *files, *flags, "--sample", "sample.csv", "--json", status=None).json


def rewrite(change):
    with Path("sample.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = change(list(csv.DictReader(file)))
    with Path("sample.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        writer.writerows(rows)


def test_peoples_grades_take_a_flattering_judges_verdict_away():
    files = graded(flattered())
    unchecked = ragsnap("compare", *files, *BY_ANSWERS, "--json").json
    assert unchecked["verdict"] == "better"
    assert "model-labelled (richter-1), and the judge is unchecked" in unchecked["claim"]
    moved = unchecked["movers"][0]["documents"]
    assert moved == 'the answer says "этак 0"; the judge: "GEHEIMER GRUND"'

    found = checked(files)
    assert found["verdict"] == "inconclusive"
    assert found["low"] < 0 < found["high"] < 0.3
    assert found["judge"]["uncorrected"]["delta"] == 0.5
    assert (found["judge"]["gradedCases"], found["judge"]["agreement"]["grades"]) == (20, 40)
    assert "model-labelled (richter-1), and corrected by people's grades of 20" in found["claim"]
    assert "kappa" in found["claim"]
    assert not [each for each in found["notices"] if "sample" in each["code"]]
    assert "agree on" in ragsnap("sample", *files, "-n", 20).out


def test_the_sheet_is_blind_and_grows_without_losing_a_grade():
    world = flattered()
    files = graded(world)
    before = Path("sample.csv").read_bytes()
    assert not any(word in before for word in (b"GEHEIM", b"richter", b"neu"))
    firsts = {row.answer.split()[0] for row in Sample.read(Path("sample.csv")).rows[::2]}
    assert firsts == {"так", "этак"}

    # Neither the judge's grades nor the order of the reports leaves a trace.
    for result in world.versions[1].report.results:
        result.answer_judged = 0
    ragsnap("sample", *saved(world.versions[::-1], "other"), "-n", 20, "-o", "other.csv")
    world.fill_in("other.csv")
    assert Path("other.csv").read_bytes() == before

    more = ragsnap("sample", *files, "-n", 30, "--json").json
    assert (more["added"], more["graded"], more["ungraded"]) == (20, 40, 20)
    assert Path("sample.csv").read_bytes().startswith(before)
    assert "seed 0" in ragsnap("sample", *files, "--seed", 1, status=2).err


def edited(rows):
    rows[24]["answer"] += " (korrigiert)"
    return rows


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda rows: [*rows[:24], rows[24] | {"grade": ""}, *rows[25:]], "line 26: no grade"),
        (lambda rows: rows[:24] + rows[25:], "edited or removed"),
        (lambda rows: rows[:24] + rows[26:], "edited or removed"),
        (edited, "edited or removed"),
        (lambda rows: [*rows, rows[24] | {"grade": 1 - int(rows[24]["grade"])}], "another grade"),
    ],
)
def test_the_sample_ends_at_a_gap_and_says_so(change, said):
    files = graded(flattered())
    rewrite(change)
    found = checked(files)
    assert found["judge"]["gradedCases"] == 12
    (warning,) = [each for each in found["warnings"] if "sample.csv" in each]
    assert said in warning
    assert "leaves out 7 more" in warning


def test_sorting_the_sheet_changes_nothing():
    files = graded(flattered())
    before = checked(files)
    rewrite(lambda rows: sorted(rows, key=lambda row: row["grade"]))
    assert checked(files) == before


@pytest.mark.parametrize("other", [answers(Random(1), 60), pages(Random(1), 60)])
def test_a_sheet_for_other_answers_checks_nothing(other):
    graded(other)
    found = checked(saved(flattered().versions, "later"))
    assert not found["judge"]["corrected"]
    assert "the judge is unchecked" in found["claim"]
    assert any("sample.csv" in each and "ragsnap sample" in each for each in found["warnings"])


def test_a_tiny_sample_vouches_for_nothing():
    world = flattered()
    world.truth.update({answer: int("этак" in answer) for answer in world.truth})
    found = checked(graded(world, 3))
    assert found["verdict"] == "inconclusive"
    assert found["low"] < -0.5
    assert any("only 3 of the 60 cases" in each for each in found["warnings"])


def test_equal_answers_need_no_grades():
    world = flattered(300)
    old, new = (side.report.results for side in world.versions)
    new[5:] = old[5:]
    found = checked(graded(world))
    assert -0.04 < found["low"] < found["high"] < 0.04


@pytest.mark.parametrize("metric", ["recall", "precision", "ndcg", "mrr"])
def test_with_every_page_graded_the_difference_is_that_by_peoples_labels(metric):
    world = pages(Random(3), 40, errs=0.3, gain=0.3)
    by_people = [
        version(side.label, [
            ranked(r.id, r.retrieved_documents, {url: world.truth[url] for url in r.model_graded})
            for r in side.report.results
        ])
        for side in world.versions
    ]  # fmt: skip
    (true,) = compare(by_people, metric).comparisons
    found = checked(graded(world, 40), "--metric", metric)
    assert found["judge"]["uncorrected"]["delta"] != pytest.approx(true.delta)
    assert found["delta"] == pytest.approx(true.delta)
    assert found["p"] == true.p


def test_people_grade_the_text_that_the_judge_saw_and_only_the_models_pages():
    result = ranked("c0", ["=a.pdf", "b.pdf"], {"https://a.example/1": 2, "b.pdf": 1})
    result.model_graded = ["https://a.example/1"]
    write("gone.csv", "case,document,grade,text\nc0,https://a.example/1,2,Der Text\n")
    ragsnap("sample", *saved([version("alt", [result], **POOLED)], "reports"))
    (row,) = Sample.read(Path("sample.csv")).rows
    assert (row.document, row.text, row.grade) == ("https://a.example/1", "Der Text", None)


def test_what_is_not_corrected_says_so():
    world = flattered(tags=["recht"])
    world.versions.append(version("auch", world.versions[1].report.results, **JUDGED))
    for number, side in enumerate(world.versions):
        side.report.parameters = {"top": number}
    found = compare(world.versions, "answer_judged", sample=world.sample(20))
    only = found.comparisons[0]
    assert (only.by_tag["recht"].delta, only.by_tag["recht"].verdict) == (
        only.delta,
        "inconclusive",
    )
    page = drawn(found, "md").replace("\\", "")
    assert "Which parameter mattered? By model-labelled (richter-1) grades, uncorrected" in page
    assert page.count("Points, corrected") == 3
    assert "won/tied/lost are the judge's alone" in page
    assert "corrected" not in drawn(compare(flattered().versions, "answer_judged"), "md")


def test_an_attribution_claims_the_corrected_gain():
    world = answers(Random(1), 100, right=0.3, gain=0.6)
    (fair,) = compare(world.versions, "answer_judged", sample=world.sample(40)).comparisons
    reports = tuple(side.report for side in world.versions)
    claim = attribute(reports, reports, fair, "answer_judged").claim
    assert claim.startswith(f"You may claim the corrected {fair.scale.amount(fair.delta)} for neu")
    assert "effects are model-labelled (richter-1), and are not corrected" in claim


def test_without_a_models_grades_there_is_nothing_to_check():
    graded(flattered())
    files = saved([scoring("a", [0, 1]), scoring("b", [1, 1])], "plain")
    assert "no judge to check" in ragsnap("sample", *files, "-o", "new.csv", status=2).err
    found = checked(files, "--metric", "recall")
    assert "judge" not in found
    assert any("sample.csv is not used" in each for each in found["warnings"])


def test_kappa():
    pairs = [(1, 1)] * 20 + [(1, 0)] * 5 + [(0, 1)] * 10 + [(0, 0)] * 15
    assert str(JudgeAgreement.of(pairs)) == "35 of 50 grades (70%; kappa 0.40)"
    assert JudgeAgreement.of([(3, 1), (2, 2)]).kappa is None


def test_python_takes_a_sample_and_its_metric():
    found = evaluator.compare(*graded(flattered()), sample="sample.csv")
    assert (found.metric, found.verdict) == ("answer_judged", "inconclusive")
    assert "corrected" in str(found)


@pytest.mark.slow
def test_an_experiment_is_corrected_with_the_judge_stopped(standin):
    service = standin(lambda seen: {"answer": f"{seen.path} {seen.json['q']}"})
    cases = [{"id": f"c{n}", "prompt": f"Frage {n}", "expected_answer": "x"} for n in range(12)]
    asking = {"body": {"q": "{prompt}"}, "answer": "$.answer"}
    versions = [
        {"name": name, "http": {"url": f"{service.url}/{name}", **asking}} for name in ("a", "b")
    ]
    design = {"cases": "cases.json", "snapshot": "s", "judge": True, "versions": versions}
    write("cases.json", json.dumps(cases))
    write("e.yaml", json.dumps(design))
    with StandInJudge(lambda _, data: {"reason": "So.", "agrees": "/b" in data["answer"]}) as judge:
        judge.configure()
        assert "judge is unchecked" in ragsnap("experiment", "e.yaml", "--record", "-o", "r").out
    assert "draws one" in ragsnap("experiment", "e.yaml", "--sample", "sample.csv", status=2).err
    ragsnap("sample", "r", "-n", 10)
    rewrite(lambda rows: [row | {"grade": 1} for row in rows])
    write("e.yaml", json.dumps(design | {"sample": "sample.csv"}))
    (found,) = ragsnap("experiment", "e.yaml", "--json").json["comparisons"]
    assert (found["verdict"], found["delta"]) == ("inconclusive", 0)
    assert found["judge"]["uncorrected"]["delta"] == 1
