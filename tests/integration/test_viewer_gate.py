"""A failed gate in Chromium, in the viewer and in the saved page."""

import pytest

from ragsnap.evaluator.comparison.gates import Gates
from support.reports import drawn, saved, scoring
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration


def test_a_failed_gate_is_seen_without_scrolling():
    before, after = scoring("alt", [1] * 12), scoring("neu", [0] * 12)
    Gates(baseline=before.report, drops={"recall": 0}).state_in(after.report)
    saved([after], "reports")
    with viewer() as link, browser(link) as page:
        for show in (
            page.get_by_role("link", name="neu").first.click,
            lambda: (page.goto("about:blank"), page.set_content(drawn(after.report, "html"))),
        ):
            show()
            assert page.get_by_text("Gate failed.").bounding_box()["y"] < 400
            page.get_by_text("2 more cases").click()
            assert page.get_by_role("cell", name="1.000 in recall").count() == 12
            assert fits(page)
