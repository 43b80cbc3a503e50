import json
from pathlib import Path

import pytest

from support.command import ragsnap
from support.standin import dead_url

# Sentences may be reworded, and times differ from run to run.
FREE_TO_CHANGE = {"claim", "latencyMs", "medianLatencyMs", "path", "sources", "warnings"}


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


def test_a_version_of_an_experiment_is_reproduced():
    report = max(Path("experiment").glob("ragcheck_*.json"))
    done = ragsnap("reproduce", report, "--experiment", "experiment.yaml")
    assert "identical" in done.out.lower()
