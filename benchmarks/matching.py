"""What a request costs when it is asked once: with a vector, matched inexactly, or very large.

Usage: matching.py [ROUNDS [EXCHANGES]]
"""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson
from agent_traffic import AGENTS, CHAT, EMBED, QUERY, batches, conversation, prose, sent, vector
from clients import Way, seconds_for
from harness import HEADERS, Server, heading, ragsnap, row
from workload import RECORDED_AT, Item, small_item, write_snapshot

from ragsnap.traffic.upstream import StoredUpstream, unaddressed

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 5
EXCHANGES = int(sys.argv[2]) if sys.argv[2:] else 100_000
ASKED = 320
THEN = date.fromtimestamp(RECORDED_AT).isoformat()
REPLY = sent({"choices": [{"message": {"role": "assistant", "content": "Ja."}}]})


def model(*, unordered_lines: bool | None = None) -> StoredUpstream:
    rules = unaddressed("openai").matching().model_copy(update={"unordered_lines": unordered_lines})
    return StoredUpstream("openai", "openai", rules)


def chat(text: str) -> Item:
    return Item(CHAT, sent({"model": "m", "messages": [{"role": "user", "content": text}]}), REPLY)


def prompt(number: int, day: str, *, shuffled: bool = False) -> Item:
    lines = prose(str(number), number, 2_000).splitlines()
    lines += [f"Question {number}", f"Today is {day}."]
    return chat("\n".join(reversed(lines) if shuffled else lines))


def singly(batch: Item) -> Iterator[Item]:
    """Yield the items of a batch as a recording stores them."""
    request, answer = json.loads(batch.request), json.loads(batch.answer)
    usage = {name: total // len(request["input"]) for name, total in answer["usage"].items()}
    for text, result in zip(request["input"], answer["data"], strict=True):
        alone = {"data": [result | {"index": 0}], "usage": usage}
        yield Item(EMBED, sent(request | {"input": [text]}), orjson.dumps(alone))


def compare(
    what: str, snapshot: Path, plain: list[Item], special: list[Item], match: str | None = None
) -> None:
    """Each round starts a proxy, so that nothing is cached. Its first requests are not timed."""
    ratios, costs, firsts, in_hits = [], [], [], []
    for _ in range(ROUNDS):
        with ragsnap(snapshot.parent, snapshot) as server:
            way = Way(server.port, "/openai")
            seconds_for(way, [plain[:1]])
            firsts.append(seconds_for(way, [special[:1]], match))
            usual = seconds_for(way, [plain[1:]]) / len(plain[1:])
            costs.append(seconds_for(way, [special[1:]], match) / len(special[1:]))
            ratios.append(costs[-1] / usual)
            in_hits.append(firsts[-1] / usual)
    row(what, median(ratios), f"{1000 * median(costs):.2f} ms")
    if match in ("clock", "lines"):
        first = f"the first such `{match}` match among {EXCHANGES:,} prompts, in exact cold hits"
        row(first, median(in_hits), f"{1000 * median(firsts):,.1f} ms")


def vectors(folder: Path) -> None:
    bodies = [sent({"vector": vector([n]).tolist(), "limit": 5}) for n in range(ASKED)]
    queries = [Item(QUERY, body, REPLY) for body in bodies]
    prompts = [chat(prose(str(n), n, len(body))) for n, body in enumerate(bodies)]
    write_snapshot(snapshot := folder / "vectors.ragsnap", queries + prompts, model())
    compare("a vector / a prompt of its size", snapshot, prompts, queries)


def among_many(folder: Path, content: Iterable[Item], upstream: StoredUpstream) -> Path:
    filler = (
        chat(f"{json.loads(small_item(n).answer)['results'][0]['content']} {n}\nToday is {THEN}.")
        for n in range(EXCHANGES)
    )
    write_snapshot(snapshot := folder / "many.ragsnap", chain(content, filler), upstream)
    return snapshot


def clock_and_items(folder: Path) -> None:
    today, half = date.today().isoformat(), AGENTS // 2
    prompts = [prompt(n, THEN) for n in range(2 * ASKED)]
    turns = [list(conversation(agent, THEN)) for agent in range(6)]
    whole = [batch for agent in range(half) for batch in batches(agent)]
    parted = [batch for agent in range(half, AGENTS) for batch in batches(agent)]
    content = chain(prompts, *turns, whole, *map(singly, parted))
    snapshot = among_many(folder, content, model())

    later = [prompt(n, today) for n in range(ASKED, 2 * ASKED)]
    compare("`clock` / an exact cold hit: 2 KB prompts", snapshot, prompts[:ASKED], later, "clock")
    later = [turn for agent in range(3, 6) for turn in conversation(agent, today)]
    compare("the same: conversations", snapshot, list(chain(*turns[:3])), later, "clock")
    compare("`items` / an exact cold hit: 16 embeddings", snapshot, whole, parted, "items")


def lines(folder: Path) -> None:
    prompts = [prompt(n, THEN) for n in range(2 * ASKED)]
    snapshot = among_many(folder, prompts, model(unordered_lines=True))
    shuffled = [prompt(n, THEN, shuffled=True) for n in range(ASKED, 2 * ASKED)]
    what = "`lines` / an exact cold hit: 2 KB prompts"
    compare(what, snapshot, prompts[:ASKED], shuffled, "lines")


def miss(server: Server, body: bytes) -> float:
    began = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", f"/openai{QUERY}", body, HEADERS)
        assert connection.getresponse().getheader("X-Ragsnap") == "miss"
    return time.perf_counter() - began


def upsert(seed: int) -> bytes:
    return sent({"points": [{"id": n, "vector": vector([seed, n]).tolist()} for n in range(612)]})


def string(seed: int) -> bytes:
    return sent({"text": f"{seed} {prose('long', seed, 60_000) * 1_000}"})


def large_requests(folder: Path) -> None:
    """A large request misses, while another client keeps asking for a small answer."""
    small = chat("Hallo")
    kinds: dict[str, Callable[[int], bytes]] = {"20 MB of numbers": upsert, "60 MB string": string}
    for number, (name, make) in enumerate(kinds.items()):
        snapshot, body = folder / f"large{number}.ragsnap", make(1)
        write_snapshot(snapshot, [small, Item(QUERY, upsert(0)[:500], REPLY)], model())
        with ragsnap(folder, snapshot) as server, ThreadPoolExecutor(1) as pool:
            missed, waits = pool.submit(miss, server, body), []
            while not missed.done():
                waits.append(seconds_for(Way(server.port, "/openai"), [[small]]))
                time.sleep(0.005)
            row(f"{name}: peak MB", server.peak_megabytes(), f"it took {missed.result():.1f} s")
            row(f"{name}: longest wait of another client, in ms", 1000 * max(waits))


if __name__ == "__main__":
    heading()
    for benchmark in (vectors, clock_and_items, lines, large_requests):
        with TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
