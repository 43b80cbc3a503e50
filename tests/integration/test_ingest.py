import json
import shutil
import unicodedata
from pathlib import Path

import httpx
import pytest

from support.command import ragsnap
from support.data import xquad
from support.documents import docx, pdf
from support.lightrag import lightrag, model
from support.pipelines import evaluated, write_cases

pytestmark = pytest.mark.integration


def put(name, content):
    path = Path("corpus", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def ingested(url, *flags, status=0):
    files = ragsnap("ingest", "corpus", "--url", url, "--json", *flags, status=status).json["files"]
    return {file["path"]: file["outcome"] for file in files}


def apart_from(usual, outcomes):
    return {path: outcome for path, outcome in outcomes.items() if outcome != usual}


def index_of(folder, url, questions):
    """The documents, chunks and graph that LightRAG holds, and what it retrieves."""

    def stored(name):
        return json.loads((folder / f"rag_storage/kv_store_{name}.json").read_bytes()).values()

    def retrieved(question):
        answer = httpx.post(f"{url}/query/data", json={"query": question, "mode": "naive"}).json()
        return answer["data"]["chunks"][0]["file_path"]

    graph = httpx.get(f"{url}/graphs", params={"label": "*", "max_nodes": 1000}).json()
    return {
        "documents": sorted((each["file_path"], each["status"]) for each in stored("doc_status")),
        "chunks": sorted((each["file_path"], each["content"]) for each in stored("text_chunks")),
        "entities": {
            node["id"]: set(node["properties"]["file_path"].split("<SEP>"))
            for node in graph["nodes"]
        },
        "relations": {frozenset((edge["source"], edge["target"])) for edge in graph["edges"]},
        "retrieved": [retrieved(question) for question in questions],
    }


def test_sync_leaves_the_index_that_a_fresh_ingest_would(standin, here):
    texts, questions = xquad("de")
    texts = dict(list(texts.items())[:42])
    questions = [question for question, name in questions if name in texts][::10]
    for number, (name, text) in enumerate(texts.items()):
        put(f"teil_{number % 3}/{name}", text)
    put("Prüfung.PDF", pdf("Die Probezeit dauert sechs Monate."))
    put(unicodedata.normalize("NFD", "teil_0/Отчёт.docx"), docx("Der Urlaub beträgt 24 Tage."))
    put("tabelle.csv", "Standort;Zuschlag\nMünchen;12".encode("utf-16"))
    put("leer.txt", "")
    put("teil_2/kopie.txt", texts["absatz_000.txt"])
    put("teil_2/kopie.docx", docx(texts["absatz_003.txt"]))
    passed_over = {
        "leer.txt": "left out",
        "teil_2/kopie.txt": "duplicate",
        "teil_2/kopie.docx": "duplicate",
    }
    llm = standin(model)

    with lightrag(here / "synced", f"{llm.url}/v1") as url:
        assert apart_from("indexed", ingested(url, "--sync")) == passed_over

        # Another machine has no record of what was sent, and still pays for nothing.
        shutil.rmtree(here / "cache")
        calls = len(llm.seen)
        assert apart_from("unchanged", ingested(url, "--sync")) == passed_over
        assert len(llm.seen) == calls

        shutil.rmtree(here / "cache")
        put("teil_1/absatz_001.txt", texts["absatz_001.txt"][:-1] + "!")
        put("teil_1/absatz_004.txt", "Die Kantine öffnet am Vormittag.")
        put("Prüfung.PDF", pdf("Die Probezeit dauert sieben Wochen."))
        Path("corpus/teil_2/absatz_002.txt").unlink()
        assert apart_from("unchanged", ingested(url, "--sync", "--delete")) == passed_over | {
            "teil_1/absatz_001.txt": "changed",
            "teil_1/absatz_004.txt": "changed",
            "Prüfung.PDF": "changed",
            "absatz_002.txt": "deleted",
        }
        synced = index_of(here / "synced", url, questions)

    with lightrag(here / "fresh", f"{llm.url}/v1") as url:
        assert apart_from("indexed", ingested(url, "--sync")) == passed_over
        assert synced == index_of(here / "fresh", url, questions)
    assert len(synced["documents"]) == 44
    assert ("Отчёт.docx", "processed") in synced["documents"]


def test_what_failed_is_named_by_eval_and_tried_again(standin, here):
    put("urlaub.md", "Der Urlaub beträgt dreißig Arbeitstage.")
    put("probezeit.pdf", pdf("Die Probezeit dauert sechs Monate."))
    put("kaputt.pdf", b"%PDF-1.4 and no more")
    llm = standin(lambda _: (400, {"error": {"message": "no quota"}}))
    with lightrag(here / "lightrag", f"{llm.url}/v1") as url:
        assert set(ingested(url, "--sync", status=1).values()) == {"failed"}
        llm.answer = model
        assert apart_from("indexed", ingested(url, "--sync", status=1)) == {"kaputt.pdf": "failed"}

        write_cases({"Wie lang ist der Urlaub?": ["urlaub.md", "kaputt.pdf", "fehlt.md"]})
        warning = evaluated("--url", url, "--snapshot", "s", "--mode", "record")["warnings"][0]
        assert "'kaputt.pdf' (failed), 'fehlt.md'." in warning

        put("kaputt.pdf", pdf("Die Kantine bleibt geschlossen."))
        assert apart_from("unchanged", ingested(url, "--sync")) == {"kaputt.pdf": "indexed"}
