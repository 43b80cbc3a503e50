import pytest

from support.sampled import PAGE, ROWS, grades, sheet
from support.viewer import browser, client, fits, viewer

pytestmark = pytest.mark.integration


def press(page, key, heading):
    with page.expect_navigation():
        page.keyboard.press(key)
    assert page.inner_text("h1") == heading
    assert fits(page)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_sample_is_graded_and_corrected_by_keyboard(width, scheme):
    sheet()
    with viewer() as link, browser(link, width, scheme) as page:
        page.get_by_role("link", name="Sample", exact=True).click()
        page.wait_for_url("**/sample/item*")
        page.keyboard.press("3")  # This is no grade for an answer.
        press(page, "1", "Item 2 of 3")
        page.go_back()
        assert page.inner_text("[aria-pressed=true]") == "1 yes"
        press(page, "x", "Item 1 of 3")
        press(page, "n", "Item 2 of 3")
        assert page.locator(".choices").bounding_box()["y"] < 900
        with page.expect_navigation():
            page.keyboard.down("1")
        page.keyboard.down("1")  # It is still held down.
        page.keyboard.up("1")
        assert page.inner_text(".passage") == PAGE
        press(page, "p", "Item 2 of 3")
        assert grades() == [None, 1, None]
        press(page, "0", "Item 3 of 3")
        press(page, "2", "Item 1 of 3")
        press(page, "0", "Sample")
        assert "Every item is graded" in page.inner_text(".done")
    assert grades() == [0, 0, 2]


def test_a_failed_save_is_shown_and_can_be_made_again():
    sheet()
    failures = ["status of 422", "ERR_CONNECTION_REFUSED"]
    with viewer() as link, client(link) as other, browser(link, expected=failures) as page:
        page.goto(f"{link.partition('?')[0]}sample")
        other.post(f"/sample/item?id={ROWS[0].id}", data={"grade": 1, "seen": ""})
        page.keyboard.press("0")
        page.get_by_text("Not saved: This item was graded 1 elsewhere").wait_for()
        assert page.inner_text("[aria-pressed=true]") == "1 yes"

        page.route("**/sample/item*", lambda route: route.abort("connectionrefused"), times=1)
        page.keyboard.press("0")
        page.get_by_text("Not saved: the viewer does not answer").wait_for()
        assert grades() == [1, None, None]
        press(page, "0", "Item 2 of 3")
    assert grades() == [0, None, None]
