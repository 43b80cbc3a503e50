"""Which of LightRAG's files count, under which names, and which parameters it takes."""

import json
from pathlib import Path

import pytest

from ragsnap.evaluator.matching.documents import distinct, matches
from ragsnap.traffic.content.lightrag import document_name
from ragsnap.traffic.urls import identity
from support.command import ragsnap
from support.pipelines import evaluated, lightrag_answer, write, write_cases

pytestmark = pytest.mark.usefixtures("cases")


def retrieving(lightrag, *chunks, graph="a.pdf<SEP>b.pdf<SEP>c.pdf"):
    answer = lightrag_answer(*chunks)
    answer["data"]["entities"] = [{"file_path": graph}]
    lightrag.answer = lambda _: answer
    return "--url", lightrag.url


def saved(name, *flags):
    return write(name, json.dumps(evaluated(*flags)))


def gate(*flags, status):
    done = ragsnap("eval", "cases.yaml", *flags, "--baseline", "old.json", status=status)
    return " ".join(done.out.split())


@pytest.mark.parametrize("then", ["all", "chunks"])
def test_a_loss_of_chunks_fails_the_gate(lightrag, then):
    flags = retrieving(lightrag, "a.pdf", "c.pdf")
    saved("old.json", *flags, "--documents", then, "--repeats", 2)
    assert "recall went from 0.7500 to 0.7500" in gate(*flags, status=0)
    said = gate(*retrieving(lightrag, "a.pdf"), status=1)
    assert "recall went from 0.7500 to 0.2500" in said
    assert "c1 lost c.pdf" in said and "b.pdf" not in said.partition("FAILED")[2]
    assert "recall went from 1.0000 to 1.0000" in gate(*flags, "--documents=all", status=0)


def test_an_older_baseline_abstained_where_it_had_no_chunks(lightrag):
    write("cases.yaml", "- {id: a, prompt: Wetter?, expect_nothing: true}")
    flags = retrieving(lightrag)
    old = evaluated(*flags, "--documents", "all")
    old["results"][0]["overChunks"] = None
    write("old.json", json.dumps(old))
    assert "abstained went from 1.0000 to 1.0000" in gate(*flags, status=0)
    assert "abstained went from 1.0000 to 0.0000" in gate(*retrieving(lightrag, "a.pdf"), status=1)


def test_a_scorer_cannot_be_compared_over_other_files(lightrag):
    write("own.py", "def few(case, output):\n    return 1 / len(output.documents)")
    flags = *retrieving(lightrag, "a.pdf"), "--scorer", "own:few"
    saved("old.json", *flags, "--documents", "all")
    assert "One report was scored with --documents all" in gate(*flags, status=1)


def test_a_trend_goes_on_over_the_chunks(lightrag):
    flags = retrieving(lightrag, "a.pdf")
    reports = saved("a.json", *flags, "--documents", "all"), saved("b.json", *flags)
    points = ragsnap("compare", "--trend", *reports, "--json").json["points"]
    assert [(each["mean"], each["stretch"]) for each in points] == [(0.25, 0)] * 2


def experiment(*versions, status=0, **top):
    file = {"cases": "cases.yaml", "snapshot": "s", "versions": versions, **top}
    write("e.yaml", json.dumps(file))
    return ragsnap("experiment", "e.yaml", "--record", "--json", status=status)


@pytest.mark.parametrize(("top", "recall"), [({}, 0.25), ({"documents": "all"}, 1)])
def test_documents_holds_for_a_whole_experiment(lightrag, top, recall):
    retrieving(lightrag, "a.pdf")
    version = {"name": "v", "lightrag": lightrag.url, "matrix": {"enable_rerank": [True, False]}}
    found = experiment(version, **top).json
    assert [each["means"]["recall"] for each in found["versions"]] == [recall] * 2


def test_documents_needs_a_lightrag():
    version = {"name": "v", "function": "a:b", "matrix": {"top": [1, 2]}}
    assert "no version is one" in experiment(version, documents="all", status=2).err


@pytest.mark.parametrize("setup", [{}, {"setup": ["index", "{size}"]}])
@pytest.mark.parametrize("name", ["chunk_size", "query", "url"])
def test_a_parameter_that_changes_nothing_is_refused(lightrag, name, setup):
    version = {"name": "v", "lightrag": lightrag.url, "matrix": {name: [1, 2]}} | setup
    said = experiment(version, status=2).err
    assert "e.yaml" in said and "no parameter" in said and name in said
    write("t.yaml", json.dumps({"lightrag": lightrag.url, "params": {name: 1}}))
    assert "no parameter" in ragsnap("eval", "cases.yaml", "--target", "t.yaml", status=2).err


@pytest.mark.parametrize(
    "setup", ["index --size={size}", "sh -c 'i $RAGSNAP_PARAM_SIZE'", "sh i.sh"]
)
def test_a_setup_may_use_any_parameter(setup):
    from ragsnap.evaluator.workflows.experiment_file import load_spec

    write("i.sh", "index ${RAGSNAP_PARAM_SIZE}")
    version = {"name": "v", "lightrag": {}, "matrix": {"size": [1, 2]}, "setup": setup}
    write("e.yaml", json.dumps({"cases": "cases.yaml", "snapshot": "s", "versions": [version]}))
    assert list(load_spec(Path("e.yaml")).setups) == ["v size=1", "v size=2"]


def test_a_note_cannot_pass_for_a_setting(lightrag):
    command = "eval", "cases.yaml", "--url", lightrag.url, "--param"
    assert "use --top-k" in ragsnap(*command, "top_k=5", status=2).err
    assert "only a note" in ragsnap(*command, "enable_rerank=false").err
    assert "only a note" not in ragsnap(*command, "top_k=10", "--param", "chunk_size=300").err


@pytest.mark.parametrize("match", ["contains", "exact"])
@pytest.mark.parametrize(
    "path", ["Personal/Vertrag.md", "hr\\vertrag.md", "./a/b/Vertrag.md", "Vertrag.[native].md"]
)
def test_a_path_finds_its_base_name_and_no_longer_one(lightrag, path, match):
    write_cases({"eins": [path]})
    flags = retrieving(lightrag, "Arbeitsvertrag.md", "Vertrag.md")
    report = evaluated(*flags, "--match", match, "--snapshot", "s", "--mode", "record")
    assert [report["summary"][key] for key in ("avgRecall", "avgMrr")] == [1, 0.5]
    assert report["warnings"] == []
    assert "identical" in ragsnap("reproduce", write("r.json", json.dumps(report))).out.lower()


def test_a_path_is_whole_for_other_targets():
    assert not matches("docs/README.md", "README.md", "contains")


def test_two_paths_with_one_base_name_are_refused(lightrag):
    write_cases({"eins": ["de/faq.md"], "zwei": ["corpus/de/faq.md"]})
    ragsnap("eval", "cases.yaml", "--url", lightrag.url)
    write_cases({"eins": ["de/faq.md"], "zwei": ["ru/faq.md"]})
    assert "only one of them" in ragsnap("eval", "cases.yaml", "--url", lightrag.url, status=2).err


def test_a_baseline_that_could_not_find_a_path_hides_no_loss(lightrag):
    write_cases({"eins": ["Personal/Vertrag.md"]})
    old = evaluated(*retrieving(lightrag, "Vertrag.md"))
    old["results"][0] |= {
        "expectedDocuments": ["Personal/Vertrag.md"],
        "ranks": {"Personal/Vertrag.md": None},
        "recall": 0,
    }
    write("old.json", json.dumps(old))
    said = gate(*retrieving(lightrag, "x.md"), status=1)
    assert "recall went from 1.0000 to 0.0000" in said and "scored again" in said


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("de.m.wikipedia.org", "de.wikipedia.org", True),
        ("m.example.org:8080", "www.example.org:8080", True),
        ("mobile.twitter.com", "twitter.com", True),
        ("m.bbc.co.uk", "bbc.co.uk", True),
        ("de.m.wikipedia.org", "ru.wikipedia.org", False),
        ("suchen.mobile.de", "suchen.de", False),
        ("m.co.uk", "co.uk", False),
        ("m.github.io", "github.io", False),
    ],
)
def test_a_mobile_host_is_its_site_in_scores_alone(one, other, same):
    a, b = f"https://{one}/wiki/Kündigung", f"https://{other}/wiki/K%C3%BCndigung"
    assert matches(a, b, "exact") == matches(b, a, "contains") == same
    assert matches(f"exact:{a}", b, "exact") == same
    assert distinct([a, b]) == ([a] if same else [a, b])
    assert identity(a) != identity(b)


def test_only_a_parser_hint_leaves_a_name():
    for hint in ("native", "MinerU-iet", "-!", "docling-R(chunk_ts=800)", "mineru(language=en)"):
        assert document_name(f"a/Bericht.[{hint}].pdf") == "Bericht.pdf"
    for text in ("2024", "", "-", "final", "it", "native-2024", "native-", "Entwurf-R"):
        assert document_name(f"a/Bericht.[{text}].md") == f"Bericht.[{text}].md"
