"""The tokens and prices that `eval` reports for real exchanges with the vendors of models."""

import base64
import gzip
import json
import re
from collections import Counter
from contextlib import suppress

import genai_prices
import pytest
from aiohttp import web

from support.command import ragsnap
from support.data import public
from support.pipelines import newest, write, write_cases

PIPELINE = """
    import base64, json, os, urllib.error, urllib.request

    def retrieve(prompt):
        with open(f"asked/{prompt}.json") as file:
            name, method, target, kind, body = json.load(file)
        url = os.environ[f"RAGSNAP_{name.upper()}_URL"] + target
        headers = {"Content-Type": kind} if kind else {}
        request = urllib.request.Request(url, base64.b64decode(body), headers, method=method)
        try:
            urllib.request.urlopen(request).read()
        except urllib.error.HTTPError:
            pass
        return ["a"]
"""
NAMES = "anthropic cohere deepseek groq mistral openrouter openai bedrock"
PRESETS = ("anthropic", "cohere", "bedrock", "gemini")
ONLY_COUNTS = re.compile(r"count_tokens|count-tokens|countTokens|responses/input_tokens")


def name_of(exchange):
    return next((name for name in NAMES.split() if name in exchange["host"]), "gemini")


def part(exchange, name):
    if coded := exchange.get(f"{name}_base64"):
        return base64.b64decode(coded)
    return (exchange.get(name) or "").encode()


def stated(exchange):
    """Count from the reply's text, with no code of ragsnap's: by the vendor's total, if any."""
    text = part(exchange, "reply").decode("utf-8", "replace")
    if ONLY_COUNTS.search(exchange["target"]):
        return None
    while found := re.search(r'"(usage_breakdown|tool_usage)": ?(?=\{)', text):
        _, end = json.JSONDecoder().raw_decode(text, found.end())
        text = text[: found.start()] + text[end:]
    objects = [
        json.JSONDecoder().raw_decode(text, found.end())[0]
        for found in re.finditer(r'"(usage|usageMetadata|billed_units)": ?(?=\{)', text)
    ]
    usage = {name: value for each in objects for name, value in each.items() if value}
    for total in ("total_tokens", "totalTokenCount", "totalTokens", "promptTokenCount"):
        if total in usage:
            return usage[total]
    if titan := re.search(r'"inputTextTokenCount": ?(\d+)', text):
        return int(titan[1])
    names = "input_tokens output_tokens cache_read_input_tokens cache_creation_input_tokens"
    steps = usage.get("iterations", [usage])
    return sum(step.get(name, 0) for step in steps for name in names.split()) or None


def listed_price(exchange):
    """What genai-prices makes of a plain reply by itself."""
    if re.search(r'iterations|_search_call|"(flex|ON_DEMAND_FLEX)"', exchange.get("reply", "")):
        return None
    flavor = next(
        (each for each in ("responses", "embeddings") if each in exchange["target"]), "chat"
    )
    for each in (flavor, "default") if name_of(exchange) != "openrouter" else ():
        with suppress(LookupError, ValueError, KeyError):
            reply, url = json.loads(exchange["reply"]), f"https://{exchange['host']}/"
            found = genai_prices.extract_usage(reply, provider_api_url=url, api_flavor=each)
            return float(found.calc_price().total_price)
    return None


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_real_replies_have_the_tokens_that_they_state(standin, here):
    lines = gzip.decompress(public("vendor-traffic.jsonl.gz").read_bytes()).splitlines()
    exchanges = list(map(json.loads, lines))

    def answer(seen):
        exchange = exchanges[int(seen.request.query["case"])]
        headers = {"Content-Type": kind} if (kind := exchange["reply_type"]) else {}
        return web.Response(
            status=exchange["status"], body=part(exchange, "reply"), headers=headers
        )

    url, names = standin(answer).url, set(map(name_of, exchanges))
    upstreams = {n: {"url": url, "preset": n if n in PRESETS else "openai"} for n in names}
    write("ragsnap.yaml", json.dumps({"upstreams": upstreams}))
    write("pipeline.py", PIPELINE)
    write_cases({str(number): ["a"] for number in range(len(exchanges))})
    (here / "asked").mkdir()
    for number, each in enumerate(exchanges):
        # Many ask the same and were answered otherwise.
        target = f"{each['target']}{'&' if '?' in each['target'] else '?'}case={number}"
        body = base64.b64encode(part(each, "body")).decode()
        asked = [name_of(each), each["method"], target, each["type"], body]
        write(f"asked/{number}.json", json.dumps(asked))

    def steps(mode):
        options = "--function", "pipeline:retrieve", "--snapshot", "s", "--mode", mode
        ragsnap("eval", "cases.yaml", *options, "--output", mode, status=None)
        results = json.loads(newest("*.json", mode).read_bytes())["results"]
        return [result["steps"][0] for result in results]

    counts, wrong, unpriced = Counter(), [], Counter()
    for exchange, step, again in zip(exchanges, steps("record"), steps("replay"), strict=True):
        expected = stated(exchange)
        tokens = (step["inputTokens"] or 0) + (step["outputTokens"] or 0) or None
        counts["state tokens"] += expected is not None
        counts["equal"] += expected is not None and tokens == expected
        if tokens != expected:
            wrong.append((exchange["target"], step["outcome"], tokens, expected))
        if ONLY_COUNTS.search(exchange["target"]):
            counts["only count"] += 1
            assert (tokens, step["cost"]) == (None, None)
        if again["outcome"] == "hit":
            taken = ("inputTokens", "outputTokens", "cost")
            assert [again[name] for name in taken] == [step[name] for name in taken]
        if tokens and step["cost"] is None:
            unpriced[step["upstream"], step["modelName"]] += 1
        elif tokens:
            counts["priced"] += 1
            assert step["cost"] > 0 or step["upstream"] == "openrouter"
            if listed := listed_price(exchange):
                counts["checked"] += 1
                counts["as listed"] += step["cost"] == pytest.approx(listed)
    print(dict(counts), dict(unpriced), wrong)
    assert counts["state tokens"] > 650 and len(wrong) <= 0.01 * counts["state tokens"]
    assert counts["priced"] >= 0.9 * counts["state tokens"]
    assert counts["as listed"] >= 0.99 * counts["checked"] > 400
