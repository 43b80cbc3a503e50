import json

import pytest

from support.command import ragsnap
from support.lightrag import lightrag, model
from support.pipelines import write, write_cases

pytestmark = pytest.mark.integration

TOPICS = ["Urlaub", "Kantine", "Parkplatz", "Gehalt", "Fahrrad", "Drucker", "Schulung", "Laptop"]


def test_an_ingest_between_two_recordings_is_no_effect_of_a_parameter(standin, here):
    def experiment(values, *flags):
        versions = [
            {
                "name": "v",
                "lightrag": {"url": url, "query_mode": "naive"},
                "matrix": {"chunk_top_k": values},
            }
        ]
        write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
        found = ragsnap("experiment", "e.yaml", "--json", *flags).json
        return [each["means"]["recall"] for each in found["versions"]], found["spending"]["calls"]

    def sync():
        ragsnap("ingest", "docs", "--url", url, "--sync", "--delete")

    write_cases({f"{topic} Regeln": [f"{topic}.md"] for topic in TOPICS})
    write("docs/Start.md", "Regeln stehen im Handbuch. " * 12 + "Ende eins")
    with lightrag(here / "lightrag", f"{standin(model).url}/v1") as url:
        sync()
        assert experiment([3, 5], "--record") == ([0, 0], 16)
        for topic in TOPICS:
            write(f"docs/{topic}.md", f"{topic} Regeln: alles zum Thema {topic}.")
        sync()
        assert experiment([4, 3], "--record") == ([1, 1], 16)
        sync()
        assert experiment([4, 3], "--record") == ([1, 1], 0)
        write("docs/Start.md", "Regeln stehen im Handbuch. " * 12 + "Ende zwei")
        sync()
        assert experiment([4, 3], "--record") == ([1, 1], 16)
        (here / "docs/Urlaub.md").unlink()
        sync()
        assert experiment([4, 3], "--record") == ([7 / 8, 7 / 8], 16)
    assert experiment([4, 3]) == ([7 / 8, 7 / 8], 0)
