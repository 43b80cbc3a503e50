import json
from pathlib import Path

import pytest

from ragsnap.evaluator.reports.sources import Sources
from ragsnap.evaluator.run.provenance import Provenance
from ragsnap.evaluator.targets.spec import TargetSpec, Version
from ragsnap.proxy.ledger import Ledger
from ragsnap.proxy.receipt import FailedResponse
from ragsnap.traffic.protocols.pages import SITES
from support.command import ragsnap
from support.pipelines import IN_TURN, evaluated, write, write_cases
from support.sites import pages

pytestmark = pytest.mark.usefixtures("cases")
RECORD = "--snapshot", "s", "--mode", "record"
PIPELINE = "--function", "pipeline:retrieve", *IN_TURN


def test_a_replayed_target_is_said_to_be_untested(lightrag):
    def cautions(*flags):
        return evaluated("--url", lightrag.url, *flags)["sources"]["cautions"]

    assert cautions(*RECORD) == []
    (caution,) = cautions("--snapshot", "s")
    assert "LightRAG was not tested" in caution and "2 of 2 cases" in caution
    write_cases({"eins": ["a.pdf"], "drei": ["a.pdf"], "vier": ["a.pdf"]})
    assert "1 of 3 cases" in cautions(*RECORD)[0]


def test_a_replayed_http_target_is_untested_too(standin):
    service = standin(lambda _: ["a.pdf"])
    write("t.yaml", f"http: {{url: '{service.url}/?q={{prompt}}', documents: '$[*]'}}")
    evaluated("--target", "t.yaml", *RECORD)
    (caution,) = evaluated("--target", "t.yaml", *RECORD)["sources"]["cautions"]
    assert caution.startswith("The target was not tested")


def test_two_cases_with_one_prompt_both_test_the_target(lightrag):
    twins = [{"id": name, "prompt": "eins", "expected_documents": ["a.pdf"]} for name in "ab"]
    write("cases.yaml", json.dumps(twins))
    assert evaluated("--url", lightrag.url, *RECORD)["sources"]["cautions"] == []


@pytest.mark.parametrize("status", [400, 404, 422])
def test_an_upstream_that_only_fails_errors_its_cases(search, status):
    search.answer = lambda _: (status, {"error": "TOKEN_INVALID"})
    for flags in ((), RECORD, ("--snapshot", "s")):
        for result in evaluated(*PIPELINE, *flags, status=1)["results"]:
            assert result["error"].startswith(f"'search' failed with {status}")
            assert "TOKEN_INVALID" in result["error"]


def test_an_upstream_whose_every_page_is_dead_errors_its_cases(search):
    reading = Path("pipeline.py").read_text(encoding="utf-8").replace("v1/search", "v1/read")
    write("pipeline.py", reading)
    search.answer = lambda _: (404, {})
    for result in evaluated(*PIPELINE, *RECORD, status=1)["results"]:
        assert result["error"].startswith("every answer from 'search' was a failure")


def test_one_failure_among_good_answers_errors_its_case_alone(search):
    search.answer = lambda seen: (422, {}) if seen.json["query"] == "eins" else {"results": []}
    report = evaluated(*PIPELINE, *RECORD, status=1)
    assert (report["summary"]["erroredTestCases"], report["sources"]["cautions"]) == (1, [])


@pytest.mark.parametrize(
    ("path", "status", "errored"), [("read", 502, 0), ("search", 404, 1), ("search", 422, 1)]
)
def test_a_lone_failure_is_scored_only_if_it_may_be_a_dead_page(search, path, status, errored):
    write_cases({"eins": ["a.pdf"]})
    write(
        "pipeline.py",
        Path("pipeline.py").read_text(encoding="utf-8").replace("v1/search", f"v1/{path}"),
    )
    search.answer = lambda _: (status, {"error": "dead", "code": "site_error"})
    (caution,) = evaluated(*PIPELINE, *RECORD, status=errored)["sources"]["cautions"]
    assert ("no score" if errored else "dead page") in caution


def test_an_experiment_does_not_deny_the_calls_that_it_made(search):
    version = {"name": "v", "function": "pipeline:retrieve", "matrix": {"suffix": ["", "!"]}}
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": [version]}))
    ragsnap("experiment", "e.yaml", "--record", "--live")
    reports = [json.loads(path.read_bytes()) for path in Path().rglob("ragcheck_*.json")]
    assert [report["sources"]["summary"][2:] for report in reports] == 4 * [
        ["Upstream 'search' was replayed from the snapshot."]
    ]


@pytest.mark.parametrize("fetched", [2, 5])
def test_dead_pages_on_sites_are_counted_and_never_put_them_out_of_order(fetched):
    ledger, provenance = Ledger(itemised=True), Provenance()
    for _ in range(fetched):
        ledger.count(SITES, "hit")
    ledger.failures += [FailedResponse(SITES, key, "403", True) for key in "ab"]
    provenance.add("c0", ledger.receipt())
    version = Version(None, TargetSpec(function="pipeline:retrieve"), Path(), {})
    sources = provenance.sources(version, ledger.receipt())
    assert provenance.out_of_order() == {}
    assert f"Dead pages: 2 of the {fetched} pages fetched, counting repeats." in sources.summary
    assert len(sources.cautions) == (1 if fetched == 2 else 0)


FETCHING = """
    import contextlib, urllib.request

    def retrieve(prompt):
        for url in {urls}:
            with contextlib.suppress(OSError):
                urllib.request.urlopen(url).read()
        return ["a.pdf"]
"""


def sources_of_fetching(site, paths, *flags):
    write("pipeline.py", FETCHING.format(urls=[site.url + path for path in paths]))
    return evaluated(*PIPELINE, "--sites", "127.0.0.1", *flags)["sources"]


def test_a_redirect_is_no_page(standin):
    site, paths = standin(pages), ["/to?/good", "/status/404", "/status/403"]
    for flags in (RECORD, ("--snapshot", "s")):
        sources = sources_of_fetching(site, paths, *flags)
        assert sources["summary"][-2:] == [
            "Dead pages: 4 of the 6 pages fetched, counting repeats but not 2 redirects.",
            "2 distinct answers recorded a failure, such as a dead page or a model's error.",
        ]
        assert sources["cautions"] == []


def test_a_redirect_does_not_hide_that_every_page_was_dead(standin):
    sources = sources_of_fetching(standin(pages), ["/to?/status/404"], *RECORD)
    assert sources["cautions"][0].startswith("Every page that the pipeline fetched was dead")


def test_the_approximate_share_leaves_out_requests_that_got_no_answer():
    counts = {"hit": 1, "approximate": 1, "miss": 5, "error": 1}
    assert Sources(counts=counts).approximate_share == 0.5
