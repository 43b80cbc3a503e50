import json
import re
from pathlib import Path

import pytest

from support.command import ragsnap
from support.data import FIXTURES
from support.standin import dead_url

# Sentences may be reworded, and times differ from run to run.
FREE_TO_CHANGE = {"claim", "latencyMs", "medianLatencyMs", "page", "path", "sources", "warnings"}


def read(path):
    return json.loads(Path(path).read_bytes())


def assert_holds(new, old, where="$"):
    """Every value of the old JSON is in the new, which may have more keys."""
    if isinstance(old, dict):
        assert new.keys() >= old.keys(), where
        for key in old.keys() - FREE_TO_CHANGE:
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, item in enumerate(old):
            assert_holds(new[place], item, f"{where}[{place}]")
    else:
        assert new == pytest.approx(old, abs=1e-12), where


@pytest.mark.parametrize("suffix", ["yaml", "csv"])
def test_a_case_file_gets_the_same_hash_and_scores(suffix):
    with dead_url() as url:
        options = ["--url", f"{url}/lightrag", "--snapshot", "working", "--json"]
        new = ragsnap("eval", f"cases.{suffix}", *options).json
    old = read(f"eval-{suffix}.json")
    for key in ("casesHash", "summary", "results"):
        assert_holds(new[key], old[key], key)
    for key in ("snapshot", "counts", "evidence", "upstreams"):
        assert_holds(new["sources"][key], old["sources"][key], key)


def test_an_experiment_replays_to_the_same_result():
    (old,) = Path("experiment").glob("experiment_*.json")
    assert_holds(ragsnap("experiment", "experiment.yaml", "--json").json, read(old))


def test_reports_compare_as_they_did():
    assert_holds(ragsnap("compare", "experiment", "--json").json, read("compared.json"))


def test_an_evaluation_is_reproduced():
    assert "identical" in ragsnap("reproduce", "eval-yaml.json").out.lower()


def test_a_report_over_all_files_is_reproduced_with_a_target_of_ones_own():
    Path("own.yaml").write_text("lightrag: http://127.0.0.1:9/lightrag", encoding="utf-8")
    assert "identical" in ragsnap("reproduce", "eval-yaml.json", "--target", "own.yaml").out.lower()


@pytest.mark.parametrize("baseline", ["eval-yaml.json", FIXTURES / "201496f/eval.json"])
def test_a_baseline_over_all_files_still_gates(baseline):
    with dead_url() as url:
        flags = "--url", f"{url}/lightrag", "--snapshot", "working", "--baseline", baseline
        assert "compared over" in " ".join(ragsnap("eval", "cases.yaml", *flags).out.split())


def test_a_version_of_an_experiment_is_reproduced():
    report = max(Path("experiment").glob("ragcheck_*.json"))
    done = ragsnap("reproduce", report, "--experiment", "experiment.yaml")
    assert "identical" in done.out.lower()


def figures(text):
    """Scores, points, p-values and shares. A report's file name and its times are none."""
    return set(re.findall(r"(?<![\w.])[-+]?\d+(?:\.\d+%?|%)(?![\w.]| ms)", text))


@pytest.mark.parametrize(
    "command",
    [
        "eval cases.yaml --url http://127.0.0.1:9/lightrag --snapshot working --documents all"
        " --metric f1",
        "experiment experiment.yaml",
    ],
)
def test_saved_output_has_every_value_and_figure_that_it_had(command):
    old = FIXTURES / "201496f" / command.split()[0]
    printed = ragsnap(*command.split(), "--output", "new").out
    new = min(Path("new").glob("*.json"))
    before = read(old.with_suffix(".json"))
    del before["timestamp"]
    assert_holds(read(new), before)
    for suffix, text in {".txt": printed, ".md": new.with_suffix(".md").read_text("utf-8")}.items():
        shown = figures(old.with_suffix(suffix).read_text("utf-8"))
        assert len(shown) > 3 and shown <= figures(text)
