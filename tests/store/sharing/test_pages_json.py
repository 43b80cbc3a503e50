import json
from pathlib import Path

import httpx

from support.command import ragsnap, serve
from support.pipelines import write

A, B, C = (f"https://{name}.example/" for name in "abc")


def test_the_hand_rolled_form_goes_in_and_comes_out_the_same():
    def result(url, content):
        return {"url": url, "title": "Ü", "snippet": "я", "content": content}

    queries = [
        {"query": "a", "results": [result(A, "eins"), result(B, ""), result(C, "alt")]},
        {"query": "b", "results": [result(C, "neu"), result(A, "eins")]},
        {"query": "c", "results": []},
    ]
    saved = {"created": "2026-03-01", "queries": queries}
    Path("snapshot_ab12.json").write_text(
        json.dumps(saved, ensure_ascii=False), encoding="utf-8-sig"
    )
    ragsnap("snapshot", "import", "snapshot_ab12.json")
    exported = Path(
        ragsnap("snapshot", "export", "snapshot_ab12", "--format", "pages-json").out.strip()
    )
    assert exported.name.startswith("snapshot_") and json.loads(exported.read_bytes()) == saved
    write("bad.json", '{"created": "2026-03-01", "queries": [{"query": "a", "results": [{}]}]}')
    assert "queries.0.results.0.url" in ragsnap("snapshot", "import", "bad.json", status=2).err


def test_a_query_that_was_searched_twice_is_exported_once_and_the_other_is_named(start, standin):
    service = standin(
        lambda seen: {"results": [{"url": url} for url in (A, B)[: seen.json["num"]]]}
    )
    rig = start({"search": {"preset": "srezai", "url": service.url}})
    for num in (1, 2):
        rig.post("/search/api/v1/search", json={"query": "Größe", "num": num})
    rig.switch("replay")
    exported = ragsnap("snapshot", "export", "s", "--format", "pages-json", "-o", "back.json")
    assert "Left out a search for 'Größe' with 1 result" in exported.err
    [query] = json.loads(Path("back.json").read_bytes())["queries"]
    assert [result["url"] for result in query["results"]] == [A, B]
    ragsnap("snapshot", "import", "back.json")


def test_an_import_replays_the_script_that_wrote_the_file():
    result = {"url": A, "title": "Ü", "snippet": "я", "content": "Größe"}
    saved = {"created": "2026-03-01", "queries": [{"query": "ü", "results": [result]}]}
    file = write("snapshot_ab12.json", json.dumps(saved))
    usual = ragsnap("snapshot", "import", file, "--name", "usual").err
    assert 'POST /api/v1/search {"query": "QUERY", "num": 1}' in usual

    flags = ["--search-path", "/v1/search", "--search-param", "num=5"]
    flags += ["--read-param", "max_chars=4000"]
    said = ragsnap("snapshot", "import", file, *flags).err
    assert 'POST /v1/read_url {"url": "URL", "max_chars": 4000}' in said
    with serve("--snapshot", "snapshot_ab12") as proxy:
        base = f"{proxy.url}/search/v1"
        [found] = httpx.post(f"{base}/search", json={"query": "ü", "num": 5}).json()["results"]
        page = httpx.post(f"{base}/read_url", json={"url": A, "max_chars": 4000}).json()
    assert found | {"content": page["text"]} == result
    ragsnap("snapshot", "export", "snapshot_ab12", "-o", "back.json")
    assert json.loads(Path("back.json").read_bytes()) == saved

    refused = ragsnap("snapshot", "import", "snapshots/usual.ragsnap", *flags, status=2)
    assert "holds its own requests" in refused.err
    refused = ragsnap("snapshot", "import", file, "--read-param", "url=x", status=2)
    assert "comes from the file" in refused.err
