"""Records and replays a request that carries a key, with nothing but a plain install."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from ragsnap.proxy import Session

KEY = "the-key-of-the-recording"
received = []


class Search(BaseHTTPRequestHandler):
    def do_POST(self):
        received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"results": [], "call": len(received)}).encode())


def search(session, **fields):
    body = json.dumps({"query": "Kündigungsfrist", **fields}).encode()
    request = Request(f"{session.url('tavily')}/search", body, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request) as reply:
        return reply.read()


server = HTTPServer(("127.0.0.1", 0), Search)
threading.Thread(target=server.serve_forever, daemon=True).start()
upstreams = {"tavily": f"http://127.0.0.1:{server.server_port}"}

# The preset ignores `timeout`.
with Session("smoke", mode="record", upstreams=upstreams) as recording:
    recorded = search(recording, api_key=KEY, timeout=10)
with Session("smoke", upstreams=upstreams) as replay:
    replayed = search(replay, api_key="another-key", timeout=20)

assert replayed == recorded
assert [request["api_key"] for request in received] == [KEY]
assert KEY.encode() not in Path("snapshots/smoke.ragsnap").read_bytes()
print("A request with api_key was recorded and replayed.")
