"""Format 2 put one placeholder in the place of a guess, and stored the keys that it did not know.

The fixture holds `REQUESTS` as the release 201496f recorded them, each answered with its name.
"""

import shutil

import pytest

from support.data import FIXTURES
from support.rig import outcome

KEY = "Zq7x0123456789WvAb12"
PROMPTS = {
    "slug in a prompt": "Siehe https://n.example/news/sk-hynix-starts-hbm3e-mass-production",
    "login": "Verbinde postgresql://alice:pw@db/app",
    "CSV": "https://acme.example,2024-05-01T10:00,alice@acme.example",
    "password": "Öffne https://a.example/?password=eins nun",
    "stand-in": "curl https://a.example/?api_key=YOUR_API_KEY",
    "setting": "api_key: environment_variable_1",
    "key in a prompt": f"Mein Schlüssel: sk-proj-{KEY}",
    "signed link": f"https://b.example/a.pdf?X-Amz-Signature={KEY}",
}
TARGETS = {
    "slug": "/news/sk-hynix-starts-hbm3e-mass-production",
    "S3": f"/a.pdf?X-Amz-Date=20260301T120000Z&X-Amz-Security-Token=t{KEY}&X-Amz-Signature={KEY}",
    "Google": f"/a.pdf?X-Goog-Date=20260301T120000Z&X-Goog-Signature={KEY}",
    "Azure": f"/a.pdf?sv=2024-11-04&se=2026-03-01&sig={KEY}%2B%3D",
    "subscription": f"/translate?subscription-key={KEY}",
    "any name": f"/weather?appid=env{KEY}",
    "bot": f"/botenv{KEY}/getMe",
}
PAGE = "covid-19-vaccine-side-effects"
REQUESTS = {
    **{name: ("POST", "/chat", {"json": {"prompt": text}}) for name, text in PROMPTS.items()},
    **{name: ("GET", target, {}) for name, target in TARGETS.items()},
    "cookie": ("GET", f"/{PAGE}", {"headers": {"Cookie": f"last_page={PAGE}"}}),
    "session": ("GET", f"/next?sid={KEY}", {"headers": {"Cookie": f"PHPSESSID={KEY}"}}),
    "form": ("POST", "/form", {"data": {"url": f"https://anna:{KEY}@a.example/?api_key={KEY}"}}),
}


@pytest.mark.parametrize("in_environment", [False, True])
def test_each_request_replays_what_it_recorded(start, here, monkeypatch, in_environment):
    if in_environment:
        monkeypatch.setenv("WEATHER_KEY", f"env{KEY}")
    shutil.copy(FIXTURES / "201496f/guesses.ragsnap", here / "snapshots/s.ragsnap")
    rig = start({}, mode="replay")
    replies = {
        name: rig.request(method, f"/api{target}", **more)
        for name, (method, target, more) in REQUESTS.items()
    }
    assert [n for n, reply in replies.items() if (outcome(reply), reply.text) != ("hit", n)] == []
