import shutil
import time
from datetime import date, datetime, timedelta

import pytest

from ragsnap.cli import output
from ragsnap.proxy.receipt import Problem
from ragsnap.store.served import held
from ragsnap.traffic.upstream import Upstream
from support.command import ragsnap
from support.pipelines import evaluated, write, write_cases
from support.rig import outcome, sql

TODAY, THEN = date.today(), date.today() - timedelta(40)
UUIDS = "0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7"


def ask(rig, prompt):
    return rig.post("/openai/chat/completions", json={"messages": [{"content": prompt}]})


def result(reply):
    return outcome(reply), reply.headers.get("x-ragsnap-match"), reply.json().get("call")


@pytest.fixture
def model(start, upstream):
    def started(mode="record", snapshot="s", **rules):
        return start({"openai": {"url": upstream.url, **rules}}, mode, snapshot)

    return started


@pytest.fixture
def aged(model, here):
    """Records these prompts, and gives a proxy on a copy that is forty days old."""

    def recorded(*prompts, mode="replay", **rules):
        rig = model()
        for prompt in prompts:
            ask(rig, prompt)
        old = shutil.copy(rig.file, here / "snapshots/old.ragsnap")
        shift = time.time() - (datetime.now() - timedelta(40)).timestamp()
        sql(old, "UPDATE exchanges SET recorded_at = recorded_at - ?", round(shift))
        return model(mode, "old", **rules)

    return recorded


@pytest.mark.parametrize("mode", ["replay", "record"])
def test_todays_date_matches_the_day_of_recording_and_is_named(aged, mode):
    rig = aged(f"News of {THEN - timedelta(3)}", f"News of {THEN}", mode=mode)
    assert result(ask(rig, f"News of {TODAY:%d.%m.%Y}")) == ("hit", "clock", 2)
    assert result(ask(rig, f"News of {THEN}")) == ("hit", None, 2)
    assert outcome(ask(rig, f"News of {TODAY - timedelta(3)}")) in ("miss", "recorded")
    assert rig.status()["matched"] == {"clock": 1}


def test_what_is_recorded_joins_the_index(model):
    rig, now = model(), datetime.now()
    for number in range(3):
        assert outcome(ask(rig, f"{now:%F %T} Frage {number}")) == "recorded"
    later = f"{now - timedelta(seconds=30):%F %T} Frage 2"
    assert result(ask(rig, later)) == ("hit", "clock", 3)


@pytest.mark.parametrize("most", [2, 100])
@pytest.mark.parametrize("outline", ["outline", "NULL", "x'7f00'"])
def test_a_recorder_finds_a_match_whatever_it_remembers_of_the_file(
    model, here, monkeypatch, most, outline
):
    monkeypatch.setattr(held, "_MOST", most)
    rig, now = model(), datetime.now()
    for number in range(3):
        ask(rig, f"{now:%F %T} Frage {number}")
    copy = shutil.copy(rig.file, here / "snapshots/copy.ragsnap")
    sql(copy, f"UPDATE exchanges SET outline = {outline}")
    rig, earlier = model("record", "copy"), now - timedelta(seconds=30)
    for number in range(3):
        assert result(ask(rig, f"{earlier:%F %T} Frage {number}")) == ("hit", "clock", number + 1)


def test_without_the_clock_the_miss_names_it(aged):
    rig = aged(f"Today is {THEN}", clock=False)
    assert "`clock: true`" in ask(rig, f"Today is {TODAY}").text


def test_a_search_has_no_clock_by_default(start, upstream):
    rig, now = start({"srezai": upstream.url}), datetime.now()
    for moment in (now, now - timedelta(minutes=2)):
        assert outcome(rig.post("/srezai/search", json={"query": f"{moment:%T}"})) == "recorded"


def test_lines_may_be_shuffled_in_replay_if_that_leaves_no_choice(aged):
    prompts = f"{THEN}\na\nb\nc", "x\ny\nz", "z\ny\nx"
    rig = aged(*prompts, unordered_lines=True)
    assert result(ask(rig, f"c\n{TODAY}\nb\na")) == ("hit", "lines", 1)
    assert outcome(ask(rig, f"c\n{TODAY}\nb\nb")) == "miss"
    assert "2 recorded requests have the same lines" in ask(rig, "y\nx\nz").text
    rig.switch("record")
    assert outcome(ask(rig, f"c\n{TODAY}\nb\na")) == "recorded"


@pytest.mark.parametrize(
    ("recorded", "asked", "line"),
    [
        ("a\nb", "b\na", "`unordered_lines: true`"),
        ('Of: "a\nb"', 'Of: "b\na"', '`unordered_lines: ["\\""]`'),
        (f"Call {UUIDS[0]}", f"Call {UUIDS[1]}", "`ignore: {text: ['[0-9a-fA-F]{8}"),
        ("In /home/anna/x", "In /Users/boris/x", "`ignore: {text: ['(/home|"),
    ],
)
def test_a_miss_gives_the_config_line_and_the_line_works(
    model, upstream, capsys, recorded, asked, line
):
    rig = model()
    ask(rig, recorded)
    rig.switch("replay")
    message = ask(rig, asked).json()["error"]["message"]
    assert line in message and "Record it" not in message
    assert ("rekey s --into NEW" in message) == line.startswith("`ignore")
    output.print_problems(map(Problem.from_json, rig.control.problems("default")))
    assert line in capsys.readouterr().out
    setting = message.partition("It would match with `")[2].partition("`")[0]
    write("ragsnap.yaml", f"upstreams:\n  openai:\n    url: {upstream.url}\n    {setting}\n")
    ragsnap("snapshot", "rekey", "s", "--into", "mended")
    assert outcome(ask(model("replay", "mended"), asked)) == "hit"


def test_a_rule_that_the_config_has_is_not_advised_again(model):
    rig = model()
    ask(rig, f"a\nCall {UUIDS[0]}")
    rig = model("replay", ignore={"text": "[0-9a-f-]{36}"})

    def advice(prompt):
        return ask(rig, prompt).json()["ragsnap"]["advice"]

    rekey = "run `ragsnap snapshot rekey s --into NEW`, and then use `--snapshot NEW`."
    assert advice(f"a\nCall {UUIDS[1]}") == f"The snapshot lacks your config's rules: {rekey}"
    shuffled = advice(f"Call {UUIDS[1]}\na")
    assert "unordered_lines" in shuffled and "ignore" not in shuffled and rekey in shuffled
    assert advice("Another question") is None


def test_the_rekey_command_names_a_snapshot_elsewhere_by_its_path(model, here):
    rig = model(snapshot="./my copy.ragsnap")
    ask(rig, UUIDS[0])
    rig.switch("replay")
    assert "my copy.ragsnap' --into NEW" in ask(rig, UUIDS[1]).text


def test_a_pattern_cannot_backtrack(model):
    with pytest.raises(ValueError, match="not a regular expression"):
        Upstream.model_validate({"ignore": {"text": r"(a)\1"}})
    assert outcome(ask(model(ignore={"text": "(a+)+$"}), "a" * 5000 + "!")) == "recorded"


ORDERED = """
    import json, os, urllib.request

    def retrieve(prompt):
        body = json.dumps({"prompt": os.environ["ORDER"].replace(",", "\\n")}).encode()
        url = os.environ["RAGSNAP_OPENAI_URL"] + "/completions"
        request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
        return [str(json.load(urllib.request.urlopen(request))["call"])]
"""


def test_a_version_never_gets_the_answer_to_another_versions_order(upstream, monkeypatch):
    write(
        "ragsnap.yaml", f"upstreams: {{openai: {{url: '{upstream.url}', unordered_lines: true}}}}"
    )
    write("pipeline.py", ORDERED)
    write_cases({"q": ["1"]})

    def retrieved(label, order, mode, status=0):
        monkeypatch.setenv("ORDER", order)
        flags = "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", mode
        (case,) = evaluated(*flags, "--label", label, status=status)["results"]
        return case["retrievedDocuments"]

    assert retrieved("one", "a,b,c", "record") == ["1"]
    assert retrieved("two", "c,b,a", "replay", status=1) == []
    assert retrieved("two", "c,b,a", "record") == ["2"]
    assert [retrieved(label, "b,a,c", "replay") for label in ("one", "two")] == [["1"], ["2"]]
    assert retrieved("three", "a,b,c", "record") == ["1"]
    assert retrieved("three", "b,a,c", "replay") == ["1"]


def test_of_equal_matches_the_one_with_the_earliest_time_comes_first(model, here):
    rig, now = model(clock=False), datetime.now()
    for ago in (10, 30, 20):
        ask(rig, f"{now - timedelta(seconds=ago):%F %T}")
    assert result(ask(model("replay", clock=True), f"{now:%F %T}")) == ("hit", "clock", 2)


def test_a_recording_that_crossed_midnight_replays(model):
    rig = model()
    ask(rig, "Today is 20 November")
    night = datetime(2025, 11, 21, 0, 2).astimezone()
    offset = night.utcoffset().total_seconds()
    sql(rig.file, "UPDATE exchanges SET recorded_at = ?, utc_offset = ?", night.timestamp(), offset)
    assert outcome(ask(model("replay"), f"Today is {TODAY:%d %B}")) == "hit"
