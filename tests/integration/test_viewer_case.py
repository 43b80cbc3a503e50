from pathlib import Path

import pytest

from ragsnap.evaluator.judgements.grades import read_grades
from support.trajectories import FORUM, NEWS, PASSAGE, RAT, SHOP, read, reported, search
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
