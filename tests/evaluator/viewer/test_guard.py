import httpx
import pytest

from support.viewer import client, viewer


@pytest.fixture
def link():
    with viewer() as printed:
        yield printed


def test_the_link_trades_its_token_for_a_cookie_that_no_script_can_read(link):
    reply = httpx.get(link, trust_env=False)
    assert (reply.status_code, reply.headers["location"]) == (303, link.partition("?")[0])
    assert "HttpOnly" in reply.headers["set-cookie"]


@pytest.mark.parametrize("query", ["", "?token=wrong", "?token=%D1%8F"])
def test_without_the_token_nothing_is_served(link, query):
    reply = httpx.get(f"{link.partition('?')[0]}static/viewer.css{query}", trust_env=False)
    assert (reply.status_code, reply.text) == (401, "Open the link that `ragsnap view` printed.")


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.example", "192.0.2.1"])
def test_a_foreign_host_is_refused_even_with_the_token(link, host):
    assert httpx.get(link, headers={"Host": host}, trust_env=False).status_code == 403


@pytest.mark.parametrize("origin", ["https://other.example", "http://127.0.0.1:1", "null", ""])
def test_a_write_from_another_page_is_refused(link, origin):
    with client(link) as http:
        assert http.post("/nothing").status_code == 404
        assert http.post("/nothing", headers={"Origin": origin}).status_code == 403


def test_no_page_may_load_or_run_anything_from_elsewhere(link):
    with client(link) as http:
        policy = http.get("/nothing").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';")
