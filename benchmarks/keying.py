"""What keying costs for the worst texts that we know, as a multiple of plain text of their size."""

import json
import random
import time
from collections.abc import Callable
from statistics import median

from harness import heading, row

from ragsnap.traffic.credentials.values import Known
from ragsnap.traffic.messages import Request
from ragsnap.traffic.upstream import Service, unaddressed

SIZES = 40_000, 400_000
ROUNDS = 15
MOST = 5  # times the cost of plain text
SECRET = "Zq7x/0123456789+WvAb"
HEADERS = ("content-type", "application/json"), ("authorization", f"Bearer sk-proj-{'a1' * 20}")
PROSE = "the retrieval of a page is frozen, and each answer comes from its snapshot."

# Each gives a start, and the n-th of the pieces that follow it. A line is a string of the body.
TEXTS: dict[str, tuple[str, Callable[[int], str]]] = {
    "`a%3A` after an encoded scheme": ("u=https%3A%2F%2F", lambda n: "a%3A"),
    "`a:` after a scheme": ("https://", lambda n: "a:"),
    "`api_key=` without a value": ("", lambda n: "api_key="),
    "`eyJ` without a dot": ("", lambda n: "-eyJ"),
    "one key as long as the text": ("sk-", lambda n: f"A{n}"),
    "one password as long as the text": ("?password=", lambda n: f"%2B{n}"),
    "links with JWTs": ("", lambda n: f"https://a.example/?t=eyJhbGciOiJ9.eyJ{n:040}.{n:043} "),
    "addresses that look like keys": ("", lambda n: f"https://a.example/sk-hynix-hbm3e-{n:012} "),
    "nothing but keys": ("", lambda n: f"sk-A{n:019} "),
    "nothing but logins": ("", lambda n: f"://{n}:b@"),
    "nothing but signatures": ("", lambda n: f"?sig={n} "),
    "a secret of the environment, repeated": ("", lambda n: f"{SECRET} "),
    "a key in each of many strings": ("", lambda n: f"sk-A{n:019}\n"),
}


def body_of(start: str, piece: Callable[[int], str], size: int) -> bytes:
    text = (start + "".join(map(piece, range(size // 2))))[:size]
    return json.dumps({"model": "m", "input": text.split("\n")}).encode()


def seconds(service: Service, body: bytes) -> float:
    request = Request("api", "POST", "/moderations", HEADERS, body)
    start = time.perf_counter()
    service.identify(request, 0)
    return time.perf_counter() - start


def main() -> None:
    heading()
    service = Service("api", unaddressed("openai"), None, Known([SECRET]))
    choose, worst = random.Random(1).choice, 0.0
    for size in SIZES:
        plain = body_of("", lambda _: f"{choose(PROSE.split())} ", size)
        usual = median(seconds(service, plain) for _ in range(ROUNDS))
        row(f"{size // 1000} KB of plain text, ms", 1000 * usual)
        for name, (start, piece) in TEXTS.items():
            body = body_of(start, piece, size)
            pairs = [(seconds(service, body), seconds(service, plain)) for _ in range(ROUNDS)]
            ratio = median(hard / easy for hard, easy in pairs)
            took = median(hard for hard, _ in pairs)
            row(f"{size // 1000} KB: {name} / plain", ratio, f"{1000 * took:.1f} ms")
            worst = max(worst, ratio)
    if worst > MOST:
        raise SystemExit(f"The worst text costs {worst:.1f} times plain text; the goal is {MOST}.")


if __name__ == "__main__":
    main()
