import re

import pytest

from support.command import ROOT, ragsnap


@pytest.mark.slow
def test_the_demo_tells_the_readmes_story_and_leaves_a_starting_point(here, monkeypatch):
    told = ragsnap("demo").out
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    timestamp = re.compile(r"\d{8}_\d{6}")
    assert re.search(r"snapshot id [0-9a-f]{12}\n", told)
    assert timestamp.sub("", told) in timestamp.sub("", readme)
    assert (here / re.search(r"Report: +(\S+)", told)[1]).exists()
    monkeypatch.chdir("ragsnap-demo")
    again = ragsnap(
        "experiment", "experiment.yaml", "--judgements", "judgements.csv", "--json"
    ).json
    assert again["unjudged"] is None
    assert f"claim {100 * again['delta']:+.1f} points" in told and again["spending"]["calls"] == 0
