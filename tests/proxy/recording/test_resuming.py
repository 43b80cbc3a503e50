"""A resumed recording ends in a snapshot that replays, though the server holds state."""

import json
from itertools import count
from pathlib import Path

import pytest
import requests

from ragsnap.proxy import Session
from support.differential import in_experiment, in_session
from support.random_pipelines import Interrupted
from support.rig import everything_in
from support.scripts import python, run
from support.sessions import played
from support.stateful import World, configure

JOBS = pytest.mark.parametrize("job", ["background", "crawl"])
TURNS = ["Wer?", "Где?", "When?"]
HISTORIES = ["Wer?", "Wer? / Где?", "Wer? / Где? / When?"]


@pytest.fixture
def world(loop):
    with World().serving(loop) as served:
        yield served


def jobs_of(world, job):
    return (world.model if job == "background" else world.crawler).jobs


def statuses(seen):
    [(_, polls)] = seen
    return [poll["status"] for poll in polls]


def texts(replies):
    return [reply["output_text"] for reply in replies]


def interrupt(world, steps, after):
    with pytest.raises(Interrupted):
        in_session(world, "record", steps, stop_after=after)


def recorded_and_replayed(world, steps):
    recorded = in_session(world, "record", steps)
    calls = [len(service.seen) for service in world.services.values()]
    assert in_session(world, "replay", steps) == recorded
    assert [len(service.seen) for service in world.services.values()] == calls
    return recorded


@JOBS
def test_a_job_that_was_left_after_two_polls_completes_in_replay_too(world, job):
    interrupt(world, [[job, "x"]], 3)
    assert statuses(recorded_and_replayed(world, [[job, "x"]]))[-1] == "completed"
    assert jobs_of(world, job).started == 1


@JOBS
def test_a_failed_job_is_started_again(world, job):
    jobs_of(world, job).failures = 1
    with pytest.raises(OSError, match="is failed"):
        in_session(world, "record", [[job, "x"]])
    assert statuses(recorded_and_replayed(world, [[job, "x"]]))[-1] == "completed"
    assert jobs_of(world, job).started == 2


@JOBS
def test_a_job_that_the_server_forgot_is_started_again(world, job, caplog):
    interrupt(world, [[job, "x"]], 3)
    world.forget()
    with pytest.raises(OSError, match="404"):
        in_session(world, "record", [[job, "x"]])
    assert "record again" in caplog.text.lower()
    assert statuses(recorded_and_replayed(world, [[job, "x"]]))[-1] == "completed"


@pytest.mark.parametrize("after", [1, 2, 3, None])
def test_a_conversation_that_is_recorded_twice_replays(world, after):
    steps = [["converse", TURNS]]
    interrupt(world, steps, after) if after else in_session(world, "record", steps)
    [(_, replies)] = recorded_and_replayed(world, steps)
    assert texts(replies) == HISTORIES


def test_two_conversations_of_one_run_stay_apart(world):
    steps = [["converse", TURNS[:1]], ["converse", TURNS]]
    for _ in range(2):
        (first, _), (second, replies) = recorded_and_replayed(world, steps)
        assert first != second and texts(replies) == HISTORIES


@pytest.mark.slow
def test_each_case_of_each_version_has_a_conversation_of_its_own(world):
    programs = {
        version: {case: [["converse", ["Hallo", case, version]]] for case in ("eins", "два")}
        for version in ("old", "new")
    }
    for flags in (["--record"], ["--record"], []):
        _, log = in_experiment(world, programs, *flags)
        assert len({(version, case) for version, case, _ in log}) == 4
        for version, case, [(_, replies)] in log:
            assert texts(replies) == ["Hallo", f"Hallo / {case}", f"Hallo / {case} / {version}"]


@pytest.mark.parametrize("after", [1, 2])
def test_an_expired_previous_response_fails_one_recording_that_says_what_to_do(
    world, after, caplog
):
    steps = [["follow_up", TURNS]]
    interrupt(world, steps, after)
    world.forget()
    with pytest.raises(OSError, match="previous_response_not_found"):
        in_session(world, "record", steps)
    assert "record again" in caplog.text.lower()
    assert texts(*recorded_and_replayed(world, steps)) == HISTORIES


@pytest.mark.slow
def test_run_says_what_to_do_about_an_expired_previous_response(world):
    code = """if True:
        import httpx, os, pathlib
        url, after = os.environ["OPENAI_BASE_URL"] + "/responses", {}
        for text in pathlib.Path("turns").read_text().split():
            reply = httpx.post(url, json={"input": text, **after}, verify=False).json()
            after = {"previous_response_id": reply.get("id")}
        print(reply.get("output_text"))
    """
    Path("turns").write_bytes(b"one")
    run("record", *python(code))
    world.forget()
    Path("turns").write_bytes(b"one two")
    assert "record again" in run("record", *python(code), status=None).err.lower()
    assert [run(mode, *python(code)).out.strip() for mode in ("record", "replay")] == [
        "one / two"
    ] * 2


@pytest.mark.parametrize("step", [["follow_up", TURNS], ["background", "x"], ["crawl", "x"]])
@pytest.mark.slow
def test_an_experiment_records_a_case_again_whose_ids_have_expired(world, step):
    programs = {version: {"Frage": [step]} for version in ("old", "new")}
    in_experiment(world, programs, "--record", "--max-calls", 2, status=1)
    world.forget()
    _, recorded = in_experiment(world, programs, "--record")
    _, replayed = in_experiment(world, programs)
    assert len(replayed) == 2 and replayed == recorded[-2:]


class Asking:
    """An MCP server whose tool asks back, and takes each `requestState` once."""

    def __init__(self):
        self.numbers, self.open = count(1), set()

    def __call__(self, seen):
        head = {"jsonrpc": "2.0", "id": seen.json["id"]}
        if (state := seen.json["params"].get("requestState")) is None:
            self.open.add(state := f"state-{next(self.numbers):012}")
            asking = {"city": {"method": "elicitation/create", "params": {"message": "Wo?"}}}
            result = {"resultType": "input_required", "inputRequests": asking}
            return head | {"result": result | {"requestState": state}}
        if state not in self.open:
            return head | {"error": {"code": -32602, "message": "The request state has expired."}}
        self.open.remove(state)
        content = [{"type": "text", "text": "Sonne"}]
        return head | {"result": {"resultType": "complete", "content": content}}


def weather(http, **more):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    params = {"name": "weather", "arguments": {}, "_meta": meta, **more}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return http.post(str(http.base_url).rstrip("/"), json=message).json()


def answering(http):
    state = weather(http)["result"]["requestState"]
    responses = {"city": {"action": "accept", "content": {"name": "Köln"}}}
    return weather(http, requestState=state, inputResponses=responses)


@pytest.mark.parametrize("tools", [[], [{"name": "weather", "read_only": True}]])
def test_an_expired_request_for_input_fails_at_most_one_recording(standin, tools, caplog):
    service = standin(Asking())
    configure({"mcp": {"url": service.url, "tools": tools}})
    played("record", "mcp", weather)
    service.answer.open.clear()
    if "error" in played("record", "mcp", answering):
        assert "record again" in caplog.text.lower()
    for mode in ("record", "replay"):
        assert "Sonne" in json.dumps(played(mode, "mcp", answering))


def test_a_second_recording_sends_a_site_a_real_token(standin):
    def site(seen):
        if seen.path == "/token":
            tokens.append(f"tok-{len(tokens)}-0123456789abcdefghij")
            return {"access_token": tokens[-1], "token_type": "Bearer"}
        known = seen.headers["Authorization"] == f"Bearer {tokens[-1]}"
        return {"page": seen.path} if known else (401, {"error": "unknown token"})

    def read(mode, *paths):
        with Session("s", mode=mode, sites="127.0.0.1"):
            login = requests.post(f"{service.url}/token", {"grant_type": "client_credentials"})
            headers = {"Authorization": f"Bearer {login.json()['access_token']}"}
            return [requests.get(service.url + path, headers=headers).json() for path in paths]

    tokens, service = [], standin(site)
    assert read("record", "/a") == [{"page": "/a"}]
    for mode in ("record", "replay"):
        assert read(mode, "/a", "/b") == [{"page": "/a"}, {"page": "/b"}]
    assert not any("REDACTED" in str(seen.headers) for seen in service.seen)
    stored = everything_in(Path("snapshots/s.ragsnap"))
    assert not any(token.encode() in stored for token in tokens)
