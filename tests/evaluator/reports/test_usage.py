import pytest

from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.present.blocks import plain
from ragsnap.evaluator.present.leaderboard import usage
from ragsnap.evaluator.reports.measures import in_words, remarks
from ragsnap.evaluator.reports.sources import Sources
from ragsnap.evaluator.reports.steps import ReportStep
from ragsnap.evaluator.reports.usage import Usage
from ragsnap.traffic.protocols.pages import SITES
from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.command import ragsnap
from support.pipelines import newest, write, write_cases
from support.reports import drawn, saved, scoring


def step(upstream="search", **fields):
    return ReportStep(
        **{"upstream": upstream, "key": "0" * 64, "outcome": "hit", "ms": 100} | fields
    )


def chat(taken=900, given=100, **fields):
    return step("openai", model=True, input_tokens=taken, output_tokens=given, **fields)


def usage_of(*steps, sources=None):
    return Usage.of([steps], 1, 1, sources)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([chat(), chat()], "2 calls, 2,000 tokens, cost unknown, 200 ms upstream"),
        ([chat(None, None)], "1 call, tokens unknown, cost unknown, 100 ms upstream"),
        ([chat(0, 0)], "1 call, tokens unknown, cost unknown, 100 ms upstream"),
        ([chat(-1, -1)], "1 call, tokens unknown, cost unknown, 100 ms upstream"),
        (
            [chat(), chat(None, None)],
            "2 calls, at least 1,000 tokens, cost unknown, 200 ms upstream",
        ),
        (
            [chat(), step(cost=0, currency="")],
            "2 calls, 1,000 tokens, cost unknown, 200 ms upstream",
        ),
        ([step(ms=None)], "1 call, upstream time unknown"),
        ([step(ms=None), step(ms=1500)], "2 calls, at least 1.5 s upstream"),
        ([step("lightrag")], "1 call, tokens unknown, 100 ms upstream"),
        ([step(cost=0.008, currency="USD"), step(SITES)], "2 calls, 0.008 USD, 200 ms upstream"),
        ([step(cost=0.1, currency="USD"), step()], "2 calls, at least 0.10 USD, 200 ms upstream"),
        (
            [step(cost=2, currency="RUB"), step(cost=1e-7, currency="USD")],
            "2 calls, 2.00 RUB + 0.0000001 USD, 200 ms upstream",
        ),
    ],
)
def test_what_is_unknown_is_said_and_never_counted_as_nothing(steps, words):
    usage = usage_of(*steps)
    assert in_words(usage) == words
    assert bool(remarks(usage)) == ("unknown" in words or "at least" in words)


def test_a_host_that_was_reached_unrecorded_makes_every_figure_a_lower_bound():
    usage = usage_of(chat(), sources=Sources(hosts={"example.org": "tunnelled"}))
    assert in_words(usage) == (
        "at least 1 call, at least 1,000 tokens, cost unknown, at least 100 ms upstream"
    )


def taking(label, recall, *steps):
    version = scoring(label, [recall] * 8)
    if steps:
        version.report.summary.usage = Usage.of([steps] * 8, 8, 1, None)
    return version


def test_a_comparison_says_what_its_points_cost():
    versions = [taking("old", 0.5, chat()), taking("new", 0.53, chat(1900))]
    compared = compare(versions)
    [found] = compared.comparisons
    words = "+3.0 points for 2.0 times the tokens, and about the same calls and upstream time."
    assert found.trade_off == words
    assert found.usage_ratios == {"calls": 1, "tokens": 2, "upstreamTime": 1}
    shown = [drawn(compared, kind) for kind in ("md", "html")]
    for text in (*shown, ragsnap("compare", *saved(versions, "reports")).out):
        assert words in text and "2,000" in text


def test_no_ratio_is_made_of_a_partial_figure_or_a_report_without_steps():
    old, partly = taking("old", 0.5, chat()), taking("partly", 0.5, chat(), chat(None, None))
    compared = compare([old, partly, taking("blind", 0.5)])
    assert [each.trade_off for each in compared.comparisons] == [
        "partly takes 2.0 times the calls and 2.0 times the upstream time.",
        None,
    ]
    table, brief, remarks = usage(compared.versions).blocks
    assert not brief.text
    tokens = [table.columns[2].content(row) for row in table.rows]
    assert tokens == ["1,000", "at least 1,000", "unknown"]
    assert plain(remarks.text).endswith("blind: No call was seen.")


def test_a_replay_reports_the_usage_of_the_cases_that_did_not_error(standin):
    configure_agent(standin(Services({"https://example.org/a": "Text."})).url)
    write("agent.py", AGENT)
    write_cases({"Eins": ["example.org/a"], "Zwei": ["example.org/a"]})
    ragsnap("eval", "cases.yaml", *EVALUATE, "--mode", "record")
    write_cases({"Eins": ["example.org/a"], "Zwei": ["example.org/a"], "Neu": ["example.org/a"]})
    out = ragsnap("eval", "cases.yaml", *EVALUATE, status=1).out
    assert "4 calls, 70 tokens, at least 0.02 USD" in out and "Left out: 1 case" in out
    assert "| tokens | 70 | 140 |" in newest("*.md").read_text(encoding="utf-8")
    assert "at least 0.04 USD in all" in newest("*.html").read_text(encoding="utf-8")
