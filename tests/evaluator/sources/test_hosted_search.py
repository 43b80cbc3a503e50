import json

import pytest

from support.command import ragsnap
from support.pipelines import ASK, IN_TURN, evaluated, write, write_cases

RIGHT, WRONG = "https://right.example/", "https://wrong.example/"
PIPELINE = """
    def retrieve(prompt, effort="low"):
        url = os.environ["RAGSNAP_LLM_URL"] + {path!r}
        ask(url, dict(input="Rewrite " + prompt))
        said = ask(url, dict(input=prompt, effort=effort, tools=[dict(type={tool!r})]))
        return [each["url"] for each in said["output"][0]["annotations"]]
"""


@pytest.fixture(
    params=[
        ("openai", "/responses", "web_search"),
        ("anthropic", "/v1/messages", "web_search_20250305"),
    ],
    ids=["openai", "anthropic"],
)
def llm(standin, request):
    """It cites `llm.page`, in other words each time."""

    def answer(_):
        cited = [{"type": "url_citation", "url": server.page}]
        return {
            "output": [{"text": f"Antwort {len(server.seen)}", "annotations": cited}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 10, "output_tokens": 1},
        }

    preset, path, tool = request.param
    server = standin(answer)
    server.page = RIGHT
    write("ragsnap.yaml", f"upstreams: {{llm: {{url: '{server.url}', preset: {preset}}}}}")
    write("pipeline.py", ASK + PIPELINE.format(path=path, tool=tool))
    write_cases({f"Frage {n}": [RIGHT] for n in range(8)})
    return server


def evaluation(mode="record", snapshot="s"):
    flags = "--snapshot", snapshot, "--mode", mode, *IN_TURN
    return evaluated("--function", "pipeline:retrieve", *flags)


@pytest.mark.slow
def test_live_sees_recall_go_from_one_to_zero(llm):
    versions = [{"name": "v", "function": "pipeline:retrieve", "matrix": {"effort": ["a", "b"]}}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    ragsnap("experiment", "e.yaml", "--record")
    llm.page, before = WRONG, len(llm.seen)
    (found,) = ragsnap("experiment", "e.yaml", "--live", "--json").json["attributions"]
    assert (found["drift"]["delta"], found["pipeline"]["delta"]) == (-1, 0)
    assert ["tools" in seen.json for seen in llm.seen[before:]] == [True] * 16


def test_drift_asks_the_searches_again_and_no_other_call(llm):
    evaluation()
    llm.page = WRONG
    found = ragsnap("drift", "s", "--json", "--fail-over", "50%", status=1).json
    assert (found["changed"], found["unchanged"], len(found["skipped"])) == (8, 0, 8)
    assert ["tools" in seen.json for seen in llm.seen[16:]] == [True] * 8
    assert [(each["lost"], each["gained"]) for each in found["rankings"]] == [
        ([RIGHT], [WRONG])
    ] * 8


def test_other_words_from_the_same_pages_are_no_drift(llm):
    evaluation()
    found = ragsnap("drift", "s", "--json").json
    assert (found["changed"], found["unchanged"], found["meanOverlap"]) == (0, 8, 1)


def test_its_tokens_count_and_other_answers_confound(llm):
    then = evaluation()
    usage = then["summary"]["usage"]
    assert (usage["inputTokens"], usage["modelCalls"]) == (160, 16)
    llm.page = WRONG
    write("then.json", json.dumps(then))
    write("now.json", json.dumps(evaluation(snapshot="later")))
    found = ragsnap("compare", "then.json", "now.json", "--json", status=1).json
    assert found["verdict"] == "confounded" and "'llm' answered" in json.dumps(found)
