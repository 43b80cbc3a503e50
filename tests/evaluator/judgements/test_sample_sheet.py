"""The sheet in which people check a judge."""

import random

import pytest

from ragsnap.evaluator.judgements.sample import Sample, SampleRow
from ragsnap.traffic.errors import InputError

ROWS = [
    SampleRow("007", "answer_judged", "Wie lange?", expected="6 Monate", answer="=1+1"),
    SampleRow("007", "grounded", "Wie lange?", answer="1,5", text="Шесть\nмесяцев. " * 3000),
    SampleRow("q2", "relevance", 'Was; "genau"?', document="https://a.example/x", text="Text"),
]


@pytest.fixture
def path(tmp_path):
    sample = Sample(tmp_path / "sample.csv", seed=7)
    sample.add(ROWS)
    sample.save()
    return sample.path


def test_rows_come_back_whole(path):
    sample = Sample.read(path)
    assert [row.id for row in sample.rows] == [row.id for row in ROWS]
    assert sample.seed == 7
    assert sample.rows[1].text.split() == ROWS[1].text.split()
    assert sample.add(ROWS) == 0


def test_any_text_keeps_its_id(tmp_path):
    chance = random.Random(1)
    bits = [*"'\"=,;\t\n\r -1aя\0\x85\xa0\u200b\ufeff\u0308\u2028", "Mai", "true", "x" * 9000]

    def text():
        return "".join(chance.choices(bits, k=chance.randrange(6)))

    rows = [SampleRow(f"c{n}", "grounded", text(), answer=text(), text=text()) for n in range(600)]
    sample = Sample(tmp_path / "sample.csv")
    sample.add(rows)
    sample.save(";")
    assert [row.id for row in Sample.read(sample.path).rows] == [row.id for row in rows]


def set_grade(path, row_id, grade):
    sample = Sample.read(path)
    sample.grade(row_id, grade)
    sample.save()


def test_one_grade_is_set_and_cleared_and_other_columns_stay(path):
    lines = path.read_text("utf-8").splitlines()
    path.write_text("\n".join([f"{lines[0]},Notiz", f"{lines[1]},unklar", *lines[2:]]), "utf-8")
    set_grade(path, ROWS[2].id, 3)
    set_grade(path, ROWS[0].id, 0)
    assert [row.grade for row in Sample.read(path).rows] == [0, None, 3]
    set_grade(path, ROWS[2].id, None)
    assert [row.grade for row in Sample.read(path).rows] == [0, None, None]
    assert "unklar" in path.read_text("utf-8")


def test_a_grade_outside_the_rows_scale_is_refused(path):
    with pytest.raises(InputError, match=r"line 2: '2' is not a grade.*0 no, 1 yes"):
        set_grade(path, ROWS[0].id, 2)
    with pytest.raises(InputError, match="no such row"):
        set_grade(path, "gone", 1)


def test_a_pool_is_no_sample(tmp_path):
    (path := tmp_path / "pool.csv").write_text("case,prompt,document,grade,text\nq,p,d,1,t\n")
    with pytest.raises(InputError, match="drawn at random"):
        Sample.read(path)


@pytest.mark.parametrize("cell", ["1", "1,0", "1.00", "1E+00", " 1 "])
def test_a_grade_is_read_as_a_spreadsheet_saves_it(tmp_path, cell):
    path = tmp_path / "sample.csv"
    path.write_text(f"Case;Check;Prompt;Grade;Seed\nq;grounded;p;{cell};0\n", "utf-8")
    assert [row.grade for row in Sample.read(path).rows] == [1]
