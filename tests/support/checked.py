"""Reports by a judge that errs, and people who grade a sample of them without fault."""

from pathlib import Path
from typing import NamedTuple

from ragsnap.evaluator.judgements.sample import Sample, SampleRow, lot
from ragsnap.evaluator.judgements.sample_rows import graded_in
from ragsnap.evaluator.metrics.ranking import judge
from ragsnap.evaluator.metrics.table import ranking_scores
from ragsnap.evaluator.reports.model import Result
from ragsnap.evaluator.reports.scores import as_fields

from .reports import version

JUDGED = {"configuration": {"judge": {"model": "richter-1"}}}
POOLED = {"judgements": {"path": "gone.csv", "hash": "0", "grades": 1, "models": ["richter-1"]}}


class World(NamedTuple):
    versions: list
    truth: dict  # people's grade of each answer or document

    def grade_of(self, row: SampleRow):
        return self.truth[row.document or row.answer]

    def sample(self, cases, seed=0, check="answer_judged"):
        """Draw and grade a sample in memory."""
        results = [side.report.by_id() for side in self.versions]
        drawn = sorted(results[0], key=lambda case: lot(seed, case))[:cases]
        rows = [
            row for case in drawn for each in results for row, _ in graded_in(each[case], check)
        ]
        sample = Sample(Path("sample.csv"), seed)
        sample.rows = [SampleRow(**vars(row) | {"grade": self.grade_of(row)}) for row in rows]
        return sample

    def fill_in(self, path="sample.csv", skip=()):
        sample = Sample.read(Path(path))
        for number, row in enumerate(list(sample.rows)):
            sample.grade(row.id, None if number in skip else self.grade_of(row))
        sample.save()


def answered(name, answer, grade, **fields):
    asked = {"id": name, "prompt": f"Frage {name}", "expected_answer": ["sechs Monate"]}
    reasons = {"answer_judged": "GEHEIMER GRUND"}
    return Result(**asked, answer=answer, answer_judged=grade, reasons=reasons, **fields)


def grades(chance, cases=300, *, errs=0.15, bias=0.05, gain=0.0, right=0.7, alike=0.0, same=0.0):
    """Yield each case's two answers, as their words, people's grade and the judge's.

    The second version is truly `gain` better. The judge errs at the rate `errs` over the two,
    and on equal versions favours the second by `bias`. In the share `alike` of cases the two are
    right or wrong together, and in `same` their words are equal.
    """

    def answer(is_right, lean):
        error = errs - lean / 2 / right if is_right else errs + lean / 2 / (1 - right)
        by_judge = is_right != (chance.random() < error)
        return f"Antwort {chance.getrandbits(48):x}", int(is_right), float(by_judge)

    for _ in range(cases):
        luck = chance.random()
        old = answer(luck < right, -bias / 2)
        luck = luck if chance.random() < alike else chance.random()
        yield old, old if chance.random() < same else answer(luck < right + gain, bias / 2)


def answers(chance, cases=300, **settings):
    old, new = zip(*grades(chance, cases, **settings), strict=True)
    versions = [
        version(label, [answered(f"c{n}", a[0], a[2]) for n, a in enumerate(side)], **JUDGED)
        for label, side in (("alt", old), ("neu", new))
    ]
    return World(versions, {words: by_people for words, by_people, _ in old + new})


def ranked(name, ranking, grades):
    expected = [page for page in grades if grades[page]]
    return Result(
        id=name,
        prompt=f"Frage {name}",
        retrieved_documents=ranking,
        expected_documents=expected,
        grades={page: grade for page, grade in grades.items() if grade != 1},
        model_graded=list(grades),
        **as_fields(ranking_scores(judge(expected, ranking, "contains", grades), 10)),
    )


def pages(chance, cases=300, *, errs=0.15, bias=0.1, gain=0.0):
    """Each version finds one page of its own, and then one that both find."""
    truth, sides = {}, ([], [])
    for case in range(cases):
        grades = {}
        urls = [f"https://a.example/{case}/{letter}" for letter in "abc"]
        for url, share, lean in zip(urls, (0.4, 0.4 + gain, 0.3), (0, bias, 0), strict=True):
            truth[url] = int(chance.random() < share)
            grades[url] = int(truth[url] != (chance.random() < errs) or chance.random() < lean)
        for side in (0, 1):
            sides[side].append(ranked(f"c{case}", [urls[side], urls[2]], grades))
    return World([version("alt", sides[0], **POOLED), version("neu", sides[1], **POOLED)], truth)
