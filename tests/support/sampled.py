"""A sample's sheet, for the viewer."""

from pathlib import Path

from ragsnap.evaluator.judgements.sample import Sample, SampleRow

PAGE = "<img src=x><script>alert(1)</script>"
ROWS = [
    SampleRow(
        "frist",
        "answer_judged",
        "Wie lang ist die Probezeit?",
        expected="sechs Monate",
        answer="Nein, nicht sechs Monate, sondern drei.",
    ),
    SampleRow(
        "frist",
        "grounded",
        "Wie lang ist die Probezeit?",
        answer="Nein, nicht sechs Monate, sondern drei.",
        text="Die ersten sechs Monate gelten als Probezeit. " * 150,
    ),
    SampleRow("совет", "relevance", "Кто?", document="https://example.org/" + "a" * 90, text=PAGE),
]


def sheet(rows=ROWS, name="sample.csv"):
    sample = Sample(Path(name))
    sample.add(rows)
    sample.save()


def grades(name="sample.csv"):
    return [row.grade for row in Sample.read(Path(name)).rows]
