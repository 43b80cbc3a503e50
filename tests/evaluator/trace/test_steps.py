import asyncio
from pathlib import Path

import pytest

from ragsnap.evaluator.present.step import lack_of
from ragsnap.evaluator.reports.find import snapshot_of
from ragsnap.evaluator.reports.load import load_report
from ragsnap.evaluator.trace.steps import StepReader
from ragsnap.store.snapshot import Snapshot
from support.agent import AGENT, EVALUATE, Services, configure_agent
from support.pipelines import evaluated, newest, write, write_cases

PAGE = "https://example.org/мир"


@pytest.fixture
def services(standin):
    services = Services({PAGE: "Мир и труд."})
    configure_agent(standin(services).url)
    write("agent.py", AGENT)
    write_cases({"Что такое мир?": [PAGE]})
    return services


def steps_of(*flags, status=0):
    return evaluated(*EVALUATE, *flags, status=status)["results"][0]["steps"]


def steps_in(file):
    report = load_report(newest("*.json"))
    with Snapshot(file) as snapshot:
        return StepReader(report, snapshot, {}).of(report.results[0])


def test_replay_knows_the_order_time_tokens_and_cost_of_the_recording(services):
    services.before_search = lambda: asyncio.sleep(0.05)
    recorded = steps_of("--mode", "record")
    assert [step["upstream"] for step in recorded] == ["openai", "tavily", "tavily", "openai"]
    assert [step["inputTokens"] for step in recorded] == [20, None, None, 40]
    assert [step["cost"] for step in recorded] == [None, 0.01, 0.01, None]
    assert recorded[1]["ms"] >= 50
    assert steps_of() == [step | {"outcome": "hit"} for step in recorded]


def test_each_step_is_read_as_what_it_is(services):
    steps_of("--mode", "record")
    first, search, read, last = steps_in(Path("snapshots/web.ragsnap"))
    assert [turn.role for turn in first.new_turns] == ["system", "user"]
    assert [turn.tool for turn in first.content.reply] == ["search"]
    assert [page.url for page in search.content.results] == [PAGE]
    assert [page.text for page in read.content.pages] == ["Мир и труд."]
    assert [(turn.role, turn.text) for turn in last.new_turns] == [("tool result", "Мир и труд.")]
    assert last.new_turns[0].tool == "search"


def test_an_errored_case_keeps_the_steps_up_to_its_miss(services):
    steps_of("--mode", "record")
    write_cases({"Neu": [PAGE]})
    [step] = steps_of(status=1)
    assert (step["outcome"], step["ms"]) == ("miss", None)


def test_a_snapshot_recorded_anew_never_passes_for_the_one_that_was_scored(services):
    steps_of("--mode", "record")
    report, file = load_report(newest("*.json")), Path("snapshots/web.ragsnap")
    renamed = file.rename("snapshots/earlier.ragsnap")
    services.pages[PAGE] = "Другой текст."
    steps_of("--mode", "record")
    assert snapshot_of(report, [file, renamed]) == renamed
    with Snapshot(file) as snapshot:
        read = StepReader(report, snapshot, {}).of(report.results[0])[2]
    assert read.content is None and "does not hold the answer" in lack_of(read)
