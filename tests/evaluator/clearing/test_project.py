"""Clearing up sees every report of the project, and says what would be lost."""

import json
import shutil
from pathlib import Path

import pytest

from ragsnap.evaluator.clearing import project
from support.command import ragsnap
from support.pipelines import newest, write, write_cases

pytestmark = pytest.mark.usefixtures("search")

EVAL = "eval", "cases.yaml", "--function", "pipeline:retrieve", "--snapshot", "s"


def report_on(prompt, *flags, mode="record", status=0):
    write_cases({prompt: ["a.pdf"]})
    ragsnap(*EVAL, "--mode", mode, *flags, status=status)
    return newest("ragcheck*.json")


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("baseline.json", "utf-8"), (".github/ci/experiment_main.json", "utf-16")],
)
def test_a_baseline_is_seen_and_kept(name, encoding):
    report_on("alt").unlink()
    report_on("Tor", "--save-baseline", "b.json").unlink()
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    data = json.loads(Path("b.json").read_bytes())
    Path(name).write_text(json.dumps(data, sort_keys=True), encoding)
    Path("b.json").unlink()
    report_on("neu")
    name = str(Path(name))
    said = ragsnap("snapshot", "prune", "s", "--keep", "reports", "--yes")
    assert f"{name} counts as a baseline" in said.out and "Pruned 1 exchange" in said.err
    write_cases({"Tor": ["a.pdf"]})
    ragsnap(*EVAL, "--baseline", name)
    assert name in ragsnap("reports").out
    said = ragsnap("snapshot", "remove", "s", status=1)
    assert said.out.splitlines()[-1] == f"  {name} (BASELINE) WILL NOT REPRODUCE"
    assert f"3 reports will not reproduce, and a gate on {name} may fail. Remove" in said.err


def test_reports_are_found_in_any_folder_and_from_any(monkeypatch):
    name = report_on("eins").name
    Path("reports").rename("runs")
    Path("src/deep").mkdir(parents=True)
    snapshot = Path("snapshots/s.ragsnap").resolve()
    for folder in [Path(each).resolve() for each in (".", "runs", "snapshots", "src/deep")]:
        monkeypatch.chdir(folder)
        said = ragsnap("snapshot", "remove", snapshot, "--dry-run").out
        assert f"{name} WILL NOT REPRODUCE" in said
        assert [row["missing"] for row in ragsnap("reports", "--json").json] == [[]]


def test_no_report_seen_is_not_no_report_in_need(monkeypatch):
    report = report_on("eins")
    for folder in "env/lib", "node_modules/x":
        Path(folder).mkdir(parents=True)
        shutil.copy(report, folder)
    report.unlink()
    write("env/pyvenv.cfg", "")
    write("experiment_settings.json", '{"formatVersion": 1}')
    said = ragsnap("snapshot", "remove", "s", status=1)
    assert "No report was found in" in said.err and "No report was seen. Remove" in said.err
    assert "needed by" not in said.out and "experiment_settings" not in said.err
    said = ragsnap("snapshot", "remove", "s", "--reports", "env", "--dry-run")
    assert "WILL NOT REPRODUCE" in said.out
    monkeypatch.setattr(project, "MOST_FOLDERS", 1)
    assert "may have been overlooked" in ragsnap("snapshot", "remove", "s", "--dry-run").err


@pytest.mark.slow
def test_losses_come_last_are_counted_and_stay_marked():
    versions = [{"name": n, "function": "pipeline:retrieve", "params": {"suffix": n}} for n in "ab"]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    write_cases({"eins": ["a.pdf"]})
    ragsnap("experiment", "e.yaml", "--record")
    ragsnap("experiment", "e.yaml", "--live", "--into", "s-live")
    experiment = newest("experiment*.json")
    assert "MISSING" not in ragsnap("reports").out
    Path("snapshots/s.ragsnap").unlink()
    assert "MISSING" not in ragsnap("reports").out  # Its sealed copy has the answers.
    said = ragsnap("snapshot", "remove", *Path("snapshots").glob("s-*"), "--yes")
    lost = said.out.splitlines()[-8:]
    assert all(line.endswith("WILL NOT REPRODUCE") for line in lost)
    assert f"  {experiment} (experiment) WILL NOT REPRODUCE" in lost
    assert "8 reports will not reproduce" in said.err
    assert ragsnap("reports").out.count("MISSING") >= 8
    assert all(row["missing"] for row in ragsnap("reports", "--json").json)


def test_a_report_of_misses_alone_needs_nothing():
    report_on("alt").unlink()
    report_on("neu")
    missed = report_on("fehlt", mode="replay", status=1)
    assert json.loads(missed.read_bytes())["sources"]["summary"][0].startswith("Snapshot s (id")
    said = ragsnap("snapshot", "prune", "s", "--keep", missed, "--yes", status=2)
    assert "No kept report has an answer from s" in said.err
    said = ragsnap("snapshot", "prune", "s", "--keep", "reports", "--yes")
    assert "Pruned 1 exchange" in said.err and "everything" not in said.out
