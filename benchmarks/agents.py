"""Replays agents' traffic. ragsnap, mitmproxy and the ceiling take turns in each round.

Usage: agents.py [ROUNDS]
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from agent_traffic import AGENTS, TURNS, traffic
from clients import Way, seconds_for
from harness import (
    HERE,
    MITMPROXY_REPLAYS,
    Server,
    free_port,
    heading,
    mitmproxy,
    ragsnap,
    row,
    started,
)

ROUNDS = 5
KINDS = {
    "chat": "conversations",
    "batch": "embedding batches",
    "vector": "vector queries",
    "page": "pages over TLS",
}
Ways = dict[str, Way]
Seconds = dict[str, float]  # by kind


@contextmanager
def through_ragsnap(folder: Path, site: str, *flags: str) -> Iterator[tuple[Ways, Server]]:
    with ragsnap(folder, "agents", *flags) as server:
        model, store = Way(server.port, "/openai"), Way(server.port, "/vectors")
        forward = Way(int(server.said(r"HTTPS_PROXY\S*:(\d+)")), site=site)
        yield {"chat": model, "batch": model, "vector": store, "page": forward}, server


@contextmanager
def through_mitmproxy(folder: Path, upstream: str, site: str, *flags: str) -> Iterator[Ways]:
    port = free_port()
    forward = ["--mode", f"regular@{port}", "--ssl-insecure"]
    with mitmproxy(folder, upstream, *forward, *flags) as server:
        yield dict.fromkeys(KINDS, Way(server.port)) | {"page": Way(port, site=site)}


def one_pass(ways: Ways) -> Seconds:
    return {kind: seconds_for(ways[kind], agents) for kind, agents in traffic().items()}


def with_cpu(ways: Ways, server: Server) -> tuple[Seconds, Seconds]:
    """Return how long one pass took, and how much CPU time the server spent on it."""
    took, spent = {}, {}
    for kind, agents in traffic().items():
        before = server.cpu_seconds()
        took[kind] = seconds_for(ways[kind], agents)
        spent[kind] = server.cpu_seconds() - before
    return took, spent


def configure(folder: Path, upstream: str, site: str) -> None:
    search = {"path": "*/search", "read_only": True}
    upstreams = {"openai": {"url": upstream}, "vectors": {"url": upstream, "routes": [search]}}
    config = {"upstreams": upstreams, "sites": [site], "ca_file": "site-root.pem"}
    (folder / "ragsnap.yaml").write_text(json.dumps(config), encoding="utf-8")


def measure(folder: Path, rounds: int) -> dict[str, list[Seconds]]:
    """Return, for each server and pass, the seconds that each kind took in each round."""
    tls_port = free_port()
    took = defaultdict(list)
    with started([sys.executable, HERE / "agent_traffic.py", "{port}", tls_port], folder) as source:
        upstream, site = f"http://127.0.0.1:{source.port}", f"localhost:{tls_port}"
        configure(folder, upstream, site)
        with through_ragsnap(folder, site, "--mode", "record") as (ways, _):
            took["record"].append(one_pass(ways))
        with through_mitmproxy(folder, upstream, site, "-w", "flows") as ways:
            took["mitmproxy record"].append(one_pass(ways))
        direct = dict.fromkeys(KINDS, Way(source.port))
        direct["page"] = Way(tls_port, site=site, is_direct=True)
        for _ in range(rounds):
            with through_mitmproxy(folder, upstream, site, *MITMPROXY_REPLAYS) as ways:
                took["mitmproxy"].append(one_pass(ways))
            with through_ragsnap(folder, site) as (ways, server):
                for name in ("first", "again"):
                    seconds, spent = with_cpu(ways, server)
                    took[name].append(seconds)
                    took[f"CPU {name}"].append(spent)
            took["ceiling"].append(one_pass(direct))
    return took


def main(folder: Path, rounds: int) -> None:
    took = measure(folder, rounds)

    def ratio(what: str, ours: str, theirs: str, kinds: list[str]) -> None:
        seconds = {
            name: [sum(each[kind] for kind in kinds) for each in took[name]]
            for name in (ours, theirs)
        }
        ratios = [b / a for a, b in zip(seconds[ours], seconds[theirs], strict=True)]
        requests = sum(len(agent) for kind in kinds for agent in traffic()[kind])
        rate = f"{requests / median(seconds[ours]):,.0f} a second"
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}; " if len(ratios) > 1 else ""
        row(what, median(ratios), spread + rate)

    heading()
    for ours, when in (("again", "replayed again"), ("first", "first replay")):
        ratio(f"agents, {when} / mitmproxy", ours, "mitmproxy", list(KINDS))
        for kind, name in KINDS.items():
            ratio(f"the same, only {name}", ours, "mitmproxy", [kind])
    firsts, agains = ([each["chat"] for each in took[f"CPU {n}"]] for n in ("first", "again"))
    row(
        "CPU of a first replay / a second, for 100 KB conversations",
        median(first / again for first, again in zip(firsts, agains, strict=True)),
        f"{1000 * median(firsts) / (AGENTS * TURNS):.2f} ms a request",
    )
    ratio("agents, replayed again / the ceiling", "again", "ceiling", list(KINDS))
    ratio("the ceiling / mitmproxy", "ceiling", "mitmproxy", list(KINDS))
    ratio("agents, durable recording / mitmproxy", "record", "mitmproxy record", list(KINDS))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
