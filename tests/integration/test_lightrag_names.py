"""What ragsnap knows of LightRAG's names and query fields, against the real server."""

import json
import re
import subprocess
from itertools import product

import httpx
import pytest

from ragsnap.evaluator.targets.lightrag_params import QUERY_FIELDS
from ragsnap.traffic.content.lightrag import document_name
from support.command import ragsnap
from support.lightrag import VENV, lightrag, model
from support.pipelines import evaluated, write_cases

pytestmark = pytest.mark.integration

STORED_AS = """
import json, sys
from lightrag.parser.routing import canonicalize_parser_hinted_basename as name
print(json.dumps([name(each) for each in json.load(sys.stdin)]))
"""


def test_hints_are_those_that_lightrag_strips():
    parsers = "", "native", " Legacy ", "docling", "mineru(language=en)", "2024", "final", "it"
    options = "", "-", "-iet", "-!", "- i t", "-R(chunk_ts=800)", "-tP", "-2", "-x", "-r"
    names = [f"a.[native].[{parser}{rest}].pdf" for parser, rest in product(parsers, options)]
    # LightRAG's function passes any word before a chunker's settings, though its routes do not.
    names = [name for name in names if not re.search(r"\[(2024|final|it)-R\(", name)]
    done = subprocess.run(
        [VENV / "bin/python", "-c", STORED_AS],
        input=json.dumps(names).encode(),
        capture_output=True,
        check=True,
    )
    assert list(map(document_name, names)) == json.loads(done.stdout)


def test_files_are_found_by_the_paths_that_ingest_prints(standin, here):
    texts = {
        "Bericht [2024].md": "Der Umsatz mit Fahrrädern stieg deutlich.",
        "Bericht [2025].md": "Die Fabrik in Leipzig wurde geschlossen.",
        "Personal/Vertrag.md": "Die Probezeit dauert sechs Monate.",
        "Urlaub.[legacy].md": "Der Resturlaub verfällt im Frühjahr.",
    }
    (here / "corpus/Personal").mkdir(parents=True)
    for path, text in texts.items():
        (here / "corpus" / path).write_text(text, encoding="utf-8")
    write_cases({text: [path] for path, text in texts.items()})
    with lightrag(here / "lightrag", f"{standin(model).url}/v1") as url:
        ingest = "ingest", "corpus", "--url", url, "--sync", "--delete", "--json"
        for outcome in ("indexed", "unchanged"):
            found = {each["path"]: each["outcome"] for each in ragsnap(*ingest).json["files"]}
            assert found == dict.fromkeys(texts, outcome)
        assert evaluated("--url", url, "--query-mode", "naive")["summary"]["avgRecall"] == 1
        for year in (2024, 2025):
            (here / f"corpus/Plan.[{year}].md").write_text(f"Plan für {year}", encoding="utf-8")
        failed = [each for each in ragsnap(*ingest, status=1).json["files"] if not each["ok"]]
        assert ["drop the dot" in each["reason"] for each in failed] == [True, True]
        schemas = httpx.get(f"{url}/openapi.json").json()["components"]["schemas"]
    assert schemas["QueryRequest"]["properties"].keys() - {"query"} == QUERY_FIELDS
