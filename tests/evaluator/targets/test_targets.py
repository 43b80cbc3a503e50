import json

import pytest

from support.command import ragsnap
from support.pipelines import evaluated, scores, write, write_cases

pytestmark = pytest.mark.usefixtures("cases")


def test_functions_may_be_async_print_crash_or_hang():
    write_cases({prompt: ["a.pdf"] for prompt in ("raise", "exit", "hang", "text", "set", "fine")})
    write(
        "f.py",
        """
        import os, time
        async def retrieve(prompt):
            print("noise")
            if prompt == "raise":
                1 / 0
            if prompt == "exit":
                os._exit(3)
            if prompt == "hang":
                time.sleep(99)
            return {"text": "a.pdf", "set": {"a.pdf"}}.get(prompt, ("a.pdf",))
        """,
    )
    report = evaluated("--function", "f:retrieve", "--timeout", 2, "--concurrency", 1, status=1)
    words = [
        "ZeroDivisionError: division by zero (f.py, line 6)",
        "status 3",
        "time limit",
        "a list",
        "no order",
    ]
    assert all(
        word in result["error"] for word, result in zip(words, report["results"], strict=False)
    )
    assert report["results"][5]["recall"] == 1
    assert (
        "has no attribute 'retreive'"
        in ragsnap("eval", "cases.yaml", "--function", "f:retreive", status=2).err
    )


def test_a_command_gets_the_prompt_as_data():
    prompt = "$(touch pwned); `id` 'ü' {x}"
    write_cases({prompt: [prompt]})
    assert evaluated("--command", "cat")["summary"]["avgF1"] == 1
    assert "status 1" in evaluated("--command", "false", status=1)["results"][0]["error"]
    assert (
        "one document a line"
        in evaluated("--command", "echo \"['a']\"", status=1)["results"][0]["error"]
    )
    assert (
        "without a shell"
        in ragsnap("eval", "cases.yaml", "--command", "no-such-program", status=2).err
    )


def test_any_http_service_is_a_target(upstream, monkeypatch):
    write_cases({'a "b" & {id}': ["a.pdf"], "empty": ["a.pdf"], "odd": ["a.pdf"]})
    answers = {"empty": {"hits": []}, "odd": {"error": "x"}}
    upstream.answer = lambda seen: answers.get(seen.json["q"], {"hits": [{"file": "a.pdf"}]})
    monkeypatch.setenv("MY_KEY", "key-0123456789")
    http = {"url": f"{upstream.url}/find?q={{prompt}}", "body": {"q": "{prompt}", "n": "{top}"}}
    http |= {"headers": {"X-Key": "${MY_KEY}"}, "documents": "$.hits[*].file"}
    write("target.yaml", json.dumps({"http": http, "params": {"top": 3}}))
    flags = "--target", "target.yaml", "--snapshot", "s", "--concurrency", 1
    report = evaluated(*flags, "--mode", "record", status=1)
    assert [result["recall"] for result in report["results"]] == [1, 0, None]
    first = upstream.seen[0]
    assert (
        first.json == {"q": 'a "b" & {id}', "n": 3} and first.request.query["q"] == first.json["q"]
    )
    assert first.headers["X-Key"] == "key-0123456789" and "key-0123456789" not in json.dumps(report)
    assert scores(evaluated(*flags, status=1)) == scores(report) and len(upstream.seen) == 3
