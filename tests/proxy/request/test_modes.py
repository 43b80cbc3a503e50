"""What `Modes` decides, on a real snapshot and with no socket."""

import asyncio

import pytest

from ragsnap.proxy.request.call import Call, CutOff, Decision, Failure
from ragsnap.proxy.request.modes import Modes
from ragsnap.proxy.request.source import Fetched
from ragsnap.proxy.runs import DEFAULT, Plan, Runs
from ragsnap.traffic.messages import Request, Response
from support.rig import config_of


class Scripted:
    """A source that gives these answers, or raises these failures, in turn."""

    def __init__(self, *results, label=None):
        self.results, self.label, self.asked = list(results), label, 0

    async def fetch(self, *, recording):
        self.asked += 1
        await asyncio.sleep(0.01)
        result = self.results.pop(0)
        if isinstance(result, Failure):
            raise result
        return Fetched(result, self.label)


class Desk:
    def __init__(self, config):
        self.runs, self._modes, self._file = Runs(config), Modes(config), config.folder.place("s")

    async def switch(self, mode):
        await self.runs.start(DEFAULT, Plan(mode, self._file))

    async def decide(self, source=None, target="/x", method="GET"):
        run = self.runs.named(DEFAULT)
        service = run.services["api"]
        asked = service.identify(Request("api", method, target), 0)
        call = Call(run, service, asked.identity, asked.keys)
        return await self._modes.decide(call, source or Scripted())


@pytest.fixture
async def desk(here):
    made = Desk(config_of(here / "snapshots", {"api": "http://api.invalid"}))
    await made.switch("record")
    yield made
    await made.runs.close()


GOOD, OTHER = Response(200, (), b"good"), Response(200, (), b"other")


async def test_an_answer_is_fetched_once_and_then_served(desk):
    recorded = await desk.decide(Scripted(GOOD))
    (kept,) = recorded.stored
    assert recorded == Decision(GOOD, "recorded", stored=(kept,))
    kept = kept._replace(fetched=None)
    assert await desk.decide() == Decision(GOOD, "hit", stored=(kept,))
    await desk.switch("replay")
    assert await desk.decide() == Decision(GOOD, "hit", stored=(kept,))


async def test_a_miss_is_an_answer_with_a_problem_and_asks_nobody(desk):
    await desk.decide(Scripted(GOOD), "/x?page=1")
    await desk.switch("replay")
    answer, outcome, problem, *_ = await desk.decide(source := Scripted(OTHER), "/x?page=2")
    assert (answer.status, outcome, problem.code, source.asked) == (400, "miss", "miss", 0)
    assert [str(each) for each in problem.nearest.differences] == [
        'query.page: recorded "1", asked "2"'
    ]


async def test_live_neither_reads_nor_writes_the_snapshot(desk):
    await desk.decide(Scripted(GOOD))
    await desk.switch("live")
    assert await desk.decide(Scripted(OTHER)) == Decision(OTHER, "live")
    await desk.switch("replay")
    assert (await desk.decide()).answer == GOOD


@pytest.mark.parametrize(
    ("source", "status", "outcome", "code", "replayed"),
    [
        (Scripted(Response(404)), 404, "recorded", None, "hit"),
        (Scripted(Response(503)), 503, "recorded", "outage", "hit"),
        (Scripted(Response(429)), 429, "error", "refused", "miss"),
        (Scripted(Failure(504, "timeout", "slow")), 504, "error", "timeout", "miss"),
        (Scripted(CutOff("broke")), None, "error", "cut_off", "miss"),
        (Scripted(GOOD, label="approximate"), 200, "approximate", None, "miss"),
        (Scripted(Response(400), label="miss"), 400, "miss", "miss", "miss"),
    ],
)
async def test_what_becomes_of_an_answer_that_is_not_good(
    desk, source, status, outcome, code, replayed
):
    decision = await desk.decide(source)
    assert (decision.answer and decision.answer.status) == status
    assert (decision.outcome, decision.problem and decision.problem.code) == (outcome, code)
    await desk.switch("replay")
    assert (await desk.decide()).outcome == replayed


async def test_identical_calls_share_one_fetch(desk):
    source = Scripted(GOOD)
    decisions = await asyncio.gather(*(desk.decide(source) for _ in range(3)))
    assert sorted(decision.outcome for decision in decisions) == ["hit", "hit", "recorded"]
    assert source.asked == 1


async def test_a_sequence_replays_in_order_and_repeats_its_last_answer(desk):
    for answer in (GOOD, OTHER):
        await desk.decide(Scripted(answer), method="PUT")
    await desk.switch("replay")
    assert [(await desk.decide(method="PUT")).answer for _ in range(3)] == [GOOD, OTHER, OTHER]
