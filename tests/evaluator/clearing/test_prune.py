"""After `prune`, every kept report reproduces."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from aiohttp import web

from ragsnap.store.lock import WriteLock
from ragsnap.store.snapshot import Snapshot
from support.command import ragsnap, spawned
from support.data import FIXTURES
from support.differential import in_experiment, in_session
from support.judge import StandInJudge
from support.pipelines import newest, write, write_cases
from support.random_pipelines import program
from support.snapshots import snapshot_of
from support.stateful import World, configure
from support.web import configured

FILE = Path("snapshots/s.ragsnap")
FUNCTION = "--function", "pipeline:retrieve"


def held(path=FILE):
    with Snapshot(path) as snapshot:
        return snapshot.count()


def report_on(prompts, *flags, snapshot="s", record=True, status=0):
    write_cases({prompt: ["a.pdf"] for prompt in prompts})
    mode = ["--mode", "record"] if record else []
    ragsnap("eval", "cases.yaml", *FUNCTION, "--snapshot", snapshot, *mode, *flags, status=status)
    return newest("ragcheck*.json")


def prune(*keep, name="s", status=0):
    return ragsnap("snapshot", "prune", name, "--keep", *keep, "--yes", status=status)


def reproduces(report, *flags):
    return ragsnap("reproduce", report, *(flags or FUNCTION), status=None).status == 0


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", range(2))
def test_kept_reports_of_random_pipelines_reproduce(loop, seed):
    """Samples, writes, polls, conversations and redirected forms, in recordings that overlap."""
    rng = random.Random(seed)
    with World().serving(loop) as world:
        in_session(world, "record", [["sample", "nobody needs this"]])
        for number in range(3):
            programs = {
                version: {case: program(rng, 2) for case in ("eins", "два")} for version in "ab"
            }
            in_experiment(world, programs, "--record", "-o", f"r{number}", status=None)
            shutil.copy("plan.json", f"plan{number}")
    ragsnap("snapshot", "remove", *Path("snapshots").glob("s-*"), "--yes")
    reports = {number: newest("experiment*.json", f"r{number}") for number in range(3)}
    before = held()
    for size in (2, 1):
        reports = dict(rng.sample(sorted(reports.items()), size))
        prune(*reports.values())
        for number, report in reports.items():
            shutil.copy(f"plan{number}", "plan.json")
            ragsnap("reproduce", report, "--experiment", "e.yaml")
    assert held() < before
    ragsnap("snapshot", "verify", "s")


def test_it_lists_names_the_reports_at_stake_and_asks(search):
    old, new = report_on(["alt", "beide"], "--label", "old"), report_on(["beide", "новый"])
    command, before = ("snapshot", "prune", "s", "--keep", new), FILE.read_bytes()
    said = ragsnap(*command, status=1)
    assert "add --yes" in said.err and '"alt"' in said.out and "beide" not in said.out
    assert f"{old} (old) WILL NOT REPRODUCE" in said.out
    assert "Nothing was removed" in spawned(*command, input=b"n\n").err
    sealed = ragsnap("snapshot", "export", "s").out.strip()
    plan = ragsnap(*command, "--dry-run", "--yes", "--json").json
    assert (plan["pruned"], plan["needed_by"][0]["also_in"]) == (False, sealed)
    assert "is sealed" in prune(new, name=sealed, status=2).err
    with WriteLock(FILE):
        assert "is recording" in ragsnap(*command, status=2).err
    assert FILE.read_bytes() == before
    Path(sealed).unlink()
    assert "Pruned 1 exchange" in spawned(*command, input=b"y\n").err
    assert held() == 2 and reproduces(new) and not reproduces(old)
    assert "nothing to prune" in prune(new).out


def test_what_is_recorded_while_the_question_waits_stops_it(search, monkeypatch):
    report_on(["alt"])
    new = report_on(["neu"])

    def meanwhile(*_, **__):
        FILE.unlink()
        return snapshot_of(FILE, "alt", "neu", "more")

    monkeypatch.setattr("click.confirm", meanwhile)
    assert "has changed" in ragsnap("snapshot", "prune", "s", "--keep", new, status=1).err
    assert held() == 3


def test_a_report_of_another_snapshot_or_a_missing_one_prunes_nothing(search):
    first, second = report_on(["eins"]), report_on(["zwei"])
    other = report_on(["drei"], snapshot="other")
    assert "No kept report was made on s, but on other" in prune(other, status=2).err
    prune(first, "nowhere.json", status=2)
    prune(first, write("cut.json", second.read_text("utf-8")[:500]), status=2)
    about = {"versions": [{"path": str(first)}, {"path": "reports\\" + second.name}]}
    write("reports/compare_1.json", json.dumps(about))
    assert "nothing to prune" in prune("reports/compare_1.json").out
    assert "nothing to prune" in prune("reports").out
    second.unlink()
    assert "what it needs is unknown" in prune("reports/compare_1.json", status=2).err
    assert held() == 2


@pytest.mark.parametrize("lost", ["sources", "upstreams", "answers"])
def test_a_report_that_does_not_list_its_answers_keeps_everything(search, lost):
    report_on(["alt"])
    data = json.loads(report_on(["neu"]).read_bytes())
    sources = data["sources"]
    {"sources": data, "upstreams": sources, "answers": sources["upstreams"]["search"]}[lost].pop(
        lost
    )
    assert "keeps everything" in prune(write("bare.json", json.dumps(data))).out
    assert held() == 2


def test_approximate_answers_keep_everything(search, standin):
    configured(standin)
    report_on(["Titel eins", "Titel zwei", "anderes"])
    report = report_on(["eins Titel"], "--approximate", record=False)
    assert "approximate answers" in prune(report).out
    assert held() == 3 and reproduces(report)


@pytest.mark.slow
def test_an_experiment_keeps_its_now_snapshot_too(search):
    versions = [{"name": n, "function": "pipeline:retrieve", "params": {"suffix": n}} for n in "ab"]
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": versions}))
    write_cases({"eins": ["a.pdf"]})
    ragsnap("experiment", "e.yaml", "--record", "--live", "--into", "now")
    experiment, parts = newest("experiment*.json"), list(Path("reports").glob("ragcheck*.json"))
    sealed = list(Path("snapshots").glob("*-*"))
    ragsnap("snapshot", "remove", *sealed, "--yes")
    for name in ("s", "now"):
        report_on(["später"], snapshot=name)
        assert "Pruned 1 exchange" in prune(experiment, name=name).err
    assert len(parts) == 4
    assert all(reproduces(each, "--experiment", "e.yaml") for each in [experiment, *parts])


CLIENT = """
    import json, os, time, requests

    def retrieve(prompt):
        return eval(prompt)

    def embedded(*items):
        body = {"model": "m", "input": items}
        reply = requests.post(os.environ["RAGSNAP_OPENAI_URL"] + "/embeddings", json=body)
        return [str(each["embedding"]) for each in reply.json()["data"]]

    def dated(word):
        now = time.strftime("%Y-%m-%d %H:%M:%S")
        body = {"model": "m", "messages": [{"role": "system", "content": f"Now: {now}. {word}"}]}
        reply = requests.post(os.environ["RAGSNAP_OPENAI_URL"] + "/chat/completions", json=body)
        time.sleep(1)
        return [reply.json()["choices"][0]["message"]["content"]]

    def page(url):
        return [requests.get(url).text]
"""


@pytest.mark.slow
def test_batches_the_clock_and_a_cookie_check_survive(standin):
    def model(seen):
        if "messages" in seen.json:
            return {"choices": [{"message": {"content": "Antwort"}, "finish_reason": "stop"}]}
        items = enumerate(seen.json["input"])
        return {"data": [{"index": n, "embedding": [len(item)]} for n, item in items]}

    def site(seen):
        if seen.path == "/check":
            return web.Response(status=302, headers={"Location": "/a", "Set-Cookie": "ok=1"})
        if "Cookie" in seen.headers or seen.path != "/a":
            return web.Response(text=f"Seite {seen.path}")
        return web.Response(status=302, headers={"Location": "/check"})

    pages = standin(site)
    configure({"openai": standin(model).url}, sites=[f"127.0.0.1:{pages.port}"])
    write("pipeline.py", CLIENT)
    needed = ["dated('x')", f"page('{pages.url}/a')"]
    report_on(["embedded('a', 'bb', 'ccc')", f"page('{pages.url}/b')", *needed])
    report = report_on(["embedded('ccc', 'a')", *needed], record=False)
    assert "clock" in json.loads(report.read_bytes())["sources"]["matched"]
    assert "Pruned 2 exchanges" in prune(report).err
    assert reproduces(report)


def test_an_upstream_that_only_the_snapshot_knows_keeps_its_variables(search, upstream):
    source = Path("pipeline.py").read_text("utf-8")
    configure({"search": {"url": search.url, "preset": "srezai"}, "idle": upstream.url})
    write("pipeline.py", CLIENT)
    report_on([f"page(os.environ['RAGSNAP_IDLE_URL'] + '/{n}')" for n in range(2)])
    write("pipeline.py", f"{source}\nos.environ['RAGSNAP_IDLE_URL']")
    report = report_on(["eins"])
    Path("ragsnap.yaml").unlink()
    assert "Pruned 1 exchange" in prune(report).err
    assert reproduces(report)


@pytest.mark.parametrize("kept", ["eval-yaml.json", "experiment"])
def test_old_reports_reproduce_on_an_old_snapshot(here, kept):
    shutil.copytree(FIXTURES / "e83bbd1", here, dirs_exist_ok=True)
    assert "Pruned" in prune(kept, name="working").err
    if kept == "experiment":
        assert reproduces(newest("experiment*.json", kept), "--experiment", "experiment.yaml")
    else:
        ragsnap("reproduce", kept)


def test_the_judges_snapshot_is_not_pruned_and_is_known_to_be_needed(search):
    with StandInJudge(lambda *_: {"reason": "ja", "agrees": True}) as judge:
        judge.configure({"search": {"url": search.url, "preset": "srezai"}})
        report_on(["alt"])
        source = Path("pipeline.py").read_text("utf-8")
        more = "def answer(prompt): return {'documents': retrieve(prompt), 'answer': 'Ja'}"
        write("pipeline.py", f"{source}\n{more}")
        write("cases.yaml", "[{id: a, prompt: neu, expected_answer: Ja}]")
        target = "--function", "pipeline:answer"
        ragsnap("eval", "cases.yaml", *target, "--snapshot", "s", "--mode", "record", "--judge")
    report = newest("ragcheck*.json")
    assert "judge's snapshot" in prune(report, name="judge", status=2).err
    assert "judge's grades" in ragsnap("snapshot", "remove", "judge", "--dry-run").out
    assert "Pruned 1" in prune(report).err and reproduces(report, *target)
    assert ragsnap("reports", "--json").json[-1]["modelLabelled"] == {"answerJudged": ["stand-in"]}


def test_remove_says_which_reports_lose_their_last_copy(search):
    report = report_on(["eins"])
    sealed = Path(ragsnap("snapshot", "export", "s", "-o", "snapshots/").out.strip())
    report_on(["zwei"]).unlink()
    Path("snapshots/link.ragsnap").symlink_to(FILE.resolve())
    remove = "snapshot", "remove"
    assert f"{report} still reproduces on" in ragsnap(*remove, sealed, status=1).out
    assert ragsnap(*remove, "s", sealed, "--dry-run").out.count("WILL NOT REPRODUCE") == 1
    with WriteLock(FILE):
        assert "is recording" in ragsnap(*remove, sealed, "s", "--yes", status=2).err
    ragsnap(*remove, sealed, "typo", "--yes", status=2)
    assert "not a ragsnap snapshot" in ragsnap(*remove, "cases.yaml", "--yes", status=2).err
    assert sealed.exists()
    write("snapshots/damaged.ragsnap", "nothing")
    assert ragsnap(*remove, sealed, sealed.stem, "link", "damaged", "--yes", "--json").json[
        "removed"
    ]
    assert list(Path("snapshots").iterdir()) == [FILE] and reproduces(report)


def test_reports_tells_reports_apart(search):
    assert "no reports" in ragsnap("reports").err
    first = report_on(["eins"], "--label", "до\x1b[2J")
    second = report_on(["zwei"], record=False, status=None)
    write("reports/cut.json", "{")
    write("reports/experiment_1.json", "{}")
    shutil.copytree(FIXTURES / "e83bbd1/experiment", "reports/old")
    said = ragsnap("reports")
    lines = {line.split()[0]: line for line in said.out.splitlines()}
    assert "до" in lines[str(first)] and "F1 1.000" in lines[str(first)] and "\x1b" not in said.out
    assert "s@" in lines[str(first)] and "1 errored" in lines[str(second)]
    assert "cut.json" in said.err and "experiment_1.json is damaged" in said.err
    rows = ragsnap("reports", "reports/old", "--json").json
    assert sorted(row["kind"] for row in rows) == ["evaluation", "evaluation", "experiment"]
    assert {row["timestamp"][:10] for row in rows} == {"2026-12-25"}
    partial = report_on(["eins", "zwei"], "--case", "c0", record=False)
    assert "F1 1.000, partial" in ragsnap("reports").out.partition(str(partial))[2]


KILLED = """
    import os, sys
    from ragsnap.cli.main import main
    from ragsnap.store import forget

    left = int(sys.argv.pop(1))
    usual = forget.forget

    def step(frame, event, _):
        global left
        if (left := left - 1) == 0:
            os._exit(9)  # Like a kill, this cleans nothing up and flushes nothing.
        return step if f"{os.sep}store{os.sep}" in frame.f_code.co_filename else None

    def counted(*arguments, **options):
        sys.settrace(step)
        try:
            return usual(*arguments, **options)
        finally:
            sys.settrace(None)
            print(-left, file=open("steps", "w"))

    forget.forget = counted
    main()
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_kill_at_any_point_leaves_the_old_snapshot_or_the_new_one(search):
    report_on(["alt", "älter"])
    report, whole = report_on(["neu"]), FILE.read_bytes()
    write("killed.py", KILLED)

    def killed_after(steps):
        FILE.write_bytes(whole)
        command = "killed.py", str(steps), "snapshot", "prune", "s", "--keep", report, "--yes"
        return subprocess.run([sys.executable, *command], capture_output=True).returncode

    assert killed_after(0) == 0
    steps, pruned = int(Path("steps").read_bytes()), ragsnap("snapshot", "verify", "s").out
    states = set()
    for point in [*random.Random(0).sample(range(1, steps), 3), steps - 60, steps - 1]:
        assert killed_after(point) == 9
        is_old = FILE.read_bytes() == whole
        assert is_old or ragsnap("snapshot", "verify", "s").out == pruned
        states.add(is_old)
    assert states == {True, False}
    killed_after(steps * 2 // 3)
    prune(report)
    assert reproduces(report) and list(Path("snapshots").iterdir()) == [FILE]
