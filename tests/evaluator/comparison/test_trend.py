import re
from pathlib import Path

import pytest

from ragsnap.evaluator.comparison.trend import trend
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.present.trend import summary, ticks
from ragsnap.evaluator.reports.model import Configuration, JudgementsUsed
from ragsnap.evaluator.reports.sources import SnapshotName, Sources, UpstreamSources
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import write
from support.reports import drawn, result, scoring, version


def on(day, recalls, **fields):
    return scoring(f"day {day}", recalls, timestamp=f"2026-03-{day:02}T10:00:00Z", **fields)


def frozen(snapshot, answer):
    search = UpstreamSources(counts={"hit": 1}, answers={"request": answer})
    name = SnapshotName(name="web", id=snapshot)
    return Sources(observed=True, snapshot=name, upstreams={"search": search})


def kinds(found):
    return [[mark.kind for mark in point.annotations] for point in found.points]


def test_added_removed_and_edited_cases_do_not_move_the_line():
    edited = on(3, [0, 1, 1, 1, 1])
    edited.report.results[0].prompt = "another question"
    edited.report.results[1].expected_text = [["no part of recall"]]
    found = trend([edited, on(1, [1] * 6), on(2, [1] * 6 + [0] * 2)])
    assert [(point.mean, point.cases) for point in found.points] == [(1, 4)] * 3
    assert [point.own_mean for point in found.points] == [1, 0.75, 0.8]
    assert found.points[1].annotations[0].words == "Cases: 2 added (c6, c7)."
    assert found.points[2].annotations[0].words == "Cases: 3 removed (c5, c6, c7); 1 edited (c0)."
    assert "the 4 cases in common" in summary(found)


def test_cases_that_judgements_changed_are_put_down_to_them():
    plain = on(1, [1, 1])
    judged = on(2, [1, 1], judgements=JudgementsUsed(path="j.csv", hash="abc", grades=1))
    judged.report.results[0].grades = {"exact:x": 0}
    cause = "The judgements changed from none to j.csv (1 grade, hash abc)."
    assert (
        trend([plain, judged]).points[1].annotations[0].words
        == f"{cause} Cases: 1 graded differently (c0)."
    )
    assert cause in compare([plain, judged], "recall").comparisons[0].model_dump_json()


def test_a_step_gets_a_verdict_unless_the_sources_changed_under_it():
    found = trend(
        [
            on(1, [0] * 8, sources=frozen("a", "x")),
            on(2, [1] * 8, sources=frozen("a", "x")),
            on(3, [0] * 8, sources=frozen("b", "y")),
        ]
    )
    assert kinds(found) == [[], [], ["sources"]]
    gain, loss = (point.step for point in found.points[1:])
    assert (gain.verdict, gain.p, loss.verdict) == ("better", 2 * 2 / 2**8, "confounded")


@pytest.mark.parametrize("differing", ["target", "label"])
def test_each_pipeline_has_a_line_of_its_own(differing):
    reports = []
    for day, (top, recall) in enumerate([(5, 1), (1, 0), (5, 1), (1, 0), (5, 0)], 1):
        reports.append(side := on(day, [recall] * 12))
        if differing == "target":
            side.report.configuration.target = {"function": "p:f", "params": {"top": top}}
        else:
            side.report.label = f"top {top}"
    found = trend(reports)
    assert [point.pipeline for point in found.points] == [1, 2, 1, 2, 1]
    verdicts = [point.step and point.step.verdict for point in found.points]
    assert verdicts == [None, None, "inconclusive", "inconclusive", "worse"]
    assert "from 2 pipelines" in summary(found)
    lines = re.findall(r'class="line" x1="(\d+).*? x2="(\d+)', drawn(found, "html"))
    assert lines == [("10", "50"), ("30", "70"), ("50", "90")]


def test_a_sealed_copy_of_the_snapshot_is_no_change():
    sealed = frozen("a", "x")
    sealed.snapshot.name = "web-a"
    assert kinds(trend([on(1, [1], sources=sealed), on(2, [1], sources=frozen("a", "x"))])) == [
        [],
        [],
    ]


def test_the_trend_says_why_a_mean_is_not_the_reports_own():
    judged = on(2, [1, 1], judgements=JudgementsUsed(path="j.csv", hash="abc", grades=1))
    judged.report.results[0].grades = {"exact:x": 0}
    assert trend([on(1, [0, 1]), judged]).warnings[-1] == (
        "The means leave out 1 case that not every report asks and grades alike (c0). "
        "So day 1 has 1.000 here, and 0.500 in its own report."
    )
    assert "leave out" not in str(trend([on(1, [0, 1]), on(2, [1, 1])]).warnings)


def test_other_scoring_or_no_case_in_common_starts_a_new_line():
    exact = Configuration(match="exact")
    renamed = on(3, [1], configuration=exact)
    renamed.report.results[0].id = "other"
    found = trend([on(1, [1] * 8), on(2, [0] * 8, configuration=exact), renamed])
    assert [(point.stretch, point.step) for point in found.points] == [(n, None) for n in range(3)]
    assert kinds(found)[1] == ["scoring"] and "3 stretches" in summary(found)
    assert 'class="line' not in drawn(found, "html")


def test_a_change_of_sources_is_marked_where_the_scoring_changed_too():
    later = on(2, [1], sources=frozen("b", "y"), configuration=Configuration(match="exact"))
    assert kinds(trend([on(1, [1], sources=frozen("a", "x")), later]))[1] == ["scoring", "sources"]


def test_a_gain_in_text_recall_that_came_with_much_more_text_says_so():
    reports = [
        version(name, [result(f"c{n}", text, expected_text=["30 Tage"]) for n in range(8)])
        for name, text in {"short": "14 Tage ", "long": "30 Tage " * 3}.items()
    ]
    assert "The gain of long came with 3.0 times as much text" in trend(reports).warnings[-1]


def test_an_errored_report_is_a_gap_and_not_a_dip():
    broken = on(2, [None] + [1] * 7)
    broken.report.results[0].error = "<script>down"
    found = trend([on(1, [0.5] * 8), broken, on(3, [0.75] * 8)])
    assert [point.mean for point in found.points] == [0.5, None, 0.75]
    assert kinds(found)[1] == ["gap"] and found.points[2].step.delta == 0.25
    page = drawn(found, "html")
    assert page.count("<circle") == 2 and "<script>down" not in page
    with pytest.raises(InputError, match="No report has text_recall"):
        trend([broken, broken], "text_recall")


@pytest.mark.parametrize("recall", [0, 0.5, 1])
def test_a_flat_line_has_a_scale(recall):
    low, *_, high = ticks(trend([on(1, [recall]), on(2, [recall])]))
    assert 0 <= low <= recall <= high <= 1 and low < high


def test_the_command_orders_by_instant_however_the_reports_are_named():
    times = {"a": "2026-03-01T10:00:00Z", "b": "2026-03-01T12:00:00+03:00", "c": "gestern"}
    for name, time in times.items():
        write(f"r/{name}.json", scoring(name, [1] * 8, timestamp=time).report.as_json())
    shown = ragsnap("compare", "--trend", "r/c.json", "r", "-o", "r")
    assert "2026-03-01 09:00  b" in shown.out.splitlines()[3] and "comes last" in shown.err
    assert "<svg" in next(Path("r").glob("trend_*.html")).read_text(encoding="utf-8")
    again = ragsnap("compare", "--trend", "r", "--json").json
    assert [point["label"] for point in again["points"]] == ["b", "a", "c"]
    assert "--junit" in ragsnap("compare", "--trend", "r", "--junit", "j.xml", status=2).err
