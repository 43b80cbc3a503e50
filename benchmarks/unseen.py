"""The error of approximate answers on queries and languages that no setting was chosen on."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from approximate import TOP, Query, Texts, agreement, offline_rankings
from engine import Engine, Keywords
from workload import abstracts, public, xquad

TUNED_ON = 100  # of Cranfield's queries
SAMPLES, SAMPLE = 6, 100  # one sample of XQuAD says little: the next may err several times as much


@dataclass(frozen=True)
class Collection:
    """Pages, and samples of queries about them. No query is in two samples."""

    title: str
    language: str
    texts: Texts
    samples: list[list[Query]]


def cranfield_queries() -> Iterator[tuple[str, list[int]]]:
    relevant = defaultdict(list)
    for line in public("cranfield/cranqrel.trec.txt").splitlines():
        position, _, page, grade = map(int, line.split())
        if grade > 0:
            relevant[position].append(page)
    queries = re.findall("<title>(.*?)</title>", public("cranfield/cran.qry.xml"), re.DOTALL)
    for position, text in enumerate(queries, 1):
        if position > TUNED_ON:
            yield " ".join(text.split()), relevant[position]


def cranfield() -> Collection:
    texts = abstracts()
    engine = Engine(texts, "english")
    queries = [engine.versions(query, relevant) for query, relevant in cranfield_queries()]
    return Collection("Cranfield", "english", texts, [queries])


def xquad_in(code: str, language: str) -> Collection:
    texts: Texts = {}
    questions: dict[str, list[int]] = {}
    for number, paragraph in enumerate(xquad(code)):
        texts[number] = ("", paragraph["context"])
        for asked in paragraph["qas"]:
            questions[asked["question"]] = [number]
    engine = Engine(texts, language)
    drawn = random.Random(0).sample(list(questions.items()), SAMPLES * SAMPLE)
    queries = [engine.versions(question, relevant) for question, relevant in drawn]
    samples = [queries[start : start + SAMPLE] for start in range(0, len(queries), SAMPLE)]
    return Collection(f"XQuAD, {language.title()}", language, texts, samples)


def plain_bm25(language: str, texts: Texts, queries: list[Query]) -> dict[str, list[int]]:
    """Ranks the frozen pages by BM25 alone. A recorded query gets its recorded answer."""
    originals = [query["versions"]["original"] for query in queries]
    recorded = {original["query"]: original["ranking"][:TOP] for original in originals}
    frozen = {number: texts[number] for ranking in recorded.values() for number in ranking}
    keywords = Keywords(frozen, language)
    asked = {version["query"] for query in queries for version in query["versions"].values()}
    return {text: keywords.rank(text) for text in asked} | recorded


def spread(values: Sequence[float], digits: int) -> str:
    mean = f"{fmean(values):.{digits}f}"
    if len(values) == 1:
        return mean
    return f"{mean} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def print_row(collection: Collection, folder: Path) -> None:
    language, texts, samples = collection.language, collection.texts, collection.samples
    ours, plain = [], []
    for number, queries in enumerate(samples):
        snapshot = folder / f"{language}{number}.ragsnap"
        ours.append(agreement(queries, offline_rankings(snapshot, texts, queries)))
        plain.append(agreement(queries, plain_bm25(language, texts, queries)))
    cells = [
        f"{collection.title}, {len(samples)} of {len(samples[0])}",
        spread([each.mean_error for each in ours], 1),
        f"{max(each.largest_error for each in ours):.1f}",
        spread([each.tau for each in ours], 2),
        f"{fmean(each.mean_error for each in plain):.1f}",
        f"{fmean(each.tau for each in plain):.2f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(folder: Path) -> None:
    print("| queries | mean error | largest | tau | plain BM25: mean error | tau |")
    print("|---|--:|--:|--:|--:|--:|")
    print_row(cranfield(), folder)
    print_row(xquad_in("de", "german"), folder)
    print_row(xquad_in("ru", "russian"), folder)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        main(Path(scratch))
