import pytest

from ragsnap.evaluator.comparison.statistics import ALPHA, p_value
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.reports.sources import Sources
from support.command import ragsnap
from support.reports import drawn, saved, scoring

TAGS = [["de"]] * 8 + [["ru"]] * 8 + [["<b>|x"]] * 3
BEFORE, AFTER = [0] * 8 + [1] * 8 + [0] * 3, [1] * 8 + [0] * 8 + [1] * 3


def test_each_tag_has_a_delta_corrected_over_the_slices_that_could_decide():
    old, new = scoring("old", BEFORE), scoring("new", AFTER, TAGS)
    small, de, ru = compare([old, new]).comparisons[0].by_tag.values()
    assert (de.delta, de.p, de.verdict, ru.verdict) == (1, 2 * 2 / 2**8, "better", "worse")
    assert (small.delta, small.p, small.verdict, small.needed) == (1, None, "too small", 7)
    assert compare([old, new, new]).comparisons[0].by_tag["de"].p == 4 * 2 / 2**8


@pytest.mark.parametrize("spoilt", ["invalid", "confounded"])
def test_a_tag_gets_no_verdict_where_the_whole_gets_none(spoilt):
    new = scoring("new", AFTER, TAGS, sources=Sources())
    old = scoring("old", BEFORE[:-1] if spoilt == "invalid" else BEFORE)
    (found,) = compare([old, new]).comparisons
    assert found.verdict == spoilt
    assert {(tag.verdict, tag.p) for tag in found.by_tag.values()} == {(None, None)}


def test_a_tag_of_every_case_has_the_verdict_of_the_whole():
    new = scoring("new", [1] * 6, [["generated", "de"]] * 6)
    (found,) = compare([scoring("old", [0] * 6), new]).comparisons
    assert {(tag.verdict, tag.p) for tag in found.by_tag.values()} == {("better", found.p)}


def test_hundreds_of_tests_still_allow_a_verdict():
    assert 400 * p_value([1.0] * 30, among=400) < ALPHA


def test_tags_and_cut_movers_show_in_every_form():
    versions = scoring("old", BEFORE), scoring("new", AFTER, TAGS)
    files = saved(versions, "reports")
    shown = ragsnap("compare", *files).out
    html, md = (drawn(compare(versions), kind) for kind in ("html", "md"))
    for page in (shown, html, md):
        assert "too small to decide (needs 7 cases)" in page
        assert "new is worse on the tag ru (-100.0 points)" in page
    assert "and 14 more" in shown and "and 9 more" in html and "and 9 more" in md
    assert "<b>|x" not in html + md
    assert ragsnap("compare", *files, "--json").json["byTag"]["ru"]["verdict"] == "worse"
