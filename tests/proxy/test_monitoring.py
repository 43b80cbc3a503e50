import json
import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.command import RAGSNAP
from support.standin import free_port


def test_prometheus_reads_counts_and_latencies(rig):
    for _ in range(3):
        rig.get("/api/x")
    assert rig.get("/_ragsnap/metrics").status_code == 401
    text = rig.get("/_ragsnap/metrics", headers={"Authorization": f"Bearer {rig.proxy.token}"}).text
    duration, requests = sorted(text_string_to_metric_families(text), key=lambda each: each.name)
    assert {sample.labels["outcome"]: sample.value for sample in requests.samples} == {
        "hit": 2,
        "recorded": 1,
    }
    totals = [sample for sample in duration.samples if sample.labels.get("le") == "+Inf"]
    assert {sample.labels["outcome"]: sample.value for sample in totals} == {
        "hit": 2,
        "recorded": 1,
    }


LONG = "/api/x?q=" + "a" * 20_000  # The JSON log has the whole target, so a few lines fill a pipe.


@contextmanager
def serving(upstream, **streams):
    url = f"http://127.0.0.1:{free_port()}"
    flags = "--mode", "record", "--upstream", f"api={upstream.url}", "--log-format", "json"
    command = [*RAGSNAP, "serve", "--listen", url.removeprefix("http://"), *flags]
    retrying = httpx.HTTPTransport(retries=7)
    with (
        subprocess.Popen(command, **streams) as process,
        httpx.Client(base_url=url, transport=retrying, timeout=20) as client,
    ):
        try:
            yield process, client
        finally:
            process.kill()


@pytest.mark.parametrize("fault", ["full", "closed", "unread"])
@pytest.mark.slow
def test_a_log_that_cannot_be_written_costs_no_request(upstream, fault):
    if fault == "full" and not Path("/dev/full").exists():
        pytest.skip("this system has no /dev/full")
    reading, writing = os.pipe()
    with ExitStack() as opened:
        reader = opened.enter_context(os.fdopen(reading))
        log = opened.enter_context(os.fdopen(writing, "w"))
        if fault == "full":
            log = opened.enter_context(Path("/dev/full").open("wb"))
        if fault == "closed":
            reader.close()
        process, client = opened.enter_context(serving(upstream, stdout=log, stderr=log))
        assert {client.get(LONG).status_code for _ in range(10)} == {200}
        process.terminate()
        assert process.wait(60) == 0


def test_lost_lines_are_counted_when_the_log_is_read_again(upstream):
    with serving(upstream, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as (process, client):
        for _ in range(80):
            client.get(LONG)
        process.terminate()
        *lines, last = map(json.loads, process.stderr)
    kept = [line for line in lines if "outcome" in line]
    assert 0 < len(kept) < 80
    assert last["level"] == "warning" and f"lacks {80 - len(kept)} lines" in last["message"]
