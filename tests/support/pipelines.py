"""Cases and pipelines for evaluations in the working folder."""

import json
from pathlib import Path
from textwrap import dedent

from .command import ragsnap

# For a test that is not about cases running at once. A function gets a process for each of those.
IN_TURN = "--concurrency", 1


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text), encoding="utf-8")
    return name


def write_cases(expected, name="cases.yaml"):
    """`expected` gives each prompt's documents. The ids are c0, c1, ..."""
    cases = [
        {"id": f"c{n}", "prompt": p, "expected_documents": e}
        for n, (p, e) in enumerate(expected.items())
    ]
    return write(name, json.dumps(cases, ensure_ascii=False))


def evaluated(*flags, status=0, cases="cases.yaml"):
    return ragsnap("eval", cases, "--json", *flags, status=status).json


def newest(pattern, folder="reports"):
    return max(Path(folder).glob(pattern))


def scores(report):
    return [
        {key: value for key, value in result.items() if key not in ("latencyMs", "steps")}
        for result in report["results"]
    ]


def lightrag_answer(*files):
    return {
        "status": "success",
        "data": {"chunks": [{"file_path": name} for name in files]},
        "metadata": {},
    }


# The start of a pipeline whose client does not matter. Each of its processes would take a third of
# a second to import httpx or requests.
ASK = """
    import json, os, urllib.request

    def ask(url, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)
"""

# Swallows every error, as real pipelines do.
SEARCHING = """
    import json, os, urllib.request

    def retrieve(prompt, suffix="", top=10):
        request = urllib.request.Request(
            os.environ["RAGSNAP_SEARCH_URL"] + "/api/v1/search",
            json.dumps({"query": prompt + suffix}).encode(),
            {"Content-Type": "application/json"},
        )
        try:
            return json.load(urllib.request.urlopen(request))["results"][:top]
        except OSError:
            return []

    if __name__ == "__main__":
        print(json.dumps(retrieve(input())))
"""
