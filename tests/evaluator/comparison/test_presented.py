"""One comparison, in each form that it is drawn in."""

import html
import json
import re

import pytest

from ragsnap.evaluator.comparison.attribution import attribute
from ragsnap.evaluator.comparison.trend import trend
from ragsnap.evaluator.comparison.verdict import ComparisonReport, compare
from ragsnap.evaluator.present.save import text_of
from ragsnap.evaluator.present.trend import ticks
from ragsnap.evaluator.reports.model import Result
from ragsnap.evaluator.reports.sources import Sources, UpstreamSources
from support.command import ragsnap
from support.reports import drawn, saved, scoring, version
from support.viewer import client, viewer


def live(upstream, *, model):
    used = UpstreamSources(counts={"live": 1}, model=model)
    return Sources(observed=True, upstreams={upstream: used})


def headings(page):
    rows = re.findall(r"<thead>(.*?)</thead>", page)
    return [re.findall(r">([^<>]+)<", html.unescape(row)) for row in rows]


def test_every_form_has_the_same_columns_under_the_verdict():
    versions = [
        scoring(label, [recall] * 8, [["de"]] * 8) for label, recall in [("a", 0), ("b", 1)]
    ]
    shown, found = ragsnap("compare", *saved(versions, "reports")).out, compare(versions)
    with viewer() as link, client(link) as http:
        viewed = http.get("/reports/compare?a=00.json&b=01.json").text
    leaderboard, tags, changed, _ = headings(drawn(found, "html"))
    assert headings(viewed)[:2] == [leaderboard, tags]
    for columns in (leaderboard, tags, changed):
        assert columns in [re.split(r"  +", line) for line in shown.splitlines()]
        assert f"| {' | '.join(columns)} |" in drawn(found, "md")
    for page in (shown, drawn(found, "md"), drawn(found, "html"), viewed):
        assert page.index("b is better than a") < page.index("Won/tied/lost")


def test_each_warning_and_reason_is_said_once_with_its_versions():
    kinds = [
        Sources(observed=True),
        *[live("llm", model=True)] * 3,
        *[live("web", model=False)] * 2,
    ]
    found = compare([scoring(f"v{n}", [1] * 8, sources=each) for n, each in enumerate(kinds)])
    for page in (text_of(found), drawn(found, "md"), html.unescape(drawn(found, "html"))):
        assert page.count("adds noise") == page.count("--accept live") == 1
        assert "v1, v2, v3: The model 'llm' was live" in page and "v4, v5: 'web' was live" in page
    stored = json.loads(found.as_json())["comparisons"][0]
    assert stored["warnings"] == ["The model 'llm' was live for v1, which adds noise."]
    (notice,) = stored["notices"]
    assert (notice["code"], notice["values"]) == ("live_model", {"upstream": "llm"})


def test_a_file_with_only_sentences_shows_them_all():
    sides = [scoring(f"v{n}", [1] * 8, sources=live(f"u{n}", model=n < 2)) for n in range(4)]
    stored = json.loads(compare(sides).as_json())
    for each in stored["comparisons"]:
        del each["notices"], each["scoreRange"]
    shown = text_of(ComparisonReport.model_validate(stored))
    sentences = [
        line for each in stored["comparisons"] for line in each["reasons"] + each["warnings"]
    ]
    assert len(set(sentences)) == 4 and all(line in shown for line in sentences)


def counting(label, figures, **fields):
    """A version that a scorer named `links` gave these figures."""
    results = [
        Result.model_validate({"id": f"c{n}", "tags": ["de"], "custom": {"links": figure}})
        for n, figure in enumerate(figures)
    ]
    return version(label, results, **fields)


def test_a_scorer_beyond_0_to_1_is_compared_in_its_own_unit():
    versions = [counting(f"n={n}", [n * 20 - 5] * 12, parameters={"n": n}) for n in range(3)]
    saved(versions, "reports")
    found, history = compare(versions, "links"), trend(versions, "links")
    assert "(+20.000 of links; 95% interval +4.572 to +25.729)" in found.comparisons[0].claim
    with viewer() as link, client(link) as http:
        views = ("compare?a=00.json&b=01.json&metric=links", "trend?metric=links")
        pages = [http.get(f"/reports/{view}").text for view in views]
        assert ">links<" in http.get("/reports").text
    for page in (*pages, text_of(found), drawn(found, "html"), text_of(history)):
        assert "+20.000" in page and "2000" not in page and "Points" not in page
    assert re.findall(r"width: ([\d.]+)%\"", drawn(found, "html")) == ["0.0", "50.0", "100.0"]
    low, *between, high = ticks(history)
    assert low <= -5 and high >= 35 and len(between) < 12


def test_the_interval_of_a_few_cases_holds_a_scorers_difference():
    (found,) = compare([counting("a", [0] * 3), counting("b", [7] * 3)], "links").comparisons
    assert found.verdict == "inconclusive" and found.low < 0 < found.delta <= found.high


def test_a_case_that_a_scorer_skips_in_one_version_is_named_and_in_no_effect():
    figures = [[0.0] * 9 + [1.0], [0.5] * 9 + [None], [1.0] * 9 + [0.0]]
    versions = [counting(f"n={n}", each, parameters={"n": n}) for n, each in enumerate(figures)]
    found = compare(versions, "links")
    assert "n=0, n=1: Left out, since only one version has links for them: c9." in text_of(found)
    assert (found.sweep.cases, found.sweep.effects[0].delta) == (9, 1)

    old, skipping, new = (each.report for each in versions)
    split = attribute((old, new), (skipping, new), found.comparisons[1], "links")
    assert (split.first_then, split.first_now, split.second_now) == (0, 0.5, 1)
    assert "on the 9 cases with links" in split.claim
    parts = split.pipeline.delta + split.drift.delta + split.interaction.delta
    assert parts == pytest.approx(split.naive.delta) == 1
