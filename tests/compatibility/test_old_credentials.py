"""Format 1 put one placeholder wherever a credential's value recurred, and missed some keys."""

import shutil

import pytest

from support.command import ROOT
from support.rig import outcome

TOKEN = "a1b2c3d4e5f6g7"


@pytest.fixture
def old(start, here):
    shutil.copy(ROOT / "tests/fixtures/e83bbd1/tokens.ragsnap", here / "snapshots/s.ragsnap")
    return start({}, mode="replay")


@pytest.mark.parametrize("token", [TOKEN, "another-token-1"])
def test_a_key_that_hid_a_real_token_still_replays(old, token):
    assert old.get(f"/api/cart/{token}", headers={"Cookie": f"sid={token}"}).text == "cart"
    assert old.get(f"/api/user/{token}", headers={"X-API-Key": token}).text == "user"


def test_a_key_that_was_stored_by_mistake_still_replays(old):
    assert old.post("/api/search", json={"API_KEY": TOKEN}).text == "search"


def test_an_answer_that_was_filed_under_a_cookies_value_is_given_to_no_other_request(old):
    cookie = {"Cookie": "lastViewed=product-10002"}
    assert outcome(old.get("/api/item/product-10002", headers=cookie)) == "miss"
