import pytest

from ragsnap.evaluator.present.layout import legible
from ragsnap.evaluator.present.render import with_code
from ragsnap.evaluator.present.step import request_of, upstream_of
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.traffic.messages import describe
from ragsnap.traffic.protocols.pages import SITES, page_request


def test_a_step_to_a_site_is_told_without_the_name_that_it_is_stored_under():
    request = describe(page_request("https://example.org/мир"))
    step = ReportStep(upstream=SITES, key="0" * 64, outcome="miss", request=request)
    assert (upstream_of(step), request_of(step)) == ("the web", "GET https://example.org/мир")


@pytest.mark.parametrize(
    "text",
    ["https://x.org/a%2Fb%20c", "https://x.org/%E2%80%AE", "https://x.org/%FC", "%D0%BC.pdf"],
)
def test_an_escape_stays_unless_it_is_a_visible_letter_in_a_url(text):
    assert legible(f"{text} https://x.org/%D0%BC%c3%bc") == f"{text} https://x.org/мü"


def test_backticks_become_code_and_all_else_stays_text():
    assert with_code("<b> `a <i>` and `") == "&lt;b&gt; <code>a &lt;i&gt;</code> and `"
