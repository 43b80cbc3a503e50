"""What a reader of one page, or of the console's first line, is told."""

import pytest

from ragsnap.evaluator.comparison.attribution import attribute
from ragsnap.evaluator.comparison.notices import folded, notice
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.present.save import text_of
from ragsnap.evaluator.reports.notices import merged
from ragsnap.evaluator.reports.sources import SnapshotName, Sources
from ragsnap.evaluator.reports.spending import Spending
from ragsnap.evaluator.workflows.experiment_report import ExperimentReport
from support.pipelines import write
from support.reports import drawn, result, scoring, version
from support.viewer import client, viewer


def finding(label, documents):
    results = [
        result(f"c{n}", document=name, expected_documents=["a.pdf"])
        for n, name in enumerate(documents)
    ]
    return version(label, results)


@pytest.mark.parametrize("kind", ["md", "html"])
def test_a_page_lists_each_zero_and_the_loss_behind_many_wins(kind):
    old = finding("old", ["x.pdf"] * 40 + ["a.pdf"])
    new = finding("new", ["a.pdf"] * 20 + ["y.pdf"] * 21)
    found = compare([old, new])
    top, _, end = drawn(found, kind).partition("What is left to mend")
    assert "of 41 cases: 1 got worse, 21 scored 0 (20 in every version)." in top
    assert end.count("Lacks a.pdf") == end.count("Retrieved first: y.pdf") == 21
    assert end.index("Frage c40") < end.index("Frage c20")


@pytest.mark.parametrize(
    ("wins", "first_line"),
    [
        ([0, 9, 12, 2], "Choose v2."),
        ([0, 1, 2, 1], "Keep v0: no other version is shown to be better."),
        ([12, 0, 0, 0], "Keep v0: no other version is shown to be better."),
        ([0, 9, None, 2], "Choose v1."),
        ([None, 9, 12, 2], "Nothing can be chosen yet."),
    ],
)
def test_only_a_proven_gain_is_recommended(wins, first_line):
    versions = [
        scoring(f"v{n}", [1] * 11 if won is None else [1] * won + [0] * (12 - won))
        for n, won in enumerate(wins)
    ]
    assert text_of(compare(versions)).splitlines()[0] == first_line


def test_warnings_that_differ_in_figures_are_said_once_and_others_are_kept():
    labels = ["k=1", "k=10", "k=2", "k=3"]

    def said(*texts):
        notices = [
            notice("any", text, labels[0], label)
            for text, label in zip(texts, labels[1:], strict=True)
        ]
        return merged(folded(notices, labels), labels)

    assert said(*(f"It is 0.5 for k=1 and 0.{n} for {labels[n]}." for n in (1, 2, 3))) == [
        "It is 0.5 for k=1 and 0.1 for k=10. Likewise, with other figures, for every other version."
    ]
    assert said("'m1' had 1 miss.", "'m2' had 1 miss.", "'m1' had 4 miss.") == [
        "k=1, k=10: 'm1' had 1 miss. Likewise, with other figures, for k=3.",
        "k=1, k=2: 'm2' had 1 miss.",
    ]


def test_the_page_keeps_the_figures_of_a_warning_that_the_top_gives_once():
    def estimated(share):
        return Sources(observed=True, counts={"approximate": share, "hit": 100 - share})

    versions = [scoring(f"v{n}", [1] * 8, sources=estimated(10 * n)) for n in range(5)]
    found = compare(versions, accept=["approximate"])
    assert text_of(found).count("were approximate") == 1
    assert all(f"{share}% of the answers" in drawn(found, "html") for share in (10, 20, 30, 40))


@pytest.mark.parametrize("is_old", [False, True])
def test_every_form_names_the_snapshot_behind_now(is_old):
    def pair(name, day):
        used = Sources(observed=True, snapshot=SnapshotName(name=name, id=day * 8))
        used.oldest = used.newest = f"2026-03-{day}T07:00:00Z"
        return [scoring(label, [n] * 8, sources=used) for n, label in enumerate("ab")]

    then, now = pair("winter", "01"), pair("spring", "28")
    compared = compare(then)
    reports = (tuple(each.report for each in side) for side in (then, now))
    split = attribute(*reports, compared.comparisons[0], "recall")
    if is_old:
        split.snapshot_then = split.snapshot_now = None
    found = ExperimentReport(
        **dict(compared),
        snapshot="winter",
        snapshot_id="01" * 8,
        live_snapshot="spring",
        attributions=[split],
        problems=[],
        spending=Spending(),
    )
    write("reports/experiment_1.json", found.as_json())
    with viewer() as link, client(link) as http:
        viewed = http.get("/reports/experiment?report=experiment_1.json").text
    dated = "" if is_old else " (id 282828282828), recorded 2026-03-28 07:00 UTC"
    for page in (text_of(found), drawn(found, "md"), drawn(found, "html"), viewed):
        assert f"Snapshot spring{dated}" in page
