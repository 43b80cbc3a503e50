"""The error of approximate answers on queries and languages that no setting was chosen on."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from approximate import TOP, Query, Texts, agreement, offline_rankings
from engine import Engine, Keywords
from workload import abstracts, public, xquad

TUNED_ON = 100  # of Cranfield's queries


def cranfield() -> Iterator[tuple[str, list[int]]]:
    relevant = defaultdict(list)
    for line in public("cranfield/cranqrel.trec.txt").splitlines():
        position, _, page, grade = map(int, line.split())
        if grade > 0:
            relevant[position].append(page)
    for position, text in enumerate(re.findall("<title>(.*?)</title>", public("cranfield/cran.qry.xml"), re.S), 1):
        if position > TUNED_ON:
            yield " ".join(text.split()), relevant[position]


def collections() -> Iterator[tuple[str, str, Texts, list[Query]]]:
    engine = Engine(texts := abstracts(), "english")
    yield "Cranfield", "english", texts, [engine.versions(*each) for each in cranfield()]
    for code, language in (("de", "german"), ("ru", "russian")):
        paragraphs = list(enumerate(xquad(code)))
        engine = Engine(texts := {number: ("", each["context"]) for number, each in paragraphs}, language)
        questions = {asked["question"]: [number] for number, each in paragraphs for asked in each["qas"]}
        sample = random.Random(0).sample(list(questions.items()), 150)
        for part in (sample[:100], sample[100:]):
            yield f"XQuAD, {language.title()}", language, texts, [engine.versions(*each) for each in part]


def plain_bm25(language: str, texts: Texts, queries: list[Query]) -> dict[str, list[int]]:
    """Over the frozen pages, with recorded queries answered as they were recorded."""
    recorded = {q["versions"]["original"]["query"]: q["versions"]["original"]["ranking"][:TOP] for q in queries}
    frozen = Keywords({number: texts[number] for ranking in recorded.values() for number in ranking}, language)
    return {each["query"]: frozen.rank(each["query"]) for q in queries for each in q["versions"].values()} | recorded


def main(folder: Path) -> None:
    print("| queries | mean error | largest | tau | plain BM25: mean error | tau |\n|---|--:|--:|--:|--:|--:|")
    for number, (title, language, texts, queries) in enumerate(collections()):
        mean, largest, tau = agreement(queries, offline_rankings(folder / f"s{number}.ragsnap", texts, queries))
        plain, _, plain_tau = agreement(queries, plain_bm25(language, texts, queries))
        figures = f"{mean:.2f} | {largest:.1f} | {tau:.2f} | {plain:.2f} | {plain_tau:.2f}"
        print(f"| {title}, {len(queries)} | {figures} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        main(Path(scratch))
