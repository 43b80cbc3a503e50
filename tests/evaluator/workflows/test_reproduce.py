import json
import shutil
from dataclasses import replace
from pathlib import Path

from ragsnap.store.snapshot import Snapshot
from ragsnap.store.writer import create
from ragsnap.traffic.context import Context
from support.command import ragsnap
from support.pipelines import SEARCHING, evaluated, lightrag_answer, newest, write, write_cases
from support.web import configured


def run(*command, status=0):
    return ragsnap("snapshot", *command, status=status)


def hand_over(monkeypatch):
    """The newest report and the sealed snapshot, alone in an empty folder."""
    Path("elsewhere").mkdir()
    shutil.copy(newest("ragcheck*.json"), "elsewhere/report.json")
    run("export", "s", "-o", "elsewhere")
    monkeypatch.chdir("elsewhere")


def test_a_report_and_its_snapshot_reproduce_anywhere(standin, monkeypatch):
    write_cases({"eins": ["a.pdf", "b.pdf"], "два": ["c.pdf"]})
    lightrag = standin(lambda _: lightrag_answer("a.pdf", f"{len(lightrag.seen)}.pdf"))
    flags = (
        "--api-key",
        "key-0123456789",
        "--top-k",
        3,
        "--k",
        2,
        "--repeats",
        2,
        "--match",
        "exact",
    )
    report = evaluated("--url", lightrag.url, "--snapshot", "s", "--mode", "record", *flags)
    hand_over(monkeypatch)
    assert len(lightrag.queries) == 4
    lightrag.seen.clear()
    assert ragsnap("reproduce", "report.json").out == "identical\n" and not lightrag.seen
    report["results"][1]["recall"] = 1
    assert (
        "c1: recall 1.0 → 0.0"
        in ragsnap("reproduce", write("edited.json", json.dumps(report)), status=1).out
    )
    newest("*.ragsnap", ".").unlink()
    assert "has that id or all its answers" in ragsnap("reproduce", "report.json", status=2).err


def test_what_a_report_names_is_never_run(standin, monkeypatch):
    configured(standin)
    write_cases({"eins": ["site.example"]})
    write("pipeline.py", SEARCHING)
    evaluated(
        "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", "record", "--label", "mine"
    )
    hand_over(monkeypatch)
    write("pipeline.py", "open('ran', 'w')")
    assert "never runs what a report names" in ragsnap("reproduce", "report.json", status=2).err
    write("own.py", SEARCHING)
    versions = [{"name": name, "function": "own:retrieve"} for name in ("other", "mine")]
    write("e.yaml", json.dumps({"cases": "unused", "snapshot": "unused", "versions": versions}))
    assert ragsnap("reproduce", "report.json", "--experiment", "e.yaml").out == "identical\n"
    assert not Path("ran").exists()


def test_an_experiments_report_replays_every_version_wherever_it_was_moved(standin):
    configured(standin)
    write_cases({"eins": ["site.example"]})
    write("pipeline.py", SEARCHING)
    write("other.py", SEARCHING)
    versions = [{"name": name, "function": f"{name}:retrieve"} for name in ("pipeline", "other")]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    ragsnap("experiment", "e.yaml", "--record")
    Path("reports").rename("moved")
    report = newest("experiment*.json", "moved")
    again = ("reproduce", report, "--experiment", "e.yaml")
    assert ragsnap(*again).out == "pipeline: identical\nother: identical\n"
    for flags in ((), ("--function", "pipeline:retrieve")):
        assert "--experiment FILE" in ragsnap("reproduce", report, *flags, status=2).err

    write("other.py", "def retrieve(prompt): return ['elsewhere']")
    found = ragsnap(*again, "--json", status=1).json
    assert [each["identical"] for each in (found, *found["versions"])] == [False, True, False]

    ragsnap("experiment", "e.yaml", "-o", "idle", status=1)
    idle = newest("experiment*.json", "idle")
    assert "other used nothing of the snapshot" in ragsnap("reproduce", idle, status=2).err

    ragsnap("compare", "moved", "-o", "compared")
    refusal = ragsnap("reproduce", newest("compare*.json", "compared"), status=2).err
    assert "one by one" in refusal and "ragcheck_" in refusal

    edited = json.loads(report.read_bytes())
    edited["versions"][0]["means"]["recall"] = 0.123
    write(report, json.dumps(edited))
    assert "edited or replaced" in ragsnap(*again, status=1).err
    min(Path("moved").glob("ragcheck*.json")).unlink()
    assert "is not beside" in ragsnap(*again, status=2).err


def test_an_experiment_reproduces_on_a_snapshot_that_has_grown(standin):
    configured(standin)
    write_cases({"eins": ["site.example"]})
    write("pipeline.py", SEARCHING)
    versions = [{"name": "v", "function": "pipeline:retrieve", "matrix": {"suffix": ["", "!"]}}]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    ragsnap("experiment", "e.yaml", "--record", "-o", "first")
    write_cases({"zwei": ["site.example"]})
    ragsnap("experiment", "e.yaml", "--record")
    for sealed in set(Path("snapshots").glob("*.ragsnap")) - {Path("snapshots/s.ragsnap")}:
        sealed.chmod(0o600)
        sealed.unlink()
    command = ("reproduce", newest("experiment*.json", "first"), "--experiment", "e.yaml")
    again = ragsnap(*command)
    assert again.out.count("identical") == 2 and again.err.count("s.ragsnap, which has") == 1
    assert "lacks" not in ragsnap(*command, "--snapshot", "s").err


def test_a_snapshot_that_lacks_an_answer_is_refused_and_named(standin):
    lightrag = standin(lambda _: lightrag_answer("a.pdf"))
    for name, prompts in (("half", ["eins"]), ("s", ["eins", "zwei"])):
        write_cases({prompt: ["a.pdf"] for prompt in prompts})
        evaluated("--url", lightrag.url, "--snapshot", name, "--mode", "record")
    Path("snapshots/s.ragsnap").unlink()
    report, lack = newest("ragcheck*.json"), "half.ragsnap lacks 1 of the report's 2 answers"
    assert lack in ragsnap("reproduce", report, status=2).err
    assert lack in ragsnap("reproduce", report, "--snapshot", "half", status=1).err


def test_the_reports_answer_is_replayed_where_a_merge_has_moved_it_behind_or_before_others(standin):
    write_cases({"eins": ["a.pdf"]})
    lightrag = standin(lambda _: lightrag_answer("a.pdf"))
    evaluated("--url", lightrag.url, "--snapshot", "s", "--mode", "record")
    report, file = newest("ragcheck*.json"), Path("snapshots/s.ragsnap")
    with Snapshot(file) as snapshot:
        upstreams, (own,) = snapshot.upstreams(), snapshot.exchanges()
    other = replace(
        own,
        answer=replace(own.answer, body=json.dumps(lightrag_answer("b.pdf")).encode()),
        context=replace(own.context or Context(), index="0" * 16),
    )
    for order in ([own, other], [other, own, other]):
        file.unlink()
        create(file, upstreams, [replace(each, position=n) for n, each in enumerate(order)])
        assert evaluated("--url", lightrag.url, "--snapshot", "s")["summary"]["avgRecall"] == 0
        assert ragsnap("reproduce", report).out == "identical\n"
