from contextlib import suppress
from pathlib import Path

import pytest

from ragsnap.store.forget import forget, index_folder
from ragsnap.store.fulltext import index as indexing
from ragsnap.store.fulltext.hits import search
from ragsnap.store.fulltext.index import FullTextIndex
from ragsnap.store.fulltext.query import SearchQuery
from ragsnap.store.snapshot import Snapshot
from ragsnap.traffic.errors import WriteFailed
from support.browsed import NOON, chatted, saved, searched, visited
from support.command import ragsnap

URL = "https://a.example/"


def found(file, words, upstream=None):
    index = FullTextIndex(file)
    index.update()
    return [key for key, _ in index.found(SearchQuery(words), upstream, 1000)]


def cached_bytes():
    return b"".join(file.read_bytes() for file in index_folder().iterdir())


def test_the_index_finds_what_the_command_finds():
    texts = ['Größe "der" Ёлка', "a* OR b: NEAR(c) 50% x_y", "東京 🙂", "ab\ncd", "İstanbul"]
    file = saved(
        "web",
        *(chatted(text, "Ja", at=NOON - number) for number, text in enumerate(texts)),
        searched("ab", {URL: "cd"}, at=NOON + 1),
        visited(URL, "<p>Gr<b>ö</b>sse</p>", at=NOON + 2),
    )
    short = ["ß", "a", "*", '"', "東", "東京", "🙂", "b:", "%", "_", "b c"]
    long = ["GRÖSSE", '"der" елка', "a* OR b", "NEAR(c)", "ab cd", "istanbul", "nirgends", "openai"]
    asked = [*((words, None) for words in short + long), ("ab", "tavily"), ("Ja", "tavily")]
    with Snapshot(file) as snapshot:
        for words, upstream in asked:
            expected = [bytes.fromhex(hit.key) for hit in search(snapshot, words, upstream)]
            assert found(file, words, upstream) == expected, words


def test_only_what_was_recorded_since_is_read_and_a_replaced_failure_is_dropped(start, standin):
    answers = iter([{"text": "Erster"}, (503, {"text": "Panne"}), {"text": "Zweiter"}])
    rig = start({"api": standin(lambda seen: next(answers)).url})
    rig.get("/api/one")
    rig.get("/api/two")
    assert len(found(rig.file, "Panne")) == 1
    rig.get("/api/two")
    steps = []
    FullTextIndex(rig.file).update(lambda *step: steps.append(step))
    assert steps == [("Indexing", 0, 1)]
    assert [len(found(rig.file, words)) for words in ("Erster", "Panne", "Zweiter")] == [1, 0, 1]


def test_another_snapshot_under_the_same_name_is_indexed_anew():
    file = saved("web", chatted("Alt", "Ja"))
    assert found(file, "Alt")
    saved("other", chatted("Neu", "Ja")).replace(file)
    assert found(file, "Neu") and not found(file, "Alt")


def test_a_damaged_index_is_built_again():
    file = saved("web", chatted("Rat", "Ja"))
    before = found(file, "Rat")
    FullTextIndex(file).path.write_bytes(b"no index" * 100)
    assert found(file, "Rat") == before != []


def test_a_cache_that_cannot_be_written_is_explained():
    Path("cache").write_bytes(b"")
    with pytest.raises(WriteFailed, match="set RAGSNAP_CACHE"):
        FullTextIndex(saved("web", chatted("Rat", "Ja"))).update()


def test_forget_leaves_no_trace_in_the_cache():
    secret = chatted("qzx", "Ja")
    file = saved("web", secret, chatted("Offen", "Ja"))
    assert found(file, "qzx") == [secret.key]
    assert secret.key in cached_bytes()
    ragsnap("snapshot", "forget", "web", secret.key.hex(), "--yes")
    assert cached_bytes() == b""
    assert found(file, "Offen") and not found(file, "qzx")
    assert secret.key not in cached_bytes()


@pytest.mark.parametrize("moment", range(4))
def test_nor_does_a_build_that_was_running_meanwhile(monkeypatch, moment):
    monkeypatch.setattr(indexing, "_IN_A_COMMIT", 2)
    talks = [chatted(text, "Ja", at=NOON + n) for n, text in enumerate(["a", "b", "qzx", "d"])]
    file = saved("web", *talks)
    with suppress(WriteFailed):  # SQLite may notice that its file is gone.
        FullTextIndex(file).update(
            lambda _, done, __: done == moment and forget(file, {talks[2].key})
        )
    assert cached_bytes() == b""
    assert found(file, "Ja") == [talks[number].key for number in (0, 1, 3)]
