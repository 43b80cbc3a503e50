"""Run programs of `random_pipelines` with no proxy, in a session and in an experiment."""

import json
import shutil
from pathlib import Path

from ragsnap.proxy import Session

from . import random_pipelines
from .command import ragsnap
from .pipelines import write, write_cases
from .random_pipelines import Pipeline, proxied
from .stateful import World

EXPECTED = [f"d{number}" for number in range(100)]


def unproxied(loop, steps):
    """What the steps see of a world of their own, and how many requests they send."""
    config = Path("ragsnap.yaml")
    before = config.read_bytes() if config.exists() else None
    with World().serving(loop) as world:
        pipeline = Pipeline(world.urls)
        seen = pipeline.run(steps)
    config.write_bytes(before) if before else config.unlink()
    assert len(set(pipeline.samples)) == len(pipeline.samples)
    return seen, pipeline.sent


def in_session(world, mode, steps, snapshot="s", **options):
    with Session(snapshot, mode=mode):
        pipeline = Pipeline(proxied(world.urls["form"]), **options)
        seen = pipeline.run(steps)
    assert len(set(pipeline.samples)) == len(pipeline.samples), "a sample was served twice"
    return seen


def in_experiment(world, programs, *flags, snapshot="s", timing=0, status=0):
    """`programs` has each version's steps by prompt. Returns the result and what cases saw."""
    shutil.copy(random_pipelines.__file__, "pipeline.py")
    plan = {"form": world.urls["form"], "timing": timing, "programs": programs}
    write("plan.json", json.dumps(plan))
    write_cases(dict.fromkeys(next(iter(programs.values())), EXPECTED))
    versions = [
        {"name": name, "function": "pipeline:retrieve", "params": {"version": name}}
        for name in programs
    ]
    # The cases share the store's collections, so they take turns even with no proxy.
    settings = {"cases": "cases.yaml", "snapshot": snapshot, "versions": versions, "concurrency": 1}
    write("e.yaml", json.dumps(settings))
    log = Path("seen.jsonl")
    log.write_bytes(b"")
    result = ragsnap("experiment", "e.yaml", "--json", *flags, status=status)
    return result, [json.loads(line) for line in log.read_bytes().splitlines()]
