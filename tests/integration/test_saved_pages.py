"""The saved pages, each alone in an empty folder, in Chromium."""

from pathlib import Path

import pytest

from ragsnap.evaluator.comparison.trend import trend
from ragsnap.evaluator.comparison.verdict import compare
from support.reports import drawn, result, saved, version
from support.viewer import browser, fits

pytestmark = pytest.mark.integration

MARKUP = "<img src=x onerror=console.log(1)>"


def test_every_page_filters_and_sorts_and_leads_to_no_other_file():
    def finding(found):
        results = [
            result(f"c{n}", document="a.pdf" if n < found else MARKUP, expected_documents=["a.pdf"])
            for n in range(11)
        ]
        results.append(result("Право", document="b.pdf", expected_documents=["a.pdf"]))
        each = version(f"top={found}", results, parameters={"top": found})
        return type(each)(each.label, each.report, str(saved([each], f"top{found}")[0]))

    versions = [finding(found) for found in (0, 3, 6, 9)]
    records = [versions[3].report, compare(versions[::3]), compare(versions), trend(versions)]
    file = Path("alone/page.html").resolve()
    file.parent.mkdir()
    file.touch()
    with browser(file.as_uri(), width=360) as page:
        for record, filters in zip(records, (1, 2, 2, 0), strict=True):
            file.write_text(drawn(record, "html"), encoding="utf-8")
            page.reload()
            assert fits(page) and page.locator("a, img").count() == 0
            assert page.get_by_role("searchbox", include_hidden=True).count() == filters
            page.evaluate("document.querySelectorAll('th').forEach(each => each.click())")
            if not filters:
                continue
            field = page.get_by_role("searchbox").first
            table = field.locator("xpath=following-sibling::div[1]")
            rows = table.locator("tbody tr:visible")
            whole = rows.count()
            field.fill("пРАВО")
            assert rows.count() == 1 < whole
            field.fill("")
            table.locator("th").first.dispatch_event("click")
            assert rows.count() == whole and rows.last.inner_text().startswith("Право")
            table.locator("th").first.dispatch_event("click")
            assert rows.first.inner_text().startswith("Право")
