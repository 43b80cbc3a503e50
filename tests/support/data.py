"""Public data, which is not part of the project. Tests that need it skip where it is absent."""

import json
import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("RAGSNAP_TEST_DATA") or Path(__file__).parents[3] / "shared" / "data")
FIXTURES = Path(__file__).parents[1] / "fixtures"


def public(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}; set RAGSNAP_TEST_DATA")
    return DATA / name


def xquad(language):
    """Paragraphs by file name, and (question, file name) pairs."""
    articles = json.loads(public(f"xquad/xquad.{language}.json").read_text(encoding="utf-8"))[
        "data"
    ]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    texts = {f"absatz_{n:03}.txt": p["context"].lstrip("\ufeff") for n, p in enumerate(paragraphs)}
    return texts, [
        (qa["question"], name) for name, p in zip(texts, paragraphs, strict=True) for qa in p["qas"]
    ]


def cranfield():
    return [
        json.loads(line)
        for line in public("cranfield/rankings.jsonl").read_text(encoding="utf-8").splitlines()
    ]


def lightrag_reply(name):
    """A request and its reply, captured from a real LightRAG on an invented corpus."""
    return json.loads((FIXTURES / "lightrag" / f"{name}.json").read_text(encoding="utf-8"))
