"""`ragsnap init agent`. The experiments over time are in tests/integration/test_agents.py."""

import json
from pathlib import Path

import pytest

from support.command import ROOT, ragsnap
from support.pipelines import write
from support.town import town

FILES = ["agent.py", "cases.yaml", "experiment.yaml", "ragsnap.yaml"]


def names_here():
    return sorted(path.name for path in Path().iterdir())


def test_plain_init_writes_only_lightrags_config():
    assert ragsnap("init").out.startswith("Wrote ragsnap.yaml. Name your upstreams in it")
    assert names_here() == ["ragsnap.yaml"]
    assert Path("ragsnap.yaml").read_bytes() == (ROOT / "proxy/starter.yaml").read_bytes()


@pytest.mark.parametrize("name", FILES)
def test_one_file_in_the_way_stops_them_all(name):
    write(name, "mine")
    assert f"already has {name}, so nothing was written" in ragsnap("init", "agent", status=2).err
    assert names_here() == [name]
    assert Path(name).read_text(encoding="utf-8") == "mine"


@pytest.mark.slow
def test_the_agent_that_init_writes_gets_to_a_verdict(loop, tls, monkeypatch):
    def experiment(*flags):
        return ragsnap("experiment", "experiment.yaml", "--json", *flags).json

    ragsnap("init", "agent")
    config = Path("ragsnap.yaml").read_text(encoding="utf-8")
    write("ragsnap.yaml", config.replace('sites: ["*"]', 'sites: ["127.0.0.1"]'))
    monkeypatch.setenv("RAGSNAP_CA_FILE", "private.pem")
    write(".env", "TAVILY_API_KEY=key-of-the-search\nOPENAI_API_KEY=key-of-the-model\n")
    with town(loop, tls) as web:
        monkeypatch.setenv("RAGSNAP_UPSTREAMS", f"tavily={web.search.url} openai={web.model.url}")
        # The town knows nothing of the questions that init writes.
        assert experiment("--record")["verdict"] == "inconclusive"
        write(".env", "TAVILY_API_KEY=key-of-the-search\n")  # A local model needs no key.
        write("cases.yaml", json.dumps(web.cases()))
        assert experiment("--record")["verdict"] == "better"
    assert web.model.seen[0].headers["Authorization"] == "Bearer key-of-the-model"
    assert "Authorization" not in web.model.seen[-1].headers
    Path(".env").unlink()
    replayed = experiment()
    assert (replayed["verdict"], replayed["delta"]) == ("better", 1)
