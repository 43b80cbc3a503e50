"""Decisions only: nothing here opens a connection or looks a name up."""

import pytest

from ragsnap.proxy.config import load_config
from ragsnap.proxy.intercept.hosts import SitePatterns
from ragsnap.traffic.errors import InputError
from ragsnap.traffic.protocols.pages import page_request, page_url

PRIVATE = [
    "localhost", "localhost.", "app.localhost", "127.0.0.1", "127.1", "2130706433", "0x7f.1",
    "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "[::1]",
    "[fe80::1]", "[fd00::1]", "[::ffff:10.0.0.1]",
]  # fmt: skip


@pytest.mark.parametrize("pattern", ["*", "*:80", "*.*"])
def test_a_wildcard_leaves_out_private_addresses(pattern):
    config = load_config(sites=[pattern])
    assert [host for host in PRIVATE if config.records_site(f"http://{host}/")] == []
    assert config.records_site("http://example.org/") and not config.records_site("ftp://a.example")


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("localhost", "http://localhost:8000/x", True),
        ("localhost:8000", "http://localhost:8001/x", False),
        ("192.168.*", "http://192.168.1.1/", True),
        ("::1", "http://[::1]:8000/", True),
        ("*.Example.org", "https://WWW.example.org/", True),
        ("*.example.org", "https://www.example.org.other.example/", False),
        ("*.пример.example", "https://www.xn--e1afmkfd.example/", True),
        ("straße.example", "https://straße.example/", True),
    ],
)
def test_a_pattern_names_hosts(pattern, url, expected):
    assert load_config(sites=[pattern]).records_site(url) is expected


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (("*",), False),
        (("*.example",), False),
        (("*.corp.example",), True),
        (("*", "wiki.corp.example"), True),
        (("*", "10.0.0.*"), True),
    ],
)
def test_a_name_at_a_private_address_needs_a_pattern_that_names_either(patterns, expected):
    assert SitePatterns(patterns).may_dial("wiki.corp.example", 443, "10.0.0.7") is expected


def test_a_url_is_no_pattern():
    with pytest.raises(InputError, match=r"--sites: .*is not a host such as example\.org"):
        load_config(sites=["https://example.org/"])


def test_a_page_is_asked_for_as_clients_spell_it():
    request = page_request("HTTPS://Straße.example:443/Maß?q=a b#oben")
    assert page_url(request) == "https://xn--strae-oqa.example/Ma%C3%9F?q=a%20b"
