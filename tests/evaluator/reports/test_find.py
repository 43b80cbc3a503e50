"""Which snapshot stands for a report, in `trace`, `pool`, `reproduce` and the viewer."""

import json
from pathlib import Path

import pytest

from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.command import ragsnap
from support.pipelines import evaluated, newest, write, write_cases
from support.viewer import client, viewer

PAGE = "https://example.org/мир"
NOW = Path("snapshots/now.ragsnap")


def recorded(name):
    evaluated(*EVALUATE, "--mode", "record", "--snapshot", name)
    return newest("*.json")


@pytest.fixture
def report(standin):
    """The report of `now`, which shares its first answers with `then`."""
    services = Services({PAGE: "Мир и труд. " * 20 + "Раньше."})
    configure_agent(standin(services).url)
    write("agent.py", AGENT)
    write_cases({"Что?": [PAGE]})
    recorded("then")
    services.pages[PAGE] = "Мир и труд. " * 20 + "Теперь."
    return recorded("now")


def case_of(report):
    return json.loads(report.read_text(encoding="utf-8"))["results"][0]["id"]


def pages_of(report):
    query = {"a": report.name, "id": case_of(report)}
    with viewer() as link, client(link) as http:
        return [http.get(f"/reports/{page}", params=query).text for page in ("one", "case")]


def test_trace_says_that_the_snapshot_is_not_here_though_another_shares_answers(report):
    NOW.unlink()
    traced = ragsnap("trace", report, case_of(report))
    assert "the snapshot 'now'" in traced.err and "not here" in traced.err
    assert "search (tavily)" not in traced.out

    chosen = ragsnap("trace", report, case_of(report), "--snapshot", "then", "--full")
    assert "then.ragsnap is not the snapshot 'now'" in chosen.err
    assert "search (tavily)" in chosen.out and "Раньше" not in chosen.out


def test_the_viewer_never_names_a_snapshot_that_shares_only_some_answers(report):
    NOW.unlink()
    one, case = pages_of(report)
    assert "snapshot=then" not in one + case
    assert "which is not here" in case


def test_another_recording_under_the_same_name_is_not_the_snapshot(report):
    Path("snapshots/then.ragsnap").replace(NOW)
    assert "not here" in ragsnap("trace", report).err
    assert "snapshot=now" not in "".join(pages_of(report))


def test_a_merged_snapshot_serves_all(report):
    write_cases({"Wo?": [PAGE]})
    recorded("more")
    ragsnap("snapshot", "merge", "now", "more", "--into", "all")
    assert all("snapshot=now" in page for page in pages_of(report))
    NOW.unlink()
    traced = ragsnap("trace", report, case_of(report), "--full")
    assert "Теперь." in traced.out and "not here" not in traced.err
    assert all("snapshot=all" in page for page in pages_of(report))
    again = ragsnap("reproduce", report, "--function", "agent:retrieve")
    assert again.out == "identical\n" and "all.ragsnap, which has another id" in again.err


def test_a_report_that_lists_no_answers_goes_by_its_id(report):
    data = json.loads(report.read_text(encoding="utf-8"))
    for upstream in data["sources"]["upstreams"].values():
        upstream["answers"] = {}
    write(report, json.dumps(data))
    assert "snapshot=now" in pages_of(report)[0]
    NOW.unlink()
    assert "snapshot=then" not in pages_of(report)[0]
