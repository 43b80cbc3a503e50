"""The targets here read each file by themselves, so that a misread column costs score."""

import csv
import json
import random
from ast import literal_eval

import pytest
import pytrec_eval

from ragsnap.evaluator import evaluate
from support.data import public


def frames(text):
    for row in csv.DictReader(text.splitlines(), delimiter="\t"):
        yield row["Prompt"], literal_eval(row["wiki_links"]), row["Answer"]


def simpleqa(text):
    return [(row["problem"], [], row["answer"]) for row in map(json.loads, text.splitlines())]


def deepeval(text):
    return [(row["input"], [], row["expected_output"]) for row in json.loads(text)]


def lightrag(text):
    return [(row["question"], row["expected_documents"], "") for row in json.loads(text)["oracle"]]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("frames.tsv", frames),
        ("simpleqa.jsonl", simpleqa),
        ("deepeval-goldens.json", deepeval),
        ("lightrag-oracle.json", lightrag),
    ],
)
def test_a_perfect_target_scores_one(name, read):
    path = public(f"case-sets/{name}")
    rows = list(read(path.read_text(encoding="utf-8")))
    replies = {asked.strip(): {"documents": d, "answer": a} for asked, d, a in rows}
    report = evaluate(path, lambda prompt: replies[prompt])
    assert [(each.error, each.recall, each.f1, each.answer_correct) for each in report.results] == [
        (None, *[1 if documents else None] * 2, 1 if answer else None)
        for _, documents, answer in rows
    ]


@pytest.mark.slow
@pytest.mark.parametrize("perfect", [True, False])
def test_ndcg_on_dl_2019_equals_that_of_trec_eval(perfect):
    topics, path = public("case-sets/dl19.topics.txt"), public("case-sets/dl19.qrels.txt")
    qrels = pytrec_eval.parse_qrel(path.read_text(encoding="utf-8").splitlines())
    ids = dict(line.split("\t")[::-1] for line in topics.read_text(encoding="utf-8").splitlines())
    ranked = {}
    for topic, grades in qrels.items():
        best = sorted(filter(grades.get, grades), key=grades.get, reverse=True)
        # An id that only holds a relevant one must not count.
        mixed = [f"{best[0]}0", *random.Random(topic).sample(sorted(grades), 30)]
        ranked[topic] = best if perfect else list(dict.fromkeys(mixed))
    report = evaluate(topics, lambda prompt: ranked[ids[prompt]], judgements=path)
    run = {topic: {d: -float(n) for n, d in enumerate(docs)} for topic, docs in ranked.items()}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut_10"}).evaluate(run)
    ours = {each.id: each.ndcg for each in report.results}
    assert len(ours) == 43
    assert ours == pytest.approx({topic: each["ndcg_cut_10"] for topic, each in theirs.items()})
    assert all(each.ndcg == each.f1 == 1 for each in report.results) == perfect
