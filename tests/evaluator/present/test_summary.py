import json
import random
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ragsnap.evaluator.comparison.gates import Gates, Limit
from ragsnap.evaluator.comparison.verdict import compare
from ragsnap.evaluator.present import blocks as b
from ragsnap.evaluator.present.markdown import to_comment
from ragsnap.evaluator.present.summary import write_summary
from ragsnap.evaluator.reports import baseline
from ragsnap.evaluator.reports.load import load_report
from ragsnap.evaluator.reports.model import JudgementsUsed, Repeat
from ragsnap.evaluator.reports.sources import Sources
from support.command import ragsnap, spawned
from support.pipelines import newest, write, write_cases
from support.reports import result, saved, scoring, version

pytestmark = pytest.mark.usefixtures("cases")

FINDS_ALL, LOSES_ONE = "printf 'a.pdf\\nb.pdf\\nc.pdf'", "printf 'a.pdf\\nb.pdf'"


def summary():
    return Path("s.md").read_text(encoding="utf-8")


def evaluate(command, *flags, status=0):
    flags = "--command", command, "--summary", "s.md", *flags
    return ragsnap("eval", "cases.yaml", *flags, status=status)


def test_a_failed_gate_leads_every_file():
    evaluate(FINDS_ALL, "--save-baseline", "b.json")
    assert summary().startswith("### No gate was set (2 cases)")
    kept = Path("b.json").read_bytes()
    done = evaluate(LOSES_ONE, "--baseline", "b.json", "--save-baseline", "b.json", status=1)
    assert "was not written" in done.err and Path("b.json").read_bytes() == kept

    assert summary().startswith("### ❌ Gate failed") and len(summary().splitlines()) <= 15
    for words in "-50.0 points", "**c1:** lost c.pdf", "Cost per case", "Sources":
        assert words in summary()
    for kind in "md", "html":
        page = newest(f"*.{kind}").read_text(encoding="utf-8")
        order = "Gate failed", "-50.0 points", "1 case lost something", "c.pdf", "Configuration"
        assert re.search(".*".join(order), page, re.DOTALL)
    report = json.loads(newest("*.json").read_bytes())
    gate = report["gate"]
    assert list(report)[1] == "gate" and not gate["passed"]
    assert gate["deltas"][0]["delta"] == -0.5
    assert gate["lostCases"] == [{"id": "c1", "lost": ["c.pdf"]}]


def test_a_case_that_only_fell_in_rank_is_named():
    evaluate(FINDS_ALL, "--save-baseline", "b.json")
    gate = "--baseline", "b.json", "--max-drop", "mrr=0"
    evaluate("printf 'x.pdf\\na.pdf\\nb.pdf\\nc.pdf'", *gate, status=1)
    assert re.search("c0.*lost 0.500 in MRR.*\n.*c1.*lost 0.083", summary())


def test_an_errored_case_is_no_pass_and_no_baseline():
    write("p.py", "def f(prompt): return {'eins': ['a.pdf', 'b.pdf']}[prompt]")
    flags = "--function", "p:f", "--fail-under", "recall=1", "--save-baseline", "b.json"
    ragsnap("eval", "cases.yaml", *flags, "--summary", "s.md", status=1)
    assert summary().startswith("### ❌ Gate failed") and "1 of 2 cases" in summary()
    assert "1 case errored" in summary() and not Path("b.json").exists()
    assert not load_report(newest("*.json")).gate.passed


def test_a_part_of_the_cases_never_looks_like_the_whole():
    evaluate(FINDS_ALL, "--case", "c0")
    assert summary().startswith("### ⚠️") and "only 1 of 2 cases" in summary()
    evaluate(FINDS_ALL, "--case", "c0", "--fail-under", "recall=1", status=1)
    assert summary().startswith("### ❌ Gate failed")
    both = sorted(Path("reports").glob("*.json"))  # A folder would leave out the earlier run.
    ragsnap("compare", *both, "--summary", "s.md", "--accept", "live", status=None)
    assert "Partial, on 1 of 2 cases" in summary() and "✅" not in summary()
    refused = evaluate(FINDS_ALL, "--case", "c0", "--save-baseline", "b.json", status=2)
    assert "needs every case" in refused.err


def test_cautions_and_labels_are_kept():
    judged = JudgementsUsed(path="j.csv", hash="0", grades=1, models=["richter"])
    old, new = (scoring(f"v{x}", [x] * 9, judgements=judged) for x in (0, 1))
    write_summary(Path("s.md"), compare([old, new]))
    assert "model-labelled (richter)" in summary() and "✅" not in summary()

    evaluate(FINDS_ALL, "--fail-under", "recall=1")
    assert summary().startswith("### ✅")
    report = load_report(newest("*.json"))
    report.judgements, report.sources = judged, Sources(cautions=["It was not tested."])
    write_summary(Path("s.md"), [report])
    assert summary().startswith("### ⚠️") and "It was not tested." in summary()
    assert "Recall, model-labelled (richter)" in summary()


def test_a_comparison_names_the_worse_version_among_many():
    sources = Sources(observed=True, summary=["All replayed."])
    means = [0.5, 0.6, 0.7, 0.8, 0.9, 1, 1, 0.55, 0]
    versions = [scoring(f"v{n}", [x] * 12, sources=sources) for n, x in enumerate(means)]
    ragsnap("compare", *saved(versions, "r"), "--summary", "s.md", status=1)
    for words in "### ❌", "| v8 | worse |", "12 cases got worse in v8", "All replayed.":
        assert words in summary()


def test_an_experiment_states_what_it_cost(search):
    versions = [{"name": name, "function": "pipeline:retrieve"} for name in ("alt", "neu")]
    design = {"cases": "cases.yaml", "snapshot": "s", "versions": versions, "concurrency": 1}
    ragsnap("experiment", write("e.yaml", json.dumps(design)), "--record", "--summary", "s.md")
    for words in "neu against alt", "Inconclusive", "2 calls made", "Sources:** Snapshot":
        assert words in summary()


@pytest.mark.parametrize("command", ["eval", "compare", "experiment"])
@pytest.mark.parametrize("fault", [["missing.yaml"], ["x", "--unknown"], ["x", "--output"]])
def test_a_refused_run_leaves_no_earlier_summary(command, fault):
    write("s.md", "Gate passed")
    ragsnap(command, "--summary", "s.md", *fault, status=2)
    assert summary().startswith("### ❌ No result")


def test_a_refused_evaluation_leaves_no_earlier_junit():
    ragsnap("eval", "missing.yaml", "--junit", write("j.xml", "passed"), status=2)
    assert 'errors="1"' in Path("j.xml").read_text(encoding="utf-8")


def test_there_is_no_result_while_the_run_lasts():
    write("s.md", "Gate passed")
    write("p.py", "import shutil\ndef f(_): return [shutil.copy('s.md', 'seen.md')]")
    spawned("eval", "cases.yaml", "--function", "p:f", "--concurrency", 1, "--summary", "s.md")
    assert "No result" in Path("seen.md").read_text(encoding="utf-8")


def test_an_input_is_not_taken_for_the_file_to_write():
    kept = Path("cases.yaml").read_bytes()
    for flag in "--summary", "--save-baseline":
        assert "not to cases.yaml" in ragsnap("eval", flag, "cases.yaml", status=2).err
    assert Path("cases.yaml").read_bytes() == kept


BITS = [*"`|\\*_[]()<>!#~$&:@-+=.\"'\n  ", "@team", "#12", "!7", "GH-3", "www.a.org", "Ж", "1."]
BITS += ["https://a.org/x", "<img src=x>", "[a](b)", "a@b.org", ":tada:", "&#64;x", "/close"]
ACTIVE = re.compile(r"[@#!~]\w|://|www\.|GH-3|:tada:|^/close")


def test_users_text_stays_text():
    parser, rng = MarkdownIt().enable(["table", "strikethrough"]), random.Random(0)

    def parsed(text):
        table = b.Table([text], [b.Column("a", str), b.Column("b", str)])
        blocks = [b.Paragraph(text), b.Bullets([text]), b.Facts([(text, text)]), table]
        return parser.parse(to_comment(b.Page(text, blocks)))

    shape = [token.type for token in parsed("plain")]
    for _ in range(500):
        text = "".join(rng.choices(BITS, k=rng.randint(0, 7))) + rng.choice(["a", "|", "\\", "@"])
        tokens = parsed(text)
        assert [token.type for token in tokens] == shape, text
        lines = [token.children for token in tokens if token.type == "inline"]
        for child in (child for line in lines for child in line):
            assert child.type in ("text", "code_inline", "strong_open", "strong_close"), text
            assert child.type != "text" or not ACTIVE.search(child.content), text
        for line in lines[1], lines[-1]:
            shown = "".join(child.content for child in line)
            assert shown.replace("`", "").split() == text.replace("`", "").split()


def test_a_baseline_quotes_nothing_and_gates_alike():
    def case(name, text):
        expected = {"expected_documents": ["a.pdf"], "expected_text": ["Frist"]}
        found = result(name, text, answer=text, expected_answer=["Mai"], **expected)
        found.judged_text, found.reasons, found.custom = [text], {"grounded": text}, {"own": None}
        found.repeats = [Repeat(**dict(found))] * 2
        return found

    good, bad = "GEHEIM die FRIST im MAI GEHEIM", "GEHEIM"
    old = version("old", [case("c0", good), case("c1", bad), case("c2", good)]).report
    new = version("new", [case("c0", bad), case("c1", good), case("c2", good)]).report
    baseline.save(Path("b.json"), old, passed=True)
    assert not re.search("GEHEIM|FRIST|MAI", Path("b.json").read_text(encoding="utf-8"))
    full, lean = (
        Gates.from_flags([], Path(name), [Limit(None, 0)]).check(new)
        for name in (write("full.json", old.as_json()), "b.json")
    )
    assert lean.checks == full.checks and lean.lost_cases == full.lost_cases
    assert lean.notes == ["c0 lost the passage 'Frist', its answer"]


@pytest.mark.parametrize("start", ["Müllabfuhr München", "Müllabfuhr " * 40])
def test_a_miss_is_legible_up_to_its_difference(search, start):
    flags = "--function", "pipeline:retrieve", "--snapshot", "s", "--summary", "s.md"
    write_cases({f"{start} heute": ["a.pdf"]})
    ragsnap("eval", "cases.yaml", *flags, "--mode", "record")
    write_cases({f"{start} morgen": ["a.pdf"]})
    ragsnap("eval", "cases.yaml", *flags, status=1)
    assert summary().startswith("### ❌ 1 case errored")
    assert re.search(r'`\{"query": "Müllabfuhr [^`]*[}…]` is not in snapshot', summary())
    assert re.search("differs in .*heute.*morgen", summary())
