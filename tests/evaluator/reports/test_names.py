import pytest

from ragsnap.evaluator.metrics.ranking import judge
from ragsnap.evaluator.metrics.table import ranking_scores
from ragsnap.evaluator.reports.model import Result
from ragsnap.evaluator.run.label_checks import name_warnings, never_retrieved


def warnings_of(*cases, match="contains"):
    results = [
        Result(
            id=f"q{number}",
            prompt="?",
            expected_documents=[expected],
            retrieved_documents=retrieved,
            ranks=judge([expected], retrieved, match).ranks,
        )
        for number, (expected, *retrieved) in enumerate(cases, 1)
    ]
    found = [*never_retrieved(results, match), *name_warnings(results, match, of_lightrag=False)]
    return [str(notice) for notice in found]


@pytest.mark.parametrize(
    ("expected", "document"),
    [
        ("氧.md", "臭氧.md"),
        ("ข้าว.md", "นาข้าว.md"),
        ("port.pdf", "report.pdf"),
        ("ход.pdf", "Доход.pdf"),
        ("kündigung", "Kündigungsfrist.pdf"),
        ("1.pdf", "11.pdf"),
        ("ход.pdf", "https://example.org/%D0%B4%D0%BE%D1%85%D0%BE%D0%B4.pdf"),
    ],
)
def test_a_match_inside_a_word_counts_with_a_warning(expected, document):
    assert ranking_scores(judge([expected], [document], "contains"), 1)["recall"] == 1
    [warning] = warnings_of((expected, document))
    assert f"'{expected}' counts as found in '{document}', inside a longer word" in warning


@pytest.mark.parametrize(
    ("expected", "document"),
    [
        ("policy", "vacation_policy.pdf"),
        ("policy", "VacationPolicy2024.pdf"),
        ("policy", "HRPolicy.pdf"),
        ("port", "report_port.pdf"),
        ("straße", "STRASSE 5.pdf"),
        ("istanbul", "İstanbul.pdf"),
        ("氧.md", "化学/氧.md"),
        ("报告", "AI报告.md"),
        ("酸素", "酸素の性質.md"),
        ("example.org", "https://docs.example.org/a"),
    ],
)
def test_a_match_of_whole_words_gets_no_warning(expected, document):
    assert ranking_scores(judge([expected], [document], "contains"), 1)["recall"] == 1
    assert warnings_of((expected, document)) == []


@pytest.mark.parametrize(
    "name",
    [
        "['a.pdf', 'b.pdf']",
        "氧.md；蒸汽机.md",
        "氧.md、蒸汽机.txt",
        "a.pdf b.md",
        "my a.pdf, my b.md",
        "a.pdf und b.md",
        "policy | handbook",
        "vacation, policy",
        "https://a.org/x,https://b.org/y",
    ],
)
def test_a_name_that_looks_like_several_is_listed(name):
    [warning] = warnings_of((name, "vacation_policy.pdf"))
    assert f"looks like several: '{name}' in q1." in warning


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("vacation_polcy.pdf", "docs/vacation_policy.pdf"),
        ("vacation_ploicy.pdf", "vacation_policy.pdf"),
        ("vacation policy.pdf", "vacation_policy.pdf"),
        ("polcy", "vacation_policy.pdf"),
        ("bericht.pdf", "bericht.docx"),
        ("kuendigung.pdf", "Kündigung.pdf"),
        ("отчет.pdf", "отчёт.pdf"),
        ("蒸气机.md", "蒸汽机.md"),
        ("exmaple.org", "https://example.org/a"),
        ("https://example.org/pricng", "https://example.org/pricing"),
    ],
)
def test_a_name_near_one_that_any_case_retrieved_is_listed(name, document):
    [warning] = warnings_of((name, "x.pdf"), ("zz.txt", document))
    assert f"looks like a typo: '{name}' in q1 (near '{document}')." in warning


@pytest.mark.parametrize(
    "name",
    [
        "report_2023.pdf",
        "plan_b.pdf",
        "cat.md",
        "Müller, Hans.pdf",
        "Node.js user guide.pdf",
        "https://example.org/a;v=1",
        "plan_a",
        "one; two",
        "plan.pdf",
    ],
)
def test_a_plain_miss_or_a_name_that_another_case_retrieved_is_not_listed(name):
    others = ["report_2024.pdf", "plan_a.pdf", "car.md", "one; two.pdf"]
    assert warnings_of((name, "x.pdf"), ("zz.txt", *others)) == []


def test_the_list_of_typos_is_cut():
    inside = [("1.pdf", "11.pdf")] * 30
    typos = [(f"reprot_{number}.pdf", f"report_{number}.pdf") for number in range(2000)]
    first = warnings_of(*inside, *typos)[0]
    assert first.count("(near") == 20 and first.endswith("and more.")


def test_ids_are_no_typos_of_each_other_but_another_form_of_them_is_named():
    assert warnings_of(("report", "repotr"), ("184", "184"), match="id") == []
    [warning] = warnings_of(("184", "184.txt"), match="id")
    assert "it has '184', and the target gave '184.txt'" in warning
