"""A random pipeline sees the same with no proxy, while recording, when resumed and in replay."""

import random
from contextlib import suppress
from statistics import mean

import pytest

from support.differential import EXPECTED, in_experiment, in_session, unproxied
from support.random_pipelines import Interrupted, canonical, documents, exactly, program
from support.stateful import World

MIRRORED = {"better": "worse", "worse": "better"}


def seeds(quick, total):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, total)]
    return pytest.mark.parametrize("seed", [*range(quick), *slow])


@seeds(3, 60)
def test_a_session_records_and_replays_what_it_would_see_with_no_proxy(loop, seed):
    steps = program(random.Random(seed), 5)
    truth, _ = unproxied(loop, steps)
    with World().serving(loop) as world:
        recorded = in_session(world, "record", steps)
    assert canonical(recorded) == canonical(truth)
    for timing in (1, 2):
        assert exactly(in_session(world, "replay", steps, timing=timing)) == exactly(recorded)


@seeds(3, 60)
def test_so_does_one_that_is_interrupted_and_resumed(loop, seed):
    rng = random.Random(f"resumed {seed}")
    steps = program(rng, 5)
    truth, requests = unproxied(loop, steps)
    with World().serving(loop) as world:
        for timing in range(rng.randint(1, 2)):
            with pytest.raises(Interrupted):
                stop = rng.randrange(1, requests)
                in_session(world, "record", steps, stop_after=stop, timing=timing)
        resumed = in_session(world, "record", steps, timing=2)
    assert canonical(resumed) == canonical(truth)
    assert exactly(in_session(world, "replay", steps, timing=3)) == exactly(resumed)


@seeds(1, 40)
def test_so_does_one_that_is_resumed_after_the_servers_ids_have_expired(loop, seed):
    rng = random.Random(f"expired {seed}")
    steps = program(rng, 5)
    truth, requests = unproxied(loop, steps)
    with World().serving(loop) as world:
        with pytest.raises(Interrupted):
            in_session(world, "record", steps, stop_after=rng.randrange(1, requests))
        world.forget()
        # This one may fail on an id that has expired. The next must not.
        with suppress(OSError):
            assert canonical(in_session(world, "record", steps, timing=1)) == canonical(truth)
        resumed = in_session(world, "record", steps, timing=2)
    assert canonical(resumed) == canonical(truth)
    assert exactly(in_session(world, "replay", steps, timing=3)) == exactly(resumed)


def two_versions(rng):
    """The new version does what the old one does, with more steps before or after."""
    old = {f"Frage {number}": program(rng, 2) for number in range(6)}
    new = {
        prompt: rng.choice([steps + program(rng, 1), program(rng, 1) + steps, steps * 2])
        for prompt, steps in old.items()
    }
    return {"old": old, "new": new}


@seeds(0, 12)
def test_cases_see_the_truth_and_the_order_of_versions_changes_no_verdict(loop, seed):
    rng = random.Random(f"experiment {seed}")
    programs = two_versions(rng)
    truth = {
        (version, prompt): unproxied(loop, steps)[0]
        for version, cases in programs.items()
        for prompt, steps in cases.items()
    }
    old, new = (
        mean(len(documents(truth[version, prompt])) / len(EXPECTED) for prompt in cases)
        for version, cases in programs.items()
    )

    def checked(*arguments, **options):
        result, log = in_experiment(*arguments, **options)
        for version, prompt, seen in log:
            assert canonical(seen) == canonical(truth[version, prompt]), (version, prompt)
        return result, log

    with World().serving(loop) as world:
        forward, log = checked(world, programs, "--record")
    replayed, replay_log = checked(world, programs, timing=1)
    # A case runs while recording, and then for its score in replay.
    recorded = {(version, prompt): exactly(seen) for version, prompt, seen in log[: -len(truth)]}
    assert {(version, prompt): exactly(seen) for version, prompt, seen in replay_log} == recorded
    assert replayed.json["comparisons"] == forward.json["comparisons"]
    assert forward.json["delta"] == pytest.approx(new - old, abs=1e-4)

    swapped = dict(reversed(programs.items()))
    with World().serving(loop) as world:
        limit = rng.randrange(1, forward.json["spending"]["calls"] // 2)
        checked(world, swapped, "--record", "--max-calls", limit, snapshot="t", status=1)
        if seed % 2:
            world.forget()
        backward, _ = checked(world, swapped, "--record", snapshot="t", timing=2, status=None)
    assert backward.json["delta"] == pytest.approx(old - new, abs=1e-4)
    verdict = forward.json["verdict"]
    assert backward.json["verdict"] == MIRRORED.get(verdict, verdict)
