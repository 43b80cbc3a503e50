import shlex
import socket
import ssl
import sys
from pathlib import Path

import httpx
import pytest
from cryptography import x509

from support.command import ragsnap, serve
from support.pipelines import evaluated, write, write_cases
from support.programs import breaking_after
from support.rig import everything_in, outcome
from support.scripts import configure, python, run
from support.standin import scripted

KEY = "planted-0123456789abcdef"


def test_requests_httpx_and_curl_record_and_replay_unedited(secure, start):
    url = f"{secure.url}/v1/search"
    write(
        "script.py",
        f"""
        import httpx, requests, subprocess
        print(requests.post("{url}", json=1, headers={{"X-API-Key": "{KEY}"}}).text)
        print(httpx.post("{url}", json=2).text, flush=True)
        subprocess.run(["curl", "-sS", "--fail", "{url}?q=3"], check=True)
        """,
    )
    recorded, replayed = (
        run("record", sys.executable, "script.py"),
        run("replay", sys.executable, "script.py"),
    )
    assert replayed.out == recorded.out and '"call": 3' in recorded.out and len(secure.seen) == 3
    assert "3 hit" in replayed.err and secure.seen[0].headers["X-API-Key"] == KEY
    rig = start({}, "replay")
    assert outcome(rig.post("/api/search", json=2)) == "hit"
    assert not [
        secret for secret in (KEY.encode(), b"PRIVATE KEY") if secret in everything_in(rig.file)
    ]


@pytest.mark.slow
def test_a_langchain_wrapper_with_no_base_url_records_and_replays(standin, tls, monkeypatch):
    serper = standin(lambda _: {"organic": [{"snippet": f"Antwort {len(serper.seen)}"}]})
    configure({"serper": {"url": serper.url, "intercept": "https://google.serper.dev"}})
    script = python(
        "from langchain_community.utilities.google_serper import GoogleSerperAPIWrapper as Search;"
        "print(Search().run('Kündigungsfrist'))"
    )
    with monkeypatch.context() as recording:
        recording.setenv("SERPER_API_KEY", KEY)
        assert run("record", *script).out == "Antwort 1\n"
    Path("ragsnap.yaml").unlink()
    assert run("replay", *script).out == "Antwort 1\n" and len(serper.seen) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.slow
def test_another_host_is_tunnelled_while_recording_and_refused_in_replay(
    secure, standin, tls, scheme
):
    other = standin(tls=tls if scheme == "https" else None)
    host = f"127.0.0.1:{other.port}"
    script = "sh", "-c", f"curl -sS {secure.url}/v1/x; curl -sS -d hallo {other.url}/y; true"
    recorded = run("record", *script)
    assert f"{host} (passed)" in recorded.err and '"echo": "hallo"' in recorded.out
    assert f"{host} (refused)" in run("replay", *script, status=1).err and len(other.seen) == 1
    configure({"api": f"{secure.url}/v1"}, allow_hosts=host)
    assert f"{host} (allowed)" in run("replay", *script).err and len(other.seen) == 2


def test_replay_opens_no_connection_to_another_host(secure):
    run("record", "curl", "-sS", f"{secure.url}/v1/x")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        run(
            "replay",
            "sh",
            "-c",
            f"curl -sS https://127.0.0.1:{listener.getsockname()[1]}/; true",
            status=1,
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_authority_is_limited_to_the_upstreams_and_thrown_away(upstream, tls):
    configure({"api": {"url": upstream.url, "intercept": "https://api.example"}})
    with serve("--intercept", "--mode", "record") as served:
        line = next(line for line in served.process.stdout if line.startswith("export "))
        settings = dict(pair.split("=", 1) for pair in shlex.split(line)[1:])
        trusted = Path(settings["SSL_CERT_FILE"])
        authority = x509.load_pem_x509_certificate(
            b"-----BEGIN" + trusted.read_bytes().rpartition(b"-----BEGIN")[2]
        )
        constraints = authority.extensions.get_extension_for_class(x509.NameConstraints).value
        assert (constraints.permitted_subtrees, len(constraints.excluded_subtrees)) == (
            [x509.DNSName("api.example")],
            2,
        )
        assert (
            list(trusted.parent.iterdir()) == [trusted] and "@127.0.0.1:" in settings["HTTPS_PROXY"]
        )
        with httpx.Client(
            proxy=settings["HTTPS_PROXY"], verify=ssl.create_default_context(cafile=trusted)
        ) as client:
            assert outcome(client.get("https://api.example/x")) == "recorded"
            ragsnap("mode", "replay")
            assert outcome(client.get("https://api.example/y")) == "miss"
    assert not trusted.parent.exists()


def test_an_upstreams_certificate_is_verified(secure, start):
    refused = start({"api": secure.url}).get("/api/x")
    assert (refused.status_code, secure.seen) == (502, []) and "`ca_file`" in refused.text


def test_upstream_calls_can_leave_through_a_companys_proxy(secure, start):
    asked = []

    def company(connection):
        asked.append(connection.recv(9999))
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        breaking_after(1 << 30, secure.port)(connection)

    with scripted(company, read_first=False) as url:
        settings = {"outgoing_proxy": url.replace("//", "//user:pass@"), "ca_file": "private.pem"}
        rig = start(
            {"api": secure.url, "near": {"url": secure.url, "direct": True}}, settings=settings
        )
        assert [outcome(rig.get(f"/{name}/x")) for name in ("api", "near")] == ["recorded"] * 2
    assert (
        len(asked) == 1
        and asked[0].startswith(b"CONNECT 127.0.0.1:%d " % secure.port)
        and b"Basic" in asked[0]
    )


def test_a_function_target_with_a_constant_address_is_frozen_case_by_case(secure):
    secure.answer = lambda _: ["a.pdf"]
    write(
        "f.py",
        f"""
        import requests
        session = requests.Session()
        def retrieve(prompt):
            reply = session.post("{secure.url}/v1/find", json=prompt)
            return reply.json() if reply.ok else []
        """,
    )
    flags = "--function", "f:retrieve", "--snapshot", "s", "--concurrency", 2
    write_cases({prompt: ["a.pdf"] for prompt in "abc"})
    evaluated(*flags, "--mode", "record")
    write_cases({prompt: ["a.pdf"] for prompt in "axbc"})
    assert [result["recall"] for result in evaluated(*flags, status=1)["results"]] == [
        1,
        None,
        1,
        1,
    ]
