import asyncio
import email
import email.policy
import shutil
import unicodedata
from pathlib import Path

import pytest

from ragsnap.evaluator.lightrag.ingest import ingest
from ragsnap.traffic.progress import no_progress
from support.command import ragsnap, serve
from support.pipelines import evaluated, lightrag_answer, write, write_cases
from support.standin import free_port

LONG = "Der Urlaub ist rechtzeitig zu beantragen. " * 10


class Server:
    """Keeps documents as LightRAG 1.5.7 does, and finishes all work at once."""

    def __init__(self):
        self.records = {}
        self.model_is_down = False
        self.added = 0

    @property
    def texts(self):
        records = self.records.values()
        return {r["file_path"]: r["text"] for r in records if r["status"] == "processed"}

    def __call__(self, seen):
        route = seen.path.removeprefix("/documents/")
        records = list(self.records.values())
        if route == "/query/data":
            return lightrag_answer(*self.texts)
        if route == "paginated":
            end = seen.json["page"] * 3
            page = records[end - 3 : end]
            return {"documents": page, "pagination": {"has_next": end < len(records)}}
        if route == "supported_file_types":
            return {"supported_extensions": [".md", ".txt", ".csv", ".pdf"]}
        if route == "pipeline_status":
            return {"busy": False}
        if route.startswith("track_status/"):
            return {"documents": [r for r in records if route.endswith(f"/{r['track_id']}")]}
        if route == "delete_document":
            for id in seen.json["doc_ids"]:
                del self.records[id]
            return {"status": "deletion_started"}
        if route == "text":
            return self.add(seen.json["file_source"], seen.json["text"].strip(), "insert")
        if route == "upload":
            head = f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode()
            form = email.message_from_bytes(head + seen.body, policy=email.policy.HTTP)
            part = form.get_payload(0)
            return self.add(part.get_filename(), part.get_payload(decode=True).decode(), "upload")
        return 404, {"detail": "Not Found"}

    def add(self, name, text, way="insert"):
        if not text:
            return 422, {"detail": "text cannot be empty"}
        if len(text) > 1000:
            return 413, {"detail": "File too large."}
        if f"doc-{name}" in self.records:
            return 409, {"detail": f"Document storage already contains '{name}'"}
        twin = next((id for id, record in self.records.items() if record["text"] == text), None)
        error = "Identical content" if twin else "no quota" if self.model_is_down else None
        self.added += 1
        track = f"{way}_{self.added}"
        id = f"dup-{track}" if twin else f"doc-{name}"
        self.records[id] = {
            "id": id,
            "file_path": name,
            "text": None if twin else text,
            "status": "failed" if error else "processed",
            "error_msg": error,
            "track_id": track,
            "content_length": len(text),
            "content_summary": text if len(text) <= 250 else f"{text[:250]}...",
            "metadata": {"original_doc_id": twin},
        }
        return {"status": "success", "track_id": track}


@pytest.fixture
def server(standin):
    server = Server()
    service = standin(server)
    server.url, server.seen = service.url, service.seen
    return server


@pytest.fixture
def run(server):
    def run_ingest(*flags, status=0):
        return ragsnap("ingest", "corpus", "--url", server.url, *flags, status=status)

    return run_ingest


@pytest.fixture
def outcomes(run):
    def outcomes_of(*flags, status=0):
        files = run("--json", *flags, status=status).json["files"]
        return {file["path"]: file["outcome"] for file in files}

    return outcomes_of


def put(files):
    for name, content in files.items():
        path = Path("corpus", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def test_what_is_left_out_is_named_and_sync_takes_what_the_server_accepts(server, run):
    put({"a.md": "A", "sub/b.md": "B", "c.pdf": "C", "d.png": "D", ".e.md": "E", "f.txt": " \n"})
    assert run().out.splitlines() == [
        "left out   .e.md: it is hidden",
        "indexed    a.md",
        "left out   c.pdf: types other than .md and .txt need --sync",
        "left out   d.png: types other than .md and .txt need --sync",
        "left out   f.txt: it is empty",
        "left out   sub/: subfolders need --sync",
        "Indexed 1 document; LightRAG already had 0. Besides: 5 left out.",
    ]
    assert "d.png: LightRAG does not accept this type" in run("--sync").out
    assert server.texts == {"a.md": "A", "b.md": "B", "c.pdf": "C"}


@pytest.mark.parametrize("name", ["a.md", "a.pdf"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_sync_finds_an_edit_that_keeps_length_and_beginning(server, outcomes, name, elsewhere):
    put({name: f"{LONG}24", "b.md": f"{LONG}B", "c.pdf": "C"})
    outcomes("--sync")
    put({name: f"{LONG}30"})
    if elsewhere:
        shutil.rmtree("cache")
    assert outcomes("--sync") == {name: "changed", "b.md": "unchanged", "c.pdf": "unchanged"}
    assert server.texts == {name: f"{LONG}30", "b.md": f"{LONG}B", "c.pdf": "C"}
    added = server.added
    assert set(outcomes("--sync").values()) == {"unchanged"}
    assert (server.added, len(server.records)) == (added, 3)


def test_without_sync_an_edit_fails_and_a_doubt_is_stated(server, run):
    put({"a.md": f"{LONG}24"})
    run()
    put({"a.md": f"{LONG}30"})
    assert "changed    a.md: LightRAG still has its old text" in run(status=1).out
    shutil.rmtree("cache")
    assert "judged by its length and beginning alone" in run().out
    put({"a.md": f"{LONG}300"})
    run(status=1)
    assert server.texts == {"a.md": f"{LONG}24"}


def test_a_failure_has_its_reason_and_is_tried_again(server, run):
    put({"a.md": "A", "b.md": "B"})
    server.model_is_down = True
    for _ in range(2):
        assert "failed     b.md: no quota" in run(status=1).out
    server.model_is_down = False
    assert "Indexed 2 documents" in run().out
    assert server.texts == {"a.md": "A", "b.md": "B"}


def test_a_document_that_a_crash_left_unfinished_is_tried_again(server, outcomes):
    put({"a.md": "A"})
    server.add("a.md", "A")
    server.records["doc-a.md"]["status"] = "processing"
    assert outcomes() == {"a.md": "indexed"}


def test_one_bad_file_does_not_stop_the_others(server, run):
    put({"a.md": "x" * 2000, "b.md": b"a\0\0\0b\n\n\n\n\xff\0c", "c.md": "C"})
    printed = run(status=1).out
    assert "a.md: LightRAG refused it: HTTP 413" in printed and "failed     b.md" in printed
    assert server.texts == {"c.md": "C"}


def test_equal_texts_are_indexed_once_and_leave_no_failure(server, outcomes):
    server.add("other.md", "O")
    put({"a.md": "A", "b.md": "A\r\n", "c.md": "O"})
    assert outcomes() == {"a.md": "indexed", "b.md": "duplicate", "c.md": "duplicate"}
    assert outcomes() == {"a.md": "unchanged", "b.md": "duplicate", "c.md": "duplicate"}
    assert len(server.records) == 2


def test_of_equal_files_the_indexed_one_stays_until_delete_is_given(server, outcomes):
    put({"b.md": "A"})
    outcomes()
    put({"a.md": "A"})
    assert outcomes("--sync") == {"a.md": "duplicate", "b.md": "unchanged"}
    assert outcomes("--sync", "--delete") == {"a.md": "indexed", "b.md": "duplicate"}
    assert server.texts == {"a.md": "A"}


def test_files_may_swap_their_texts(server, outcomes):
    put({"a.md": "A", "b.md": "B"})
    outcomes()
    put({"a.md": "B", "b.md": "A"})
    outcomes("--sync")
    assert server.texts == {"a.md": "B", "b.md": "A"}


def test_equal_base_names_are_both_named(server, run):
    put({"de/faq.md": "Fragen", "ru/faq.md": "Вопросы"})
    for _ in range(2):
        assert "failed     ru/faq.md: de/faq.md has this name too" in run("--sync", status=1).out
    assert server.texts == {"faq.md": "Fragen"}


def test_only_delete_removes_and_it_lists_first(server, run, outcomes):
    put({"a.md": "A", "b.md": "B", "c.md": "C"})
    run()
    Path("corpus/b.md").unlink()
    put({"c.md": ""})
    assert outcomes("--sync", status=1) == {"a.md": "unchanged", "b.md": "gone", "c.md": "changed"}
    assert "--delete needs --sync" in run("--delete", status=2).err
    assert len(server.texts) == 3
    assert "Deleting from LightRAG:\n  b.md\n  c.md\n" in run("--sync", "--delete").err
    assert server.texts == {"a.md": "A"}


def test_a_wrong_or_empty_folder_does_not_wipe_the_index(server, run):
    server.add("a.md", "A")
    assert "There is no folder" in run("--sync", "--delete", status=2).err
    Path("corpus").mkdir()
    assert "holds no file" in run("--sync", "--delete", "--yes", status=2).err
    put({"b.md": "B"})
    assert "  a.md\nNothing was changed." in run("--sync", "--delete", status=2).err
    assert server.texts == {"a.md": "A"}
    run("--sync", "--delete", "--yes")
    assert server.texts == {"b.md": "B"}


def test_one_shared_name_does_not_make_a_folder_the_right_one(server, run):
    for number in range(12):
        server.add(f"{number}.md", f"Text {number}")
    put({"0.md": "Text 0"})
    assert "11 of LightRAG's 12 documents" in run("--sync", "--delete", status=2).err


def test_links_are_followed_and_a_broken_one_holds_back_deletion(server, outcomes, here):
    put({"a.md": "A", "../drive/b.md": "B"})
    Path("corpus/linked").symlink_to(here / "drive")
    Path("corpus/loop").symlink_to(here / "corpus")
    assert outcomes("--sync") == {"a.md": "indexed", "linked/b.md": "indexed", "loop/": "left out"}
    shutil.rmtree("drive")
    assert outcomes("--sync", "--delete", status=1)["b.md"] == "gone"
    assert server.texts == {"a.md": "A", "b.md": "B"}


def test_encodings_suffixes_and_forms_of_names_do_not_matter(server, outcomes):
    decomposed = unicodedata.normalize("NFD", "Übersicht.md")
    server.add(decomposed, "Alt")
    put(
        {
            "Übersicht.md": "Alt".encode("utf-8-sig"),
            "GRÜSSE.TXT": "Grüße\r\naus Köln".encode("utf-16"),
            unicodedata.normalize("NFD", "мой отчёт.csv"): "год;итог".encode("utf-16"),
        }
    )
    assert outcomes("--sync", "--delete")["Übersicht.md"] == "unchanged"
    assert server.texts == {
        decomposed: "Alt",
        "GRÜSSE.TXT": "Grüße\naus Köln",
        "мой отчёт.csv": "год;итог",
    }


def test_a_replaying_proxy_is_refused(server, start):
    put({"a.md": "A"})
    rig = start({"lightrag": server.url})
    command = "ingest", "corpus", "--url", f"{rig.url}/lightrag"
    assert "Indexed 1 document" in ragsnap(*command).out
    rig.switch("replay")
    for flags in ((), ("--sync",)):
        refused = ragsnap(*command, *flags, status=2)
        assert "is replaying" in refused.err and not refused.out


def test_the_function_returns_how_many_were_added_and_known(server):
    server.add("a.md", "A")
    put({"a.md": "A", "b.md": "B", "c.md": "C"})
    assert asyncio.run(ingest(Path("corpus"), server.url, None, no_progress)) == (2, 1)


@pytest.fixture
def half_indexed(server):
    server.add("a.md", "A")
    server.model_is_down = True
    server.add("b.md", "B")
    write_cases({"eins": ["a.md", "b.md"], "zwei": ["c.md"]})


def unindexed(report):
    return [warning for warning in report["warnings"] if "not indexed" in warning]


def test_eval_names_what_is_not_indexed(server, half_indexed):
    [warning] = unindexed(evaluated("--url", server.url))
    assert "of 2 cases: 'b.md' (failed), 'c.md'." in warning


def test_eval_asks_beside_the_snapshot_and_never_in_replay(server, half_indexed):
    flags = "--url", server.url, "--snapshot", "s"
    assert unindexed(evaluated(*flags, "--mode", "record"))
    ragsnap("snapshot", "export", "s", "-o", "s.jsonl")
    exported = Path("s.jsonl").read_text(encoding="utf-8")
    assert "/query/data" in exported and "/documents" not in exported
    server.seen.clear()
    assert not unindexed(evaluated(*flags))
    assert not server.seen


def test_eval_says_nothing_of_an_index_that_it_did_not_score(server, half_indexed):
    flags = "--url", server.url, "--snapshot", "s"
    evaluated(*flags, "--mode", "record")
    server.records.clear()
    assert not unindexed(evaluated(*flags))
    assert "'a.md'" in unindexed(evaluated(*flags, "--mode", "record"))[0]  # It is scored anew.


@pytest.mark.parametrize("own_snapshot", [(), ("--snapshot", "own", "--mode", "record")])
def test_eval_sends_no_listing_through_a_running_proxy(server, half_indexed, own_snapshot):
    with serve("--upstream", f"lightrag={server.url}", "--snapshot", "s", "--mode", "record") as at:
        evaluated("--url", f"{at.url}/lightrag", *own_snapshot)
    assert {seen.path for seen in server.seen} == {"/query/data"}


def test_eval_asks_the_upstream_of_a_running_proxy_directly(server, half_indexed):
    upstreams = f"{{lightrag: {{url: '{server.url}'}}}}"
    write("ragsnap.yaml", f"listen: 127.0.0.1:{free_port()}\nupstreams: {upstreams}")
    with serve("--snapshot", "s", "--mode", "record", listen=None) as at:
        assert unindexed(evaluated("--url", f"{at.url}/lightrag"))


@pytest.mark.parametrize("listing", [(403, {}), (500, {}), [], {"documents": [None]}])
def test_eval_passes_whatever_the_listing_answers(standin, listing):
    service = standin(lambda seen: lightrag_answer() if seen.path == "/query/data" else listing)
    write_cases({"eins": ["a.md"]})
    assert not unindexed(evaluated("--url", service.url))
