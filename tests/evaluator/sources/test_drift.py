from dataclasses import replace
from pathlib import Path

from ragsnap.traffic.key import Matcher
from support.command import ragsnap
from support.pipelines import write
from support.snapshots import SEARCH, exchange, snapshot_of
from support.web import FREEZE, A, B, C


def test_volatile_fields_and_pages_that_stay_dead_are_not_drift(web):
    web.texts[C] = None
    ragsnap(*FREEZE)
    drift = ragsnap("drift", "s", "--json", "--fail-over", "0").json
    assert [drift[key] for key in ("added", "removed", "changed", "unchanged")] == [0, 0, 0, 5]


def test_drift_speaks_of_documents_and_pages(web):
    ragsnap(*FREEZE)
    web.rankings["Größe"] = [B, "https://<new>.example/"]
    web.texts = {A: None, B: f"Текст {B}. <b>Anderer</b> Satz."}
    drift = ragsnap(
        "drift", "s", "--into", "now", "--json", "--fail-over", "50%", "-o", "out", status=1
    ).json
    (ranking,) = drift["rankings"]
    assert (ranking["gained"], ranking["lost"], ranking["moved"]) == (
        ["https://<new>.example/"],
        [A],
        [[B, 2, 1]],
    )
    assert (drift["changed"], drift["unchanged"], ranking["overlap"]) == (3, 2, 0.5)
    assert [(page["change"], page["diff"]) for page in drift["pages"]] == [
        ("gone", []),
        ("changed", ["-Zweiter Satz.", "+<b>Anderer</b> Satz."]),
    ]
    assert sorted(page.suffix for page in Path("out").glob("drift_*")) == [".html", ".json", ".md"]
    for page in Path("out").glob("*.[hm]*"):
        assert "&lt;b&gt;Anderer" in page.read_text(encoding="utf-8")
    assert f"gone: {A}" in ragsnap("snapshot", "diff", "s", "now").out


def test_a_sample_is_the_same_each_time_and_an_outage_is_not_drift(service, web):
    ragsnap(*FREEZE)
    assert "At most 2 calls" in ragsnap("drift", "s", "--sample", 2, "--dry-run").out
    for into in ("one", "two"):
        assert ragsnap("drift", "s", "--sample", 2, "--into", into, "--json").json["removed"] == 0
    assert set(web.answered[5:7]) == set(web.answered[7:]) and len(web.answered) == 9
    assert ragsnap("snapshot", "diff", "s", "one", "--json").json["removed"] == 3
    service.answer = lambda _: (503, {"code": "service_unavailable"})
    drift = ragsnap("drift", "s", "--json", status=1).json
    assert (drift["changed"], drift["failed"]) == (0, 5)


def test_drift_sends_only_what_the_local_rules_call_read_only(start, upstream):
    everything = {"url": upstream.url, "routes": [{"path": "*", "read_only": True}]}
    rig = start({"lightrag": everything})
    for path in ("/query/data", "/documents/text", "/unknown"):
        rig.post(f"/lightrag{path}", json={})
    rig.raw("DELETE /lightrag/documents", "GET /lightrag/graph/../documents/scan")
    upstream.seen.clear()
    assert "is not in the config" in ragsnap("drift", "s", status=2).err
    listed = ragsnap("drift", "s", "--upstream", f"lightrag={upstream.url}").out
    assert [seen.path for seen in upstream.seen] == ["/query/data"]
    assert listed.count("not declared read-only") == 4


def test_skipped_requests_are_grouped_by_their_whole_path(start, upstream):
    rig = start({"lightrag": {"url": upstream.url}})
    for path in ("/query/data", "/a%20b?n=1", "/a%20b?n=2", "/a%20c"):
        rig.post(f"/lightrag{path}", json={})
    flags = ("drift", "s", "--upstream", f"lightrag={upstream.url}", "--dry-run")
    listed = ragsnap(*flags).out
    assert "2 × POST lightrag/a b:" in listed and "1 × POST lightrag/a c:" in listed
    assert set(ragsnap(*flags, "--json").json["skipped"][0]) == {"request", "what"}


def test_a_limit_that_is_no_share_is_refused():
    complaint = ragsnap("drift", "s", "--fail-over", "20", status=2).err
    assert "'--fail-over': '20' is not a share between 0 and 1" in complaint


def test_a_read_only_path_is_not_sent_with_a_method_that_writes(upstream):
    asked = exchange("q").request
    odd = replace(asked, method="delete")
    snapshot_of(
        Path("snapshots/s.ragsnap"),
        replace(exchange("q"), request=odd, key=Matcher(SEARCH.rules).key(odd)),
    )
    write(
        "ragsnap.yaml",
        f"upstreams: {{search: {{url: '{upstream.url}', routes: {{path: '*', read_only: true}}}}}}",
    )
    assert "not declared read-only" in ragsnap("drift", "s", status=2).err and not upstream.seen


def test_diff_compares_every_answer_of_a_sequence():
    def compared(name, *states):
        answers = [
            exchange("job", {"state": state}, path="/poll", position=position)
            for position, state in enumerate(states)
        ]
        snapshot_of(Path(f"snapshots/{name}.ragsnap"), *answers)
        found = ragsnap("snapshot", "diff", "old", name, "--json").json
        return found["changed"], found["unchanged"], [other["what"] for other in found["others"]]

    assert compared("old", "queued", "running", "done") == (0, 1, [])
    changed, unchanged, (first, second) = compared("early", "new", "stuck", "done")
    assert (changed, unchanged) == (1, 0)
    assert first.startswith("answer 1: ") and second.startswith("answer 2: ") and "stuck" in second
    assert compared("short", "queued", "done") == (1, 0, ["3 answers → 2 answers"])
