"""Other people's agents record, and replay 40 days later with the whole web stopped."""

import asyncio
import json
import os
import subprocess
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

from support.command import RAGSNAP, ROOT, ragsnap
from support.lightrag import VENV as LIGHTRAG
from support.pipelines import newest, write
from support.scripts import configure
from support.town import town

pytestmark = pytest.mark.integration

SCRIPTS = Path(__file__).parent / "agents"
QUESTION = "What should I know about my car in Aldermoor?"
FACT = "Town hall says: A parking permit costs 40 crowns a year."
# Python's timed waits never end if the monotonic clock is moved too.
LATER = ("env", f"PYTHONPATH={SCRIPTS / 'later'}", "faketime", "--exclude-monotonic", "-f", "+40d")
KEYS = {"OPENAI_API_KEY": "key-of-the-model", "TAVILY_API_KEY": "key-of-the-search"}

# Left alone, these libraries send traces and statistics, and download prices and vocabularies.
OFFLINE = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "true",
    "SCARF_NO_ANALYTICS": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "TIKTOKEN_CACHE_DIR": str(LIGHTRAG / "vocabulary/llama_index/core/_static/tiktoken_cache"),
    "NLTK_DATA": str(LIGHTRAG / "vocabulary/llama_index/core/_static/nltk_cache"),
}


def agent(environment, script, *arguments):
    return [ROOT / f".venv-{environment}/bin/python", SCRIPTS / script, *arguments, QUESTION]


RESEARCHER = agent("researcher", "with_gpt_researcher.py")
# As in docs/how-to/agents.md. What stands before a page depends on which sub-query got to it first.
RESEARCHER_RULES = {"unordered_lines": ['"'], "ignore": {"text": [r"\s*Source: None"]}}


def output_of(*arguments, clock=(), status=0, **variables):
    """Run ragsnap with none of the developer's variables. Its children get its clock."""
    kept = {name: os.environ[name] for name in ("PATH", "RAGSNAP_CACHE")}
    done = subprocess.run(
        [*clock, *RAGSNAP, *arguments],
        env=kept | OFFLINE | {"HOME": str(Path.cwd())} | variables,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == status, f"{done.stdout[-6000:]}\n{done.stderr[-3000:]}"
    return done.stdout


@dataclass
class Outcome:
    answer: str
    receipt: dict


def run(command, *flags, **options):
    out = output_of("run", "--snapshot", "web", "--json", *flags, "--", *command, **options)
    printed, brace, receipt = out.rpartition("\n{\n")
    return Outcome(printed.rpartition("ANSWER ")[2], json.loads(brace + receipt))


def record(command, web, **variables):
    recorded = run(command, "--mode", "record", "--sites", "127.0.0.1", **KEYS, **variables)
    assert FACT in recorded.answer
    assert web.hall.seen and web.paper.seen and web.closed.seen
    assert recorded.receipt["hosts"] == {}
    return recorded


def assert_replays(command, recorded, **variables):
    replayed = run(command, clock=LATER, **variables)
    assert replayed.answer == recorded.answer
    counts = replayed.receipt["counts"]
    assert counts["hit"] == sum(counts.values()) == sum(recorded.receipt["counts"].values())
    assert replayed.receipt["matched"]["clock"] > 0
    assert replayed.receipt["hosts"] == {}


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(agent("agents", "with_langchain.py"), id="langchain"),
        pytest.param(agent("agents", "with_smolagents.py", "CodeAgent"), id="smolagents-code"),
        pytest.param(
            agent("agents", "with_smolagents.py", "ToolCallingAgent"), id="smolagents-tools"
        ),
        pytest.param(agent("agents", "with_openai_agents.py"), id="openai-agents"),
    ],
)
def test_an_unedited_agent_replays_40_days_later(command, loop, tls):
    with town(loop, tls) as web:
        configure(web.upstreams())
        recorded = record(command, web)
    last_prompt = web.model.seen[-1].body.decode()
    assert "403" in last_prompt and web.dead in last_prompt
    assert_replays(command, recorded)


def test_gpt_researcher_replays_40_days_later_though_its_searches_race(loop, tls):
    async def first_queries_last(seen):
        if seen.json["query"] != QUESTION:
            await asyncio.sleep(1)
        return search(seen)

    with town(loop, tls) as web:
        search, web.search.answer = web.search.answer, first_queries_last
        configure(web.upstreams(**RESEARCHER_RULES))
        recorded = record(RESEARCHER, web)
    assert_replays(RESEARCHER, recorded)


def test_gpt_researcher_replays_long_pages_if_it_embeds_none(loop, tls):
    whole_pages = {"COMPRESSION_THRESHOLD": "100000000"}
    with town(loop, tls) as web:
        web.paragraphs = 100
        configure(web.upstreams(**RESEARCHER_RULES))
        recorded = record(RESEARCHER, web, **whole_pages)
    assert_replays(RESEARCHER, recorded, **whole_pages)


# Asks an agent, and returns only one of the pages that it cites, so that the others are lost.
ADAPTER = """
    import json, subprocess

    def ask(prompt):
        with open("agent.json", encoding="utf-8") as file:
            command, returned = json.load(file)
        out = subprocess.check_output([*command, prompt], encoding="utf-8")
        answer = out.rpartition("ANSWER ")[2].strip()
        return {"documents": [url for url in answer.split() if url == returned], "answer": answer}
"""


@pytest.mark.parametrize("script", ["with_langchain.py", "with_openai_agents.py"])
def test_trace_tells_what_an_unedited_agent_did(script, loop, tls):
    flags = "cases.yaml", "--function", "adapter:ask", "--snapshot", "web", "--timeout", "300"
    with town(loop, tls) as web:
        configure(web.upstreams())
        hall, paper = f"{web.hall.url}/parking", f"{web.paper.url}/parking"
        closed, unknown = f"{web.closed.url}/notice", f"{web.hall.url}/towing"
        write("adapter.py", ADAPTER)
        write("agent.json", json.dumps([agent("agents", script)[:-1], paper], default=str))
        case = {"id": "car", "prompt": QUESTION}
        write("cases.yaml", json.dumps([case | {"expected_documents": [paper, hall, unknown]}]))
        output_of("eval", *flags, "--mode", "record", "--sites", "127.0.0.1", **KEYS)
    report = newest("*.json")

    story = " ".join(output_of("trace", report, "car", "--full").split())
    assert "2. search (tavily): parking Aldermoor" in story and f"#1 {hall}" in story
    assert f'calls visit_webpage: {{"url": "{hall}"}}' in story and FACT in story
    assert f"{closed} (dead)" in story and story.count("Answer from the web.") == 1
    assert f"✗ {unknown} Never found" in story
    # The stand-in states tokens in its chat completions, and none in the Responses API.
    assert f"9 calls, {'6 tokens' if 'langchain' in script else 'tokens unknown'}," in story

    data = output_of("trace", report, "--format", "jsonl")
    assert not any(key in data for key in KEYS.values())
    (row,) = map(json.loads, data.splitlines())
    kinds = [step["content"]["kind"] for step in row["steps"]]
    assert kinds == ["conversation", "search", "conversation", *["pages"] * 5, "conversation"]
    asked = [step["exchanges"][0]["request"]["body"] for step in row["steps"] if step["model"]]
    assert list(map(json.loads, asked)) == [seen.json for seen in web.model.seen]
    assert [(each["rank"], each["lostAt"]) for each in row["fates"]] == [
        (1, None),
        (None, 9),
        (None, None),
    ]


def start_from_init(web):
    """Change only what a user would: the addresses and the cases."""
    ragsnap("init", "agent")
    config = yaml.safe_load(Path("ragsnap.yaml").read_text(encoding="utf-8"))
    for name, upstream in config["upstreams"].items():
        upstream["url"] = web.upstreams()[name]["url"]
    configure(config["upstreams"], sites=["127.0.0.1"])
    write("cases.yaml", json.dumps(web.cases()))


def experiment(*flags, **options):
    return json.loads(output_of("experiment", "experiment.yaml", "--json", *flags, **options))


def effects(findings):
    (found,) = findings["attributions"]
    return [found[effect]["delta"] for effect in ("pipeline", "drift", "interaction", "naive")]


def test_an_experiment_replays_40_days_later(loop, tls):
    with town(loop, tls) as web:
        start_from_init(web)
        recorded = experiment("--record", **KEYS)
    replayed = experiment(clock=LATER)
    assert (replayed["verdict"], replayed["delta"]) == ("better", 1)
    assert replayed["snapshotId"] == recorded["snapshotId"]


def test_a_live_experiment_40_days_later_asks_the_model_only_about_what_changed(loop, tls):
    with town(loop, tls) as web:
        start_from_init(web)
        experiment("--record", **KEYS)
        assert all(b"Today is 20" in seen.body for seen in web.model.seen)
        for service in (web.model, web.search, web.hall):
            service.seen.clear()

        assert effects(experiment("--live", "--into", "same", clock=LATER, **KEYS)) == [1, 0, 0, 1]
        assert web.search.seen and web.hall.seen
        assert web.model.seen == []

        # The plain version now finds the town hall's page for two of the eight questions.
        web.everyday_words = {"car", "bins"}
        findings = experiment("--live", "--into", "moved", clock=LATER, **KEYS)
        assert effects(findings) == [1, 0.25, -0.25, 1]
        assert len(web.model.seen) == 2
        for seen in web.model.seen:
            then = date.fromisoformat(seen.json["messages"][0]["content"].split()[2].strip("."))
            assert then - date.today() >= timedelta(days=39)
