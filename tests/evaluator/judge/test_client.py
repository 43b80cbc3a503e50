import asyncio
from typing import Literal

import pytest
from pydantic import BaseModel

from ragsnap.evaluator.judge.client import Budget, Judge, Question, Unanswered
from support.judge import StandInJudge, completion


class Mark(BaseModel):
    reason: str
    grade: Literal[0, 1, 2, 3]


def by_length(name, data):
    return {"reason": data["text"], "grade": len(data["text"]) % 4}


@pytest.fixture
def model():
    with StandInJudge(by_length) as standing_in:
        yield standing_in


def ask(judge, *texts):
    return asyncio.run(judge.ask([Question("Grade it.", {"text": text}, Mark) for text in texts]))


def grades(replies):
    return [None if isinstance(each, Unanswered) else each.grade for each in replies]


def test_a_question_is_paid_for_once_and_replayed_without_the_model(model):
    config = model.configure()
    first = Judge(config)
    assert grades(ask(first, "a", "яя", "a")) == [1, 2, 1]
    assert grades(ask(first, "яя", "ccc")) == [2, 3]
    assert str(first.spent) == "Judge stand-in: 3 calls made, 0 replayed."
    model.stop()
    second = Judge(config)
    assert grades(ask(second, "ccc", "a", "яя")) == [3, 1, 2]
    assert (model.calls, second.spent.calls, second.spent.replayed) == (3, 0, 3)


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (500, "HTTP 500"),
        (400, "HTTP 400"),
        ("Sure! It is a 3.", "unusable"),
        ("", "empty"),
        ({"reason": "", "grade": 7}, "unusable"),
        ({"reason": "", "grade": False}, "unusable"),
        ({"reason": ""}, "unusable"),
        (completion('{"reason": "", "grade": 0}', "length"), "cut off"),
        (completion(None, refusal="I cannot help."), "refused: I cannot help."),
        (completion("", "content_filter"), "refused"),
        ((200, {"choices": []}), "failed"),
    ],
)
def test_a_bad_reply_is_asked_again_next_time_and_good_ones_stay(model, bad, words):
    config = model.configure()
    model.answer = lambda name, data: bad if data["text"] == "bb" else by_length(name, data)
    for calls in (2, 3):
        good, failed = ask(Judge(config), "a", "bb")
        assert (good.grade, model.calls) == (1, calls)
        assert words in failed.reason
    model.answer = lambda name, data: {"reason": "", "grade": 3}
    for _ in range(2):
        assert (grades(ask(Judge(config), "a", "bb")), model.calls) == ([1, 3], 4)


def test_one_budget_serves_all_asks_and_goes_to_the_first_questions(model):
    config = model.configure()
    judge = Judge(config, Budget(max_calls=3))
    assert grades(ask(judge, "a", "bb")) == [1, 2]
    replies = ask(judge, "ccc", "dddd", "eeeee")
    assert (grades(replies), model.calls) == ([3, None, None], 3)
    assert "--max-calls 3" in replies[1].reason
    dry = Judge(config, Budget(dry_run=True))
    assert grades(ask(dry, "a", "dddd", "dddd")) == [1, None, None]
    assert str(dry.spent) == "Judge stand-in: 1 call needed, 1 already recorded."
    assert model.calls == 3
