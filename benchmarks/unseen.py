"""The error of approximate answers on queries and languages that no setting was chosen on."""

import os
import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from approximate import TOP, Query, Texts, agreement, offline_rankings
from engine import Engine, Keywords
from workload import abstracts, public, xquad

TUNED_ON = 100  # of Cranfield's queries
SAMPLES, SAMPLE = 6, 100  # one sample of XQuAD says little: the next may err several times as much


def cranfield() -> Iterator[tuple[str, list[int]]]:
    relevant = defaultdict(list)
    for line in public("cranfield/cranqrel.trec.txt").splitlines():
        position, _, page, grade = map(int, line.split())
        if grade > 0:
            relevant[position].append(page)
    for position, text in enumerate(
        re.findall("<title>(.*?)</title>", public("cranfield/cran.qry.xml"), re.S), 1
    ):
        if position > TUNED_ON:
            yield " ".join(text.split()), relevant[position]


def collections() -> Iterator[tuple[str, str, Texts, list[list[Query]]]]:
    """Each with its samples of queries, which share none."""
    engine = Engine(texts := abstracts(), "english")
    yield "Cranfield", "english", texts, [[engine.versions(*each) for each in cranfield()]]
    for code, language in (("de", "german"), ("ru", "russian")):
        paragraphs = list(enumerate(xquad(code)))
        engine = Engine(
            texts := {number: ("", each["context"]) for number, each in paragraphs}, language
        )
        questions = {
            asked["question"]: [number] for number, each in paragraphs for asked in each["qas"]
        }
        drawn = [
            engine.versions(*each)
            for each in random.Random(0).sample(list(questions.items()), SAMPLES * SAMPLE)
        ]
        yield (
            f"XQuAD, {language.title()}",
            language,
            texts,
            [drawn[n * SAMPLE :][:SAMPLE] for n in range(SAMPLES)],
        )


def plain_bm25(language: str, texts: Texts, queries: list[Query]) -> dict[str, list[int]]:
    """Over the frozen pages, with recorded queries answered as they were recorded."""
    recorded = {
        q["versions"]["original"]["query"]: q["versions"]["original"]["ranking"][:TOP]
        for q in queries
    }
    frozen = Keywords(
        {number: texts[number] for ranking in recorded.values() for number in ranking}, language
    )
    return {
        each["query"]: frozen.rank(each["query"])
        for q in queries
        for each in q["versions"].values()
    } | recorded


def spread(values: Sequence[float], digits: int) -> str:
    return (
        f"{fmean(values):.{digits}f}"
        + f" ({min(values):.{digits}f} to {max(values):.{digits}f})" * (len(values) > 1)
    )


def main(folder: Path) -> None:
    print(
        "| queries | mean error | largest | tau | plain BM25: mean error | tau |\n|---|--:|--:|--:|--:|--:|"
    )
    for title, language, texts, samples in collections():
        ours = [
            agreement(
                queries, offline_rankings(folder / f"{language}{number}.ragsnap", texts, queries)
            )
            for number, queries in enumerate(samples)
        ]
        means, largest, taus = zip(*ours, strict=True)
        plain, _, plain_taus = zip(
            *(agreement(q, plain_bm25(language, texts, q)) for q in samples), strict=True
        )
        cells = (
            spread(means, 1),
            f"{max(largest):.1f}",
            spread(taus, 2),
            f"{fmean(plain):.1f}",
            f"{fmean(plain_taus):.2f}",
        )
        print(f"| {title}, {len(samples)} of {len(samples[0])} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["RAGSNAP_CACHE"] = scratch
        main(Path(scratch))
