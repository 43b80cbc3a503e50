import asyncio
import json
import os
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from functools import partial

import pytest

from ragsnap.evaluator import Case, compare, evaluate
from ragsnap.traffic.errors import InputError
from support.command import ragsnap
from support.pipelines import write

pytestmark = pytest.mark.usefixtures("here")

CASES = [{"id": n, "prompt": f"вопрос {n}", "expected_documents": ["a.pdf"]} for n in range(8)]


def found(_):
    return ["a.pdf"]


def searching(prompt):
    request = urllib.request.Request(
        os.environ["RAGSNAP_SEARCH_URL"] + "/api/v1/search",
        json.dumps({"query": prompt}).encode(),
        {"Content-Type": "application/json"},
    )
    try:
        return json.load(urllib.request.urlopen(request))["results"]
    except OSError:
        return []


class Index:
    def __init__(self):
        self.database = sqlite3.connect(":memory:")  # It can be neither pickled nor moved.

    def __call__(self, _):
        return [name for (name,) in self.database.execute("select 'a.pdf'")]

    async def later(self, _):
        await asyncio.sleep(0)
        return {"documents": [{"url": "a.pdf"}], "answer": "ja"}

    async def streamed(self, _):
        yield "a.pdf"


def test_any_callable_is_a_target_also_inside_a_running_loop():
    index = Index()
    targets = [found, index, index.later, index.streamed, lambda q: index.later(q), partial(found)]

    def recalls():
        return [evaluate(CASES[:2], target).summary.avg_recall for target in targets]

    async def in_a_notebook():
        return recalls()

    assert recalls() == asyncio.run(in_a_notebook()) == [1] * len(targets)
    index.database.close()


def test_a_closure_sees_its_calls_with_their_params_and_history():
    calls = []
    cases = [Case(id="a", prompt="Wer?", expected_documents=("a.pdf",), history=["Hallo"])]
    evaluate(
        cases, lambda q, history, top: calls.append((q, history, top)) or [], params={"top": 3}
    )
    assert calls == [("Wer?", [{"role": "user", "content": "Hallo"}], 3)]


def test_urls_names_and_files_are_targets_too(cases, lightrag):
    write("pipe.py", "def retrieve(prompt): return ['c.pdf']")
    write("target.yaml", "function: pipe:retrieve")
    assert evaluate("cases.yaml", lightrag.url).summary.avg_recall == 0.75
    for target in ("pipe:retrieve", "target.yaml"):
        assert evaluate("cases.yaml", target, concurrency=1).summary.avg_recall == 0.5


def test_a_miss_is_pinned_on_its_own_case_and_the_environment_is_put_back(search):
    before = dict(os.environ)
    evaluate(CASES[:3], searching, snapshot="web", mode="record")
    asked = len(search.seen)

    async def blocking(prompt):
        return searching(prompt)

    report = evaluate([CASES[0], CASES[5], CASES[2]], blocking, snapshot="web")
    assert [result.recall for result in report.results] == [1, None, 1]
    assert [len(result.steps) for result in report.results] == [1, 1, 1]
    assert len(search.seen) == asked == 3
    assert dict(os.environ) == before


def test_a_late_request_of_a_case_that_timed_out_is_not_the_next_ones(search):
    def slow_at_first(prompt):
        if prompt.endswith("0"):
            time.sleep(1.2)
        return searching(prompt)

    late, next_ = evaluate(CASES[:2], slow_at_first, snapshot="s", mode="record", timeout=1).results
    assert "time limit" in late.error
    assert (next_.recall, len(next_.steps)) == (1, 1)


def test_a_coroutine_is_stopped_when_its_time_is_up():
    report = evaluate(CASES[:1], lambda _: asyncio.Event().wait(), timeout=0.05)
    assert "time limit" in report.results[0].error


def test_a_client_that_goes_around_the_proxy_is_named(search, standin):
    port = standin().port

    def partly_live(prompt):
        socket.create_connection(("127.0.0.1", port)).close()
        return searching(prompt)

    assert not evaluate(CASES[:1], searching, snapshot="web", mode="record").sources.strays
    assert f"127.0.0.1:{port}" in str(evaluate(CASES[:1], partly_live, snapshot="web"))


def test_an_exception_errors_its_case_and_ctrl_c_stops_all():
    report = evaluate(CASES[:2], lambda q: ["a.pdf"] * (1 // int(q[-1])))
    assert report.results[0].error.startswith("ZeroDivisionError")
    assert report.results[1].recall == 1

    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        evaluate(CASES, interrupted)


def test_results_and_saved_reports_compare_as_on_the_command_line():
    old, new = evaluate(CASES, lambda _: ["<b>.pdf"], label="<v1>"), evaluate(CASES, found)
    paths = old.save(), new.save()
    assert compare(old, new).verdict == "confounded"  # Nothing was frozen.
    assert compare(paths[0], new, accept="live").verdict == "better"
    assert (
        str(compare(*paths)).strip() == ragsnap("compare", *map(str, paths), status=1).out.strip()
    )
    for drawn in (old, compare(old, new)):
        assert "&lt;v1&gt;" in drawn._repr_html_()
        assert "<v1>" not in drawn._repr_html_()
    assert [row["recall"] for row in new.rows()] == [1] * 8
    assert {(row["before"], row["after"]) for row in compare(old, new).rows()} == {(0, 1)}


@pytest.mark.parametrize(
    ("cases", "target", "options", "message"),
    [
        ([], found, {}, "holds no case"),
        ([{"id": "a", "promt": "?"}], found, {}, r"cases\[0\].*'prompt'"),
        ([CASES[0], CASES[0]], found, {}, r"cases\[1\].*already used"),
        (["Wer?"], found, {}, "expected a dict"),
        (CASES[0], found, {}, "a path or a list"),
        (CASES, 3, {}, "This is int"),
        (CASES, lambda prompt=None, /: [], {"params": {"top": 3}}, "Cannot call the target"),
        (CASES, found, {"mode": "recrod", "snapshot": "s"}, "mode"),
        (CASES, found, {"k": 0}, "k"),
        (CASES, found, {"scorers": [lambda case, output: 1]}, "cannot name a metric"),
    ],
)
def test_bad_input_is_named(cases, target, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(cases, target, **options)


def test_importing_the_package_loads_no_library():
    code = "import sys, ragsnap.evaluator; print({'pydantic', 'aiohttp'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
