import json
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from aiohttp import web

from ragsnap.traffic.protocols import sse
from support.command import ragsnap
from support.pipelines import write
from support.rig import eventually, everything_in, outcome, sql
from support.standin import begin_stream, dead_url

KEY = "key-0123456789abcdef"
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test"}}
STATELESS = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


def message(method, number=1, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(query, number=1, tool="search", **more):
    return message("tools/call", number, name=tool, arguments={"query": query}, **more)


def text_result(text, **more):
    return {"result": {"content": [{"type": "text", "text": text}], **more}}


def events(*messages):
    return b"".join(bytes(sse.Event(json.dumps(each), id="e1")) for each in messages)


def messages_in(reply):
    if reply.headers["content-type"] == sse.MEDIA_TYPE:
        return [json.loads(event.data) for event in sse.parse(reply.content)]
    return [reply.json()]


def text_of(reply):
    return messages_in(reply)[-1]["result"]["content"][0]["text"]


class Server:
    """A server of the handshake era. No two of its answers are equal."""

    def __init__(self):
        self.sessions, self.calls, self.gone, self.ending = set(), [], 404, None

    def __call__(self, seen):
        session = seen.headers.get("Mcp-Session-Id")
        asked = seen.json if seen.body else {}
        head = {"jsonrpc": "2.0", "id": asked.get("id")}
        if asked.get("method") == "initialize":
            self.sessions.add(session := uuid.uuid4().hex)
            result = {"result": {"protocolVersion": "2025-11-25"}}
            return web.json_response(head | result, headers={"Mcp-Session-Id": session})
        if session not in self.sessions:
            error = {"id": "server-error", "error": {"code": -32600, "message": "No session"}}
            return self.gone if session else 400, head | error
        if seen.method == "DELETE":
            self.sessions.remove(session)
        if "id" not in asked:
            return web.Response(status=202)
        self.calls.append(asked["params"]["arguments"]["query"])
        response = head | (self.ending or text_result(f"answer {len(self.calls)}"))
        if "_meta" not in asked["params"]:
            return response
        progress = {"method": "notifications/progress", "params": asked["params"]["_meta"]}
        return web.Response(body=events(progress, response), content_type=sse.MEDIA_TYPE)


@pytest.fixture
def server():
    return Server()


@pytest.fixture
def upstream(standin, server):
    return standin(server)


@pytest.fixture
def proxy(start):
    def started(**rules):
        rig = start({"mcp": rules})
        rig.ask = lambda body, path="", **options: rig.post(f"/mcp{path}", json=body, **options)
        return rig

    return started


@pytest.fixture
def rig(proxy, upstream):
    return proxy(url=upstream.url)


def test_a_reply_carries_the_id_and_the_progress_token_of_its_request(rig, server):
    rig.ask(call("a", 1, _meta={"progressToken": 1}))
    rig.ask(call("b", 2))
    rig.switch("replay")
    assert rig.ask(call("b", "x")).json() == {"jsonrpc": "2.0", "id": "x"} | text_result("answer 2")
    progress, response = messages_in(rig.ask(call("a", 9, _meta={"progressToken": "t"})))
    assert (progress["params"]["progressToken"], response["id"]) == ("t", 9)
    assert [each["id"] for each in messages_in(rig.ask(call("a", 3)))] == [3]
    assert server.calls == ["a", "b"]


@pytest.mark.parametrize("gone", [400, 404])
def test_recording_opens_a_session_after_a_resume_and_after_an_expiry(rig, server, gone):
    server.gone = gone
    first = rig.ask(message("initialize", **HELLO)).headers["mcp-session-id"]
    (real,) = server.sessions
    rig.request("DELETE", "/mcp", headers={"mcp-session-id": first})
    resumed = rig.ask(message("initialize", **HELLO))
    assert outcome(resumed) == "hit" and not server.sessions

    session = {"mcp-session-id": resumed.headers["mcp-session-id"]}
    assert text_of(rig.ask(call("a"), headers=session)) == "answer 1"
    server.sessions.clear()
    assert text_of(rig.ask(call("b"), headers=session)) == "answer 2"
    stored = everything_in(rig.file)
    assert real.encode() not in stored and b"No session" not in stored


def test_a_miss_is_an_error_for_the_client_and_a_miss_in_the_receipt(rig):
    rig.ask(call("a"))
    rig.switch("replay")
    replies = [rig.ask(call("b", number)) for number in (5, 6)]
    assert [(each.status_code, each.json()["id"]) for each in replies] == [(200, 5), (200, 6)]
    assert "arguments.query" in replies[0].json()["error"]["message"]
    assert rig.counts() == {"miss": 2}
    (problem,) = rig.control.problems("default")
    assert problem["request"] == 'POST mcp tools/call search {"query": "b"}'
    assert [problem["count"] for problem in rig.control.problems("default")] == [2]


@pytest.mark.parametrize(
    ("ending", "again"),
    [
        (text_result("quota spent", isError=True), "recorded"),
        ({"error": {"code": -32603, "message": "broken"}}, "recorded"),
        (text_result("No web results found", isError=True), "hit"),
    ],
)
def test_a_failure_gives_way_to_a_success_but_no_hits_is_an_answer(rig, server, ending, again):
    server.ending = ending
    assert rig.ask(call("a", 1)).json() == {"jsonrpc": "2.0", "id": 1} | ending
    server.ending = None
    assert outcome(rig.ask(call("a", 2))) == again
    assert rig.control.problems("default") == []


def test_an_older_servers_no_to_discovery_is_no_failure(rig):
    for mode in ("record", "replay"):
        rig.switch(mode)
        reply = rig.ask(message("server/discover", 4, _meta=STATELESS))
        assert (reply.status_code, reply.json()["id"]) == (400, 4)
        assert (rig.status()["provisional"], rig.status()["problems"]) == (0, [])


def test_discovery_is_no_miss_only_if_the_handshake_is_recorded(rig):
    discover = message("server/discover", _meta=STATELESS)
    rig.ask(call("a"))
    rig.switch("replay")
    assert outcome(rig.ask(discover)) == "miss"
    rig.switch("record")
    assert outcome(rig.ask(message("initialize", **HELLO))) == "recorded"
    rig.switch("replay")
    assert rig.ask(discover).json()["error"]["code"] == -32601
    assert "miss" not in rig.counts()


def test_what_belongs_to_a_connection_needs_no_recording(rig, upstream):
    rig.switch("replay")
    assert rig.get("/mcp").status_code == 405
    assert rig.request("DELETE", "/mcp").status_code == 200
    assert rig.ask({"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    assert rig.ask(message("ping", 3)).json() == {"jsonrpc": "2.0", "id": 3, "result": {}}
    assert not upstream.seen and not rig.control.problems("default")


@pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"id": 1, "method": "a", "params": [1]}'])
def test_a_request_that_is_not_json_rpc_is_refused(rig, body):
    reply = rig.post("/mcp", content=body)
    assert reply.status_code == 400 and "not JSON-RPC" in reply.json()["error"]["message"]


def test_each_request_of_an_array_is_recorded_by_itself(rig):
    recorded = rig.ask([call("a", 1), {"method": "notifications/x"}, call("b", 2)]).json()
    rig.switch("replay")
    assert rig.ask(call("b", 2)).json() == recorded[1]
    reply = rig.ask([call("new", 7), call("a", 1)])
    assert outcome(reply) == "miss" and reply.json()[1] == recorded[0]


@pytest.mark.parametrize("name", ["tavilyApiKey", "exaApiKey"])
def test_a_key_in_the_query_goes_upstream_and_nowhere_else(rig, server, upstream, name):
    server.ending = text_result(f"for {KEY}")
    rig.ask(call("a"), f"/?{name}={KEY}")
    assert {seen.target for seen in upstream.seen} == {f"/?{name}={KEY}"}
    assert KEY.encode() not in everything_in(rig.file)
    rig.switch("replay")
    assert outcome(rig.ask(call("a"))) == "hit"


def test_a_polled_tool_replays_its_answers_in_order(proxy, upstream):
    rig = proxy(url=upstream.url, tools=[{"name": "status", "kind": "sequence"}])
    for mode in ("record", "replay"):
        rig.switch(mode)
        texts = [text_of(rig.ask(call("job", number, "status"))) for number in (1, 2)]
        assert texts == ["answer 1", "answer 2"]


def test_a_dead_server_is_an_error_that_the_client_shows(proxy):
    with dead_url() as url:
        assert "cannot reach" in proxy(url=url).ask(call("a")).json()["error"]["message"]


def test_a_page_that_is_not_mcp_is_not_recorded(proxy, standin):
    reply = proxy(url=standin(lambda _: web.Response(text="<p>")).url).ask(call("a"))
    assert outcome(reply) == "error" and "Streamable HTTP" in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    "answer",
    [
        (404, {"detail": "Not Found"}),
        (404, {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "Not Found"}}),
        (405, {"detail": "Method Not Allowed"}),
        (422, {"detail": "Field required"}),
    ],
)
def test_a_wrong_url_is_an_error_and_nothing_is_stored(proxy, standin, answer):
    rig = proxy(url=standin(lambda _: answer).url)
    assert rig.ask(message("server/discover", _meta=STATELESS)).json()["error"]["code"] == -32601
    for asked in (message("initialize", **HELLO), call("a")):
        said = rig.ask(asked).json()["error"]["message"]
        assert f"status {answer[0]}" in said and "/mcp" in said
    assert rig.counts() == {"error": 2}
    assert sql(rig.file, "SELECT * FROM exchanges") == []


def test_a_wrong_url_is_an_error_without_a_handshake_too(proxy, standin):
    rig = proxy(url=standin(lambda _: (404, {"detail": "Not Found"})).url)
    assert "status 404" in rig.ask(call("a", _meta=STATELESS)).json()["error"]["message"]


def test_a_session_that_is_gone_is_no_wrong_url(proxy, standin, server):
    def answer(seen):
        reply = server(seen)
        return web.Response(status=404, text="Gone") if isinstance(reply, tuple) else reply

    rig = proxy(url=standin(answer).url)
    rig.ask(call("a"))
    server.sessions.clear()
    assert text_of(rig.ask(call("b"))) == "answer 2"


def test_a_refusal_keeps_its_status(proxy, standin):
    reply = proxy(url=standin(lambda _: (401, {"detail": "no"})).url).ask(call("a"))
    assert (reply.status_code, outcome(reply)) == (401, "error")


def test_a_redirect_to_the_slash_is_followed(proxy, standin, server):
    def answer(seen):
        moved = web.Response(status=307, headers={"Location": "/mcp/"})
        return moved if seen.path == "/mcp" else server(seen)

    assert text_of(proxy(url=f"{standin(answer).url}/mcp").ask(call("a"))) == "answer 1"


def test_a_stream_that_asks_back_and_closes_early_is_recorded_whole(proxy, standin, server):
    async def answer(seen):
        if seen.method == "GET":
            body = events({"jsonrpc": "2.0", "id": 2} | text_result(seen.headers["Last-Event-ID"]))
            return web.Response(body=body, content_type=sse.MEDIA_TYPE)
        if b"tools/call" in seen.body:
            stream = await begin_stream(seen)
            await stream.write(b"retry: 1\n" + events(message("roots/list", "s1")))
            return stream
        return web.Response(status=202) if b'"s1"' in seen.body else server(seen)

    upstream = standin(answer)
    reply = proxy(url=upstream.url).ask(call("a"))
    assert len(messages_in(reply)) == 1 and text_of(reply) == "e1"
    assert upstream.seen[-2].json["error"]["code"] == -32601


def test_drift_repeats_only_read_only_tools(rig, server, upstream):
    rig.ask(message("initialize", **HELLO))
    rig.ask(call("read"))
    rig.ask(call("write", tool="delete"))
    rig.switch("replay")
    rules = {"url": upstream.url, "tools": [{"name": "search", "read_only": True}]}
    write("ragsnap.yaml", json.dumps({"upstreams": {"mcp": rules}}))
    ragsnap("drift", "s", status=None)
    assert server.calls == ["read", "write", "read"]


STDIO = """
import json, os, subprocess, sys
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
print(os.getpid(), child.pid, file=open("pids", "a"), flush=True)
print("A line that is no message.", flush=True)
for line in sys.stdin:
    asked = json.loads(line)
    query = asked.get("params", {}).get("arguments", {}).get("query")
    if query == "die" or asked["method"] == "server/discover":
        sys.exit("the key " + os.environ["BRAVE_API_KEY"] + " is wrong")
    result = {"content": [{"text": f"{query} {os.environ['BRAVE_API_KEY']}"}]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@pytest.fixture
def stdio(proxy, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    return proxy(command=[sys.executable, "-c", STDIO])


def has_ended(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_command_serves_all_clients_and_stops_with_the_proxy(stdio, stack, here):
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda query: text_of(stdio.ask(call(query))), "abcd"))
    assert texts == [f"{query} {KEY}" for query in "abcd"]
    assert KEY.encode() not in everything_in(stdio.file)
    stack.close()
    server, child = (here / "pids").read_text().split()
    eventually(lambda: has_ended(server) and has_ended(child))


def test_replay_never_starts_a_command(stdio, here):
    stdio.switch("replay")
    assert outcome(stdio.ask(call("a"))) == "miss" and not (here / "pids").exists()


def test_a_command_that_dies_is_quoted_and_started_again(stdio, here):
    said = stdio.ask(call("die")).json()["error"]["message"]
    assert "ended with status 1" in said and "the key RAGSNAP_REDACTED is wrong" in said
    eventually(lambda: all(map(has_ended, (here / "pids").read_text().split())))
    assert outcome(stdio.ask(call("a"))) == "recorded"


def test_a_command_that_dies_of_discovery_still_serves_the_handshake(stdio):
    assert stdio.ask(message("server/discover", _meta=STATELESS)).json()["error"]["code"] == -32601
    assert outcome(stdio.ask(message("initialize", **HELLO))) == "recorded"
    assert not stdio.control.problems("default")


def test_a_command_that_does_not_exist_is_named(proxy):
    reply = proxy(command=["./no-such-server"]).ask(call("a"))
    assert "cannot start `./no-such-server`" in reply.json()["error"]["message"]


def test_what_the_proxy_answers_by_itself_is_not_counted(rig):
    rig.ask(message("ping"))
    rig.ask({"jsonrpc": "2.0", "method": "notifications/initialized"})
    rig.ask(call("a"))
    assert rig.counts() == {"recorded": 1}


def test_the_snapshot_says_that_an_upstream_with_only_a_url_speaks_mcp(start, upstream):
    start({"tools": {"url": upstream.url, "preset": "mcp"}}).post("/tools", json=call("a", 1))
    reply = start({"tools": upstream.url}, "replay").post("/tools", json=call("a", 7))
    assert (reply.json()["id"], text_of(reply)) == (7, "answer 1")
