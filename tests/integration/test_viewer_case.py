from pathlib import Path

import pytest

from ragsnap.evaluator.judgements.grades import read_grades
from support.browsed import extracted, saved, visited
from support.grades import set_grade
from support.trajectories import FORUM, NEWS, PASSAGE, RAT, SHOP, TEXTS, read, reported, search
from support.viewer import browser, fits, viewer

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_case_is_read_and_graded_by_keyboard(width, scheme):
    ids = ["c", "d"]
    reported("old", [search("wer", FORUM, SHOP), read(FORUM)], [FORUM, SHOP], ids=ids)
    reported("new", [search("rat", RAT, NEWS), read(RAT)], [RAT, NEWS], ids=ids)
    with viewer() as link, browser(link, width, scheme) as page:
        page.goto(f"{link.partition('?')[0]}reports/case?a=old.json&b=new.json&id=c")
        assert "The pipeline asked differently." in page.inner_text(".verdict")
        assert fits(page)
        page.keyboard.press("d")
        page.wait_for_url("**#divergence")

        page.keyboard.type("j023kxn")
        page.wait_for_url("**id=d*")
        grades = {each.document: each.grade for each in read_grades(Path("judgements.csv"))}
        assert grades == {FORUM: 0, SHOP: None, NEWS: 3}

        page.go_back()
        assert page.locator("[aria-pressed=true]").all_inner_texts() == ["0", "3"]
        page.get_by_role("link", name=RAT).first.click()
        assert page.inner_text("mark") == PASSAGE


def test_a_grade_that_is_refused_keeps_the_page_and_a_moved_page_counts_once():
    ids, moved = ["c", "d"], extracted(NEWS, TEXTS[RAT])
    reported("old", [read(RAT)], [RAT], ids=ids)
    reported("new", [moved, read(SHOP)], [NEWS, SHOP], ids=ids)
    with viewer() as link, browser(link) as page:
        page.goto(f"{link.partition('?')[0]}reports/case?a=old.json&b=new.json&id=c")
        assert f"It has the text of the expected page {RAT}." in page.inner_text(".gradable")
        page.keyboard.type("j20n")
        page.wait_for_selector("#unsaved")
        assert "id=c" in page.url and "Give it 1" in page.inner_text("[role=status]")
        page.keyboard.type("1")
        page.wait_for_selector("#unsaved", state="hidden")
        assert saved_rows() == {NEWS: (1, RAT), SHOP: (0, "")}

        # Another viewer's grade is shown, and replaced only at the second try.
        set_grade(Path("judgements.csv"), "c", SHOP, 3)
        page.keyboard.type("2n")
        page.wait_for_selector("#unsaved")
        assert page.locator("[aria-pressed=true]").all_inner_texts() == ["1", "3"]
        page.keyboard.type("2kon")
        page.wait_for_url("**id=d*")
        assert saved_rows() == {NEWS: (1, ""), SHOP: (2, "")}

        Path("judgements.csv").unlink()
        Path("judgements.csv").mkdir()
        page.keyboard.type("j1p")
        page.wait_for_selector("#unsaved")
        assert "Not saved: Cannot write judgements.csv" in page.inner_text("[role=status]")
        page.get_by_role("link", name="leave without it").click()
        page.wait_for_url("**id=c*")
        assert "Nothing can be graded. Cannot write" in page.inner_text(".caution")


def test_a_result_leads_to_its_page_and_back_brings_the_search_of_that_page():
    found = search("rat", RAT, SHOP, NEWS)
    saved("web", found, read(RAT), visited(SHOP, "<p>Kaufen Sie heute!</p>"))
    reported("old", [], [RAT])
    with viewer() as link, browser(link) as page:
        for words in ("old", "gone"):
            page.fill("[name=q]", words)
            page.keyboard.press("Enter")
            page.wait_for_url(f"**q={words}")
        for words in ("old", ""):
            page.go_back()
            assert page.input_value("[name=q]") == words

        page.goto(f"{link.partition('?')[0]}snapshots/exchange?snapshot=web&key={found.key.hex()}")
        links = page.get_by_role("link", name="Open the frozen page")
        assert links.count() == 2
        for number, text in enumerate((PASSAGE, "Kaufen Sie heute!")):
            links.nth(number).click()
            assert text in page.inner_text(".page")
            page.go_back()


def saved_rows():
    return {row.document: (row.grade, row.same_as) for row in read_grades(Path("judgements.csv"))}
