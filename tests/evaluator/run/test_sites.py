"""Evaluations and experiments whose pipelines fetch pages from their own sites."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from ragsnap.store.snapshot import Snapshot
from ragsnap.store.writer import create
from support.command import ragsnap
from support.pipelines import ASK, IN_TURN, evaluated, newest, scores, write, write_cases
from support.standin import CHOICES, dead_url

SITES = "--sites", "127.0.0.1"
FUNCTION = "--function", "pipeline:retrieve", "--snapshot", "s", *IN_TURN
PIPELINE = """
    import requests

    def retrieve(prompt, top=1):
        found = []
        for url in prompt.split()[:top + 1]:
            try:
                found += requests.get(url).json()["names"]
            except (OSError, KeyError):
                pass
        return found
"""


@pytest.fixture
def site(standin):
    """Each case asks for a page that is closed, one that has its document, and a dead site."""
    found = standin(lambda seen: (403, {}) if "closed" in seen.path else {"names": ["a.md"]})
    write("pipeline.py", PIPELINE)
    with dead_url() as dead:
        write_cases({f"{found.url}/closed {found.url}/{n} {dead}/": ["a.md"] for n in range(3)})
        yield found


def experiment(*flags, status=0, **settings):
    versions = [{"name": "v", "function": "pipeline:retrieve", "matrix": {"top": [0, 2]}}]
    file = {"cases": "cases.yaml", "snapshot": "s", "versions": versions, "concurrency": 1}
    write("e.yaml", json.dumps(file | settings))
    return ragsnap("experiment", "e.yaml", "--json", *flags, status=status)


@pytest.mark.parametrize("flags", [SITES, ()])
def test_an_evaluation_records_pages_and_replays_with_no_flag(site, flags):
    write("ragsnap.yaml", "{}" if flags else "sites: 127.0.0.1")
    recorded = evaluated(*FUNCTION, "--mode", "record", "--concurrency", 3, *flags)
    Path("ragsnap.yaml").unlink()
    site.seen.clear()
    assert scores(evaluated(*FUNCTION)) == scores(recorded)
    ragsnap("reproduce", newest("*.json"), "--function", "pipeline:retrieve")
    assert (recorded["summary"]["avgRecall"], site.seen) == (1, [])


def test_a_case_is_scored_though_every_page_is_dead(site):
    site.answer = lambda _: (503, {})
    assert evaluated(*FUNCTION, "--mode", "record", *SITES)["summary"]["avgRecall"] == 0
    assert evaluated(*FUNCTION)["summary"]["avgRecall"] == 0


def test_sites_that_could_have_no_effect_are_refused(site):
    assert "--sites needs --snapshot" in ragsnap("eval", "cases.yaml", *SITES, status=2).err
    service = "--url", site.url, "--snapshot", "s", "--mode", "record"
    assert "is a service" in ragsnap("eval", "cases.yaml", *service, *SITES, status=2).err
    said = experiment(sites=["https://a.example/"], status=2).err
    assert "e.yaml" in said and "is not a host" in said


def test_an_experiment_stops_at_the_first_case_that_would_not_replay(site, upstream):
    write("ragsnap.yaml", f"upstreams: {{api: '{upstream.url}'}}")
    said = experiment("--record", status=1).err
    assert f"--sites 127.0.0.1:{site.port}" in said and "`allow_hosts`" in said
    assert len(site.seen) == 1
    assert experiment("--record", *SITES).json["delta"] == 1


@pytest.mark.slow
def test_an_experiment_on_pages_replays_reproduces_and_tells_drift(site):
    assert experiment("--record", sites="127.0.0.1").json["delta"] == 1
    site.seen.clear()
    assert experiment().json["delta"] == 1
    ragsnap("reproduce", newest("experiment*.json"), "--experiment", "e.yaml")
    assert site.seen == []
    site.answer = lambda _: {"names": ["a.md"]}
    (found,) = experiment("--live", *SITES).json["attributions"]
    assert (found["firstThen"], found["firstNow"], found["secondNow"]) == (0, 1, 1)


DATED = """
    import datetime, pathlib

    def retrieve(prompt, top):
        ago = datetime.timedelta(int(pathlib.Path("days").read_text()))
        today = (datetime.datetime.now(datetime.UTC) - ago).date()
        url = os.environ["RAGSNAP_OPENAI_URL"] + "/chat/completions"
        return ask(url, {"prompt": f"Today is {today}."})["names"]
"""


def test_live_keeps_the_models_answers_to_prompts_that_held_the_date(standin):
    llm = standin(lambda _: {"names": ["a.md"], **CHOICES})
    write("ragsnap.yaml", f"upstreams: {{openai: '{llm.url}'}}")
    write_cases({"Frage": ["a.md"]})
    write("pipeline.py", ASK + DATED)
    write("days", "40")
    experiment("--record", snapshot="today")
    with Snapshot(Path("snapshots/today.ragsnap")) as recorded:
        (asked,) = recorded.exchanges()
        aged = replace(asked, recorded_at=asked.recorded_at - 40 * 86400, utc_offset=3 * 3600)
        create(Path("snapshots/s.ragsnap"), recorded.upstreams(), [aged])
    write("days", "0")
    assert experiment("--live", "--into", "later").json["attributions"]
    with Snapshot(Path("snapshots/later.ragsnap")) as later:
        kept = [(each.recorded_at, each.utc_offset) for each in later.exchanges()]
    assert (kept, len(llm.seen)) == ([(aged.recorded_at, aged.utc_offset)], 1)
